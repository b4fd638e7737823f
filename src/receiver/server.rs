//! Accepts connections, and stops without dropping a request.
//!
//! actix's own server will not do: when it stops, it drops the connections that it has accepted but
//! not yet read. Here the thread that accepts a connection also serves it to its end.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::pin;
use std::time::Duration;

use actix_service::{Service, ServiceFactory};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinSet, LocalSet};
use tokio_util::sync::CancellationToken;

use super::socket::BACKLOG;

/// Syncs that run side by side share the disk's journal commits.
const DISK_THREADS: usize = 32;
/// Far more than `push.max_uploads`, so that idle connections block no push.
const MAX_CONNECTIONS: usize = 4096;
/// An error such as "too many open files" would come again at once.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(500);

/// At a stop, how long an idle connection may still begin a request, which could be on its way.
pub(super) const IDLE_GRACE: Duration = Duration::from_secs(3);
/// At a stop, how long an upload may go on before it is told to come back.
pub(super) const UPLOAD_GRACE: Duration = Duration::from_secs(30);
/// Only a client that does not read its reply lasts this long.
const CONNECTION_GRACE: Duration = Duration::from_secs(40);

/// Ends `grace` after `stop` is cancelled, or after its own start if that is later.
pub(super) async fn after(stop: CancellationToken, grace: Duration) {
    stop.cancelled().await;
    tokio::time::sleep(grace).await;
}

/// Serves on this thread, until `stop` is cancelled and every connection has ended.
pub(super) fn serve<F: ServiceFactory<TcpStream, Config = (), InitError = (), Service: 'static>>(
    listener: std::net::TcpListener,
    factory: impl FnOnce() -> F,
    stop: &CancellationToken,
) -> io::Result<()> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.max_blocking_threads(DISK_THREADS).enable_all().build()?;
    LocalSet::new().block_on(&runtime, async {
        let service = factory().new_service(()).await;
        let service = service.map_err(|()| io::Error::other("the push service did not start"))?;
        let mut connections = Connections { service, open: JoinSet::new(), stop: stop.clone() };
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;

        connections.accept_until(&listener, stop.cancelled()).await;
        // A slow upload or an idle connection must not keep new pushes out meanwhile.
        let earlier = std::mem::take(&mut connections.open);
        connections.accept_until(&listener, finish(earlier)).await;
        connections.accept_waiting(listener.into_std()?).await?;
        finish(connections.open).await;
        Ok(())
    })
}

/// A panic has ended only its own connection, and has been printed.
async fn finish(mut connections: JoinSet<()>) {
    while connections.join_next().await.is_some() {}
}

struct Connections<S> {
    service: S,
    open: JoinSet<()>,
    stop: CancellationToken,
}

impl<S: Service<TcpStream, Future: 'static>> Connections<S> {
    async fn accept_until(&mut self, listener: &TcpListener, end: impl Future<Output = ()>) {
        let mut end = pin!(end);
        loop {
            let accepted = tokio::select! {
                biased;
                () = &mut end => return,
                Some(_) = self.open.join_next() => continue,
                accepted = listener.accept(), if self.open.len() < MAX_CONNECTIONS => accepted,
            };
            match accepted {
                Ok((stream, _)) => self.spawn(stream).await,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::error!("cannot accept a connection, and will try again: {error}");
                    tokio::time::sleep(ACCEPT_BACKOFF).await;
                }
            }
        }
    }

    /// Takes the connections that the kernel holds, which closing the listener would reset.
    async fn accept_waiting(&mut self, listener: std::net::TcpListener) -> io::Result<()> {
        for stream in listener.incoming().map_while(Result::ok).take(BACKLOG as usize) {
            stream.set_nonblocking(true)?;
            self.spawn(TcpStream::from_std(stream)?).await;
        }
        Ok(())
    }

    async fn spawn(&mut self, stream: TcpStream) {
        // This waits while too many TLS handshakes are under way.
        if poll_fn(|task| self.service.poll_ready(task)).await.is_ok() {
            let (connection, stop) = (self.service.call(stream), self.stop.clone());
            self.open.spawn_local(async {
                tokio::select! {
                    // An error is the client's: a malformed request, or a connection that broke.
                    _ = connection => {}
                    () = after(stop, CONNECTION_GRACE) => {}
                }
            });
        }
    }
}
