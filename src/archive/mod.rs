//! Work on `Parsed/`: `replay` loads it again, `forward` sends it to another receiver, and
//! `retention` keeps it within its limits.

pub mod forward;
pub mod replay;
pub mod retention;
