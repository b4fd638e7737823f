//! The push listener.
//!
//! Invariants:
//! - The acknowledgement follows [`Upload::commit`](crate::spool::Upload::commit) or `reject`, and
//!   no other reply contains it: replies never repeat anything that the sender wrote.
//! - A file in the inbox reads right without its request's headers, so a replay needs none.
//! - If the headers are enough to refuse a push, its body is not read.
//! - A request's path, query and headers may hold secrets, and are never logged.

mod access;
mod body;
mod content_type;
mod context;
mod decoding;
mod error;
mod form;
mod handler;
mod literal;
mod part_endings;
mod refusal;
mod slots;
mod tls;
mod urlencoded;

#[cfg(test)]
mod tests;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use actix_http::{HttpService, Request, Response};
use actix_service::{fn_service, map_config};
use actix_web::dev::{AppConfig, Server};
use actix_web::{App, HttpRequest, web};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::config::Push;
use crate::metrics::Metrics;
use crate::spool::Spool;
use handler::Handler;

pub use error::ReceiverError;

/// The disk sets the pace, and two threads can keep it busy.
const MAX_WORKERS: usize = 2;
/// For each worker. Syncs that run side by side share the disk's journal commits.
const DISK_THREADS: usize = 32;
/// For each worker. Far more than `push.max_uploads`, so that idle connections block no push.
const MAX_CONNECTIONS: usize = 4096;
/// Connections that the kernel holds for us during a burst.
const BACKLOG: u32 = 1024;
/// Headers fit in a packet or two, so this allows for several retransmissions.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the minute for which proxies commonly keep a connection that they mean to reuse.
const KEEP_ALIVE: Duration = Duration::from_secs(75);
/// Closing with unread bytes resets the connection. This gives a refused sender time to read why.
const LINGER: Duration = Duration::from_secs(2);
/// How long uploads may go on at shutdown. The sender repeats any push that is not acknowledged.
const SHUTDOWN_SECONDS: u64 = 10;

pub struct Receiver {
    /// Serves while it is awaited, until stopped through its handle.
    pub server: Server,
    pub address: SocketAddr,
}

/// One worker's HTTP service. A macro, because its type differs with TLS and cannot be written
/// down.
///
/// `HttpServer` would answer `Expect: 100-continue` itself, inviting a body that we will refuse.
macro_rules! service {
    ($handler:ident, $stopping:ident) => {{
        let (checker, handler, stopping) = ($handler.clone(), $handler.clone(), $stopping.clone());
        let expect = fn_service(move |request: Request| {
            let checked =
                checker.check_headers(request.head()).map_err(|reply| Response::from(*reply));
            std::future::ready(checked.map(|_| request))
        });
        let handle = move |request: HttpRequest, body| handler.clone().handle(request, body);
        let app = App::new().default_service(web::to(handle));
        HttpService::build()
            .graceful_shutdown_signal(move || {
                let stopping = stopping.clone();
                async move { stopping.notified().await }
            })
            .tcp_nodelay(true)
            .keep_alive(KEEP_ALIVE)
            .client_request_timeout(HEADER_TIMEOUT)
            .client_disconnect_timeout(LINGER)
            .expect(expect)
            .h1(map_config(app, |()| AppConfig::default()))
    }};
}

/// Binds the listener. Call it inside tokio.
pub fn start(
    settings: &Push,
    spool: Arc<Spool>,
    metrics: Arc<Metrics>,
) -> Result<Receiver, ReceiverError> {
    settings.check_exposure()?;
    let tls = tls::server_config(settings)?;
    let failed = |source| ReceiverError::Listen { address: settings.listen, source };
    let listener = bind(settings.listen).map_err(failed)?;
    let address = listener.local_addr().map_err(failed)?;
    raise_open_file_limit();

    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let builder = Server::build()
        .disable_signals()
        .workers(cores.min(MAX_WORKERS))
        .worker_max_blocking_threads(DISK_THREADS)
        .max_concurrent_connections(MAX_CONNECTIONS)
        .shutdown_timeout(SHUTDOWN_SECONDS);
    let stopping = builder.graceful_shutdown_signal();
    let handler = Arc::new(Handler::new(settings, spool, metrics));
    let builder = match tls {
        None => builder.listen("push", listener, move || service!(handler, stopping).tcp()),
        Some(tls) => builder
            .listen("push", listener, move || service!(handler, stopping).rustls_0_23(tls.clone())),
    };
    Ok(Receiver { server: builder.map_err(failed)?.run(), address })
}

/// Whether a push could be accepted now, or why not.
pub fn readiness(settings: &Push, spool: &Spool) -> Result<(), String> {
    let writable = spool.check_inbox_writable().map_err(refusal::Refusal::from);
    writable
        .and_then(|()| context::check_disk_space(0, settings, spool))
        .map_err(|why| why.for_operator())
}

/// Loads the certificate and key, if any are set, as [`start`] would.
pub fn check_tls(settings: &Push) -> Result<(), ReceiverError> {
    tls::server_config(settings).map(drop)
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    use tokio::net::TcpSocket;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)?.into_std()
}

/// Under the usual limit of 1,024, idle connections could leave no descriptor for a push's file.
fn raise_open_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
}
