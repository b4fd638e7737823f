//! The replies. A `None` is a gap: the row has not arrived, or is deleted.
//!
//! `/api/openapi.json` is generated from these types, and their comments are its descriptions.
//! An `Option` is marked `required` if it is sent as null, and `nullable = false` if it is left out.

mod game;
mod odds;
mod standings;

pub use game::*;
pub use odds::*;
pub use standings::*;
