//! The parser's limits for one file. `docs/feed-format.md` lists these for operators.

/// For one tag, comment, DOCTYPE or run of text. The largest real tags are images of 20 KB.
pub const MAX_PIECE_BYTES: usize = 4 << 20;
/// A full dump nests about 20 elements, wrappers included.
pub const MAX_DEPTH: usize = 256;
/// The widest table has about 20 columns.
pub const MAX_ATTRIBUTES: usize = 512;
/// The names of open elements are held in memory, so this times `MAX_DEPTH` must stay small.
pub const MAX_NAME_BYTES: usize = 4096;
/// Enough of a value to recognise it, in a fault or a sample of drift.
pub const SHOWN_CHARACTERS: usize = 200;
/// Faults listed for one file: as many as a person would mend by hand.
pub const MAX_FAULTS: usize = 20;
/// Twice the longest name that MySQL allows a table or column.
pub const SHOWN_NAME_CHARACTERS: usize = 128;
/// Kinds of drift listed for one file: more than the provider's whole schema has columns.
pub const MAX_DRIFT_ENTRIES: usize = 1000;
/// A push has one subscription update; a file merged by hand may have more.
pub const MAX_UPDATES: usize = 1000;
