//! What an operator can do, apart from how it is asked for and shown.

pub mod accept;
pub mod backup;
pub mod check;
pub mod chunked_import;
pub mod compare;
pub mod errors;
pub mod handback;
pub mod import;
pub mod nodes;
pub mod pause;
pub mod replay;
pub mod status;
pub mod widen;
