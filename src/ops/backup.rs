//! To be written.

pub async fn run(_app: &crate::app::App, _stop: &tokio_util::sync::CancellationToken) {}
