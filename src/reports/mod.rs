//! Runs each `[[reports]]` query on its schedule, and publishes the result as RSS and JSON files.

mod files;
mod render;
mod schedule;
mod sql;

pub use files::{Published, Summary, read_published, summaries};
pub use render::without_run_time;
pub use schedule::{problems, run};
