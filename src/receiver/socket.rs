//! The listening socket. systemd keeps it between two runs, so pushes wait in the kernel during a
//! restart. It closes the socket when the service is stopped.

use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};

use listenfd::ListenFd;
use sd_notify::NotifyState;
use tokio::net::TcpSocket;

/// Connections that the kernel holds for us during a burst or a restart.
pub(super) const BACKLOG: u32 = 4096;
const NAME: NotifyState = NotifyState::FdName("push");

/// The socket that systemd passed, if it is for `address`, or else a new one.
pub(super) fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    if let Some(stored) = ListenFd::from_env().take_tcp_listener(0)? {
        let old = stored.local_addr()?;
        if old == address {
            return Ok(stored);
        }
        tracing::info!("push.listen has changed, so the socket on {old} is closed");
        // This frees the port at once, although systemd still holds the socket.
        TcpStream::from(OwnedFd::from(stored)).shutdown(Shutdown::Read)?;
        warn_on_error(sd_notify::notify(&[NotifyState::FdStoreRemove, NAME]));
    }
    let listener = bind(address)?;
    warn_on_error(sd_notify::notify_with_fds(&[NotifyState::FdStore, NAME], &[listener.as_fd()]));
    Ok(listener)
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)?.into_std()
}

fn warn_on_error(notified: io::Result<()>) {
    if let Err(error) = notified {
        tracing::warn!(
            "cannot give systemd the push socket, so a restart will refuse pushes: {error}. Check \
             NOTIFY_SOCKET"
        );
    }
}
