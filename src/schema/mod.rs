//! Changes the feed tables: `schema accept` adds what the feed has begun to send, and
//! `schema widen` makes room in a kit's narrow columns.

pub mod accept;
pub mod widen;
