//! Work on `Parsed/`: `replay` loads it again, and `retention` keeps it within its limits.

pub mod replay;
pub mod retention;
