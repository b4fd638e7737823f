//! One file for each route: its parameters, and how it reads its reply.

mod document;
mod image;
mod list;
mod market;
mod odds;
mod prices;
mod row_context;
mod standings;
mod timeline;

pub use document::{Document, DocumentOptions, Include};
pub use image::Image;
pub use list::{ListOptions, Matches};
pub use market::Market;
pub use odds::{At, OddsOptions, Offers};
pub use prices::{PriceOptions, Prices};
pub use row_context::{Context, RowContext};
pub use standings::Standings;
pub use timeline::Timeline;
