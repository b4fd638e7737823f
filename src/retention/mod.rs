//! To be written.

mod hold;

pub use hold::Hold;

pub async fn run(_app: &crate::app::App, _stop: &tokio_util::sync::CancellationToken) {}
