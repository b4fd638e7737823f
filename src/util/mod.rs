//! Small helpers that know nothing of feeds.

pub mod backoff;
pub mod cache;
pub mod periodic;
pub mod task;
pub mod temp_dir;
pub mod test_hooks;
pub mod text;
pub mod wording;
