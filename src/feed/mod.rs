//! Bytes to typed records, or a fault with its position. `docs/feed-format.md` states the rules.
//!
//! A file passes through `unpack` (gzip, size), `decode` (to UTF-8), `document` (well-formed
//! elements) and `reader` (records), a buffer at a time.
//!
//! - Memory depends on `limits`, never on the file's size.
//! - [`ReadError::Io`] means that the source failed. Whatever its bytes cause is a [`Fault`].
//! - A file is whole only once [`Reader`] has ended without an error.
//! - Ordinals depend on the bytes alone, so they hold across a change of the catalog.

mod decode;
mod document;
mod element;
mod excerpt;
mod fault;
mod findings;
mod limits;
mod malformed;
mod metered;
mod number;
mod outline;
mod reader;
mod record;
#[cfg(test)]
mod tests;
mod time;
mod unpack;
mod value;

pub use excerpt::{EXTRACT_FIRST_LINE, extract, lines_around};
pub use fault::{Fault, ReadError};
pub use findings::{DriftKind, Findings};
pub use reader::{Item, Reader};
pub use record::{BadRecord, Record};
pub use unpack::check_size;

#[derive(Debug, Clone)]
pub struct Options {
    /// The zone of the feed's plain times. A time with an offset is converted to it.
    pub time_zone: jiff::tz::TimeZone,
    /// In bytes, after decompression.
    pub max_size: Option<u64>,
}
