//! To be written.

pub async fn run(
    _app: &crate::app::App,
    _addresses: super::Addresses,
    _stop: &tokio_util::sync::CancellationToken,
) {
}
