//! What one file may ask of the parser. `docs/feed-format.md` lists these for operators.

/// For one tag, comment, DOCTYPE or run of text. The largest real tags are images of 20 KB.
pub const PIECE_BYTES: usize = 4 << 20;
/// A full dump nests about 20 elements, wrappers included.
pub const DEPTH: usize = 256;
/// The widest table has about 20 columns.
pub const ATTRIBUTES: usize = 512;
/// The names of open elements are held in memory, so this times `DEPTH` must stay small.
pub const NAME_BYTES: usize = 4096;
/// Enough of a value to recognise it, in a fault or a sample of drift.
pub const SHOWN_CHARACTERS: usize = 200;
/// Twice the longest name that MySQL allows a table or column.
pub const SHOWN_NAME_CHARACTERS: usize = 128;
/// Kinds of drift listed for one file: more than the provider's whole schema has columns.
pub const SIGHTINGS: usize = 1000;
/// A push has one subscription update; a file merged by hand may have more.
pub const UPDATES: usize = 1000;
