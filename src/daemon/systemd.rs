//! Tells systemd that the daemon is ready, how it is doing, that it is alive, and that it stops.
//!
//! Alive means that a restart would fix nothing. The database is not checked: pushes are accepted
//! without it, and a restart would only interrupt them.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Once;
use std::time::Duration;

use sd_notify::NotifyState;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;

use super::Addresses;
use crate::app::App;
use crate::util::text::printable;

/// Keeps `systemctl status` up to date.
const STATUS_INTERVAL: Duration = Duration::from_secs(5);
/// Several checks fit in one watchdog period, so that a few slow ones cause no restart.
const CHECKS_PER_PERIOD: u32 = 4;
/// A healthy worker beats about once a second, so a short period must not lower the limit.
const MAX_STALL: Duration = Duration::from_secs(3);

pub async fn run(app: &App, addresses: Addresses, stop: &CancellationToken) {
    if std::env::var_os("NOTIFY_SOCKET").is_none() {
        return;
    }
    notify(&[NotifyState::Ready, NotifyState::Status(&status(app, addresses))]);
    let reports =
        async { tokio::join!(show_status(app, addresses), ping_watchdog(app, addresses)) };
    stop.run_until_cancelled(reports).await;
    notify(&[NotifyState::Stopping, NotifyState::Status("Finishing the current work")]);
}

async fn show_status(app: &App, addresses: Addresses) {
    loop {
        tokio::time::sleep(STATUS_INTERVAL).await;
        notify(&[NotifyState::Status(&status(app, addresses))]);
    }
}

fn status(app: &App, addresses: Addresses) -> String {
    let receiving =
        format!("Receiving on {}, {} pushes so far", addresses.push, app.metrics.pushes.get());
    match app.health.problems().first() {
        // systemd would read the text after a line break as another command.
        Some(problem) => format!("{receiving}; {}", printable(&problem.message)),
        None => receiving,
    }
}

async fn ping_watchdog(app: &App, addresses: Addresses) {
    let Some(period) = sd_notify::watchdog_enabled() else { return };
    loop {
        match check(app, addresses.push, period).await {
            Ok(()) => notify(&[NotifyState::Watchdog]),
            Err(fault) => tracing::error!("{fault}. If that lasts, systemd restarts the daemon"),
        }
        tokio::time::sleep(period / CHECKS_PER_PERIOD).await;
    }
}

async fn check(app: &App, listener: SocketAddr, period: Duration) -> Result<(), String> {
    let stalled = app.health.stalled_for();
    if stalled > (period / 2).max(MAX_STALL) {
        return Err(format!("the worker has been stuck for {} s", stalled.as_secs()));
    }
    probe(listener, period / CHECKS_PER_PERIOD)
        .await
        .map_err(|error| format!("the push listener does not answer: {error}"))
}

/// Connects, closes, and waits for the listener to close too. The kernel accepts a connection by
/// itself, but only a working thread closes it. No request is sent, so this also works with TLS or
/// an allow list, and no refusal is logged or counted.
async fn probe(mut listener: SocketAddr, timeout: Duration) -> io::Result<()> {
    match &mut listener {
        SocketAddr::V4(any) if any.ip().is_unspecified() => any.set_ip(Ipv4Addr::LOCALHOST),
        SocketAddr::V6(any) if any.ip().is_unspecified() => any.set_ip(Ipv6Addr::LOCALHOST),
        _ => {}
    }
    let probe = async {
        let mut connection = TcpStream::connect(listener).await?;
        connection.shutdown().await?;
        connection.read_to_end(&mut Vec::new()).await.map(drop)
    };
    tokio::time::timeout(timeout, probe).await?
}

fn notify(states: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(states) {
        static LOGGED: Once = Once::new();
        LOGGED.call_once(|| tracing::warn!("cannot notify systemd: {error}. Check NOTIFY_SOCKET"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_open_port_that_nobody_serves_is_not_alive() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let outcome = probe(listener.local_addr().unwrap(), Duration::from_millis(200)).await;
        assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::TimedOut);
    }
}
