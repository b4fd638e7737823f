//! Bytes to typed records, or a fault with its position. `docs/feed-format.md` states the rules.
//!
//! A file passes through `unpack` (gzip, size), `decode` (to UTF-8), `document` (well-formed
//! elements) and `reader` (records), a buffer at a time.
//!
//! - Memory depends on `limits`, never on the file's size.
//! - [`ReadError::Io`] means that the source failed. Whatever its bytes cause is a [`Fault`].
//! - A file is whole only once [`Reader`] has ended without an error.
//! - Ordinals depend on the bytes alone, so they hold across a change of the catalog.

mod charset;
mod decode;
mod document;
mod element;
mod excerpt;
mod extract;
mod fault;
mod gzip;
mod limits;
mod locate;
mod malformed;
mod metadata;
mod metered;
mod nesting;
mod number;
mod reader;
mod record;
mod time;
mod unpack;
mod value;
mod wrapping;

#[cfg(test)]
mod tests;

pub use charset::{Charset, resolve_charset};
pub use excerpt::{Line, excerpts};
pub use extract::{EXTRACT_FIRST_LINE, extract};
pub use fault::{Fault, ReadError};
pub use gzip::GZIP_MAGIC;
pub use gzip::skip_padding;
pub use limits::MAX_FAULTS;
pub use metadata::{DriftKind, FileMetadata};
pub use reader::{Item, Reader};
pub use record::{Arrival, BadRecord, Record};
pub use unpack::{Unpacked, check_size, peek_for_tar};
pub use wrapping::{UNPACK_ADVICE, is_zlib};

#[derive(Debug, Clone)]
pub struct Options {
    /// The zone of the feed's plain times. A time with an offset is converted to it.
    pub time_zone: jiff::tz::TimeZone,
    /// In bytes, after decompression.
    pub max_size: Option<u64>,
}
