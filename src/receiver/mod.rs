//! The push listener.
//!
//! Invariants:
//! - The acknowledgement follows [`Upload::commit`](crate::spool::Upload::commit) or `reject`, and
//!   no other reply contains it: replies never repeat anything that the sender wrote.
//! - A file in the inbox reads right without its request's headers, so a replay needs none.
//! - If the headers are enough to refuse a push, its body is not read.
//! - A request's path, query and headers may hold secrets, and are never logged.
//! - A stop answers every request that has begun (`server.rs`).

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
mod server;
mod slots;
mod socket;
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
use actix_web::dev::AppConfig;
use actix_web::{App, HttpRequest, web};
use futures_util::future::try_join_all;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustls::ServerConfig;
use tokio_util::sync::CancellationToken;

use crate::config::Push;
use crate::metrics::Metrics;
use crate::spool::Spool;
use crate::util::task::blocking;
use handler::Handler;

pub use error::ReceiverError;

/// The disk sets the pace, and two threads can keep it busy.
const MAX_WORKERS: usize = 2;
/// Headers fit in a packet or two, so this allows for several retransmissions.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the minute for which proxies commonly keep a connection that they mean to reuse.
const KEEP_ALIVE: Duration = Duration::from_secs(75);
/// Closing with unread bytes resets the connection. This gives a refused sender time to read why.
const LINGER: Duration = Duration::from_secs(2);

pub struct Receiver {
    pub address: SocketAddr,
    listener: TcpListener,
    tls: Option<ServerConfig>,
    handler: Arc<Handler>,
}

/// One worker's HTTP service. A macro, because its type differs with TLS and cannot be written
/// down.
///
/// `HttpServer` would answer `Expect: 100-continue` itself, inviting a body that we will refuse.
macro_rules! service {
    ($handler:ident) => {{
        let (checker, handler, stop) = ($handler.clone(), $handler.clone(), $handler.stop.clone());
        let expect = fn_service(move |request: Request| {
            let checked =
                checker.check_headers(request.head()).map_err(|reply| Response::from(*reply));
            std::future::ready(checked.map(|_| request))
        });
        let handle = move |request: HttpRequest, body| handler.clone().handle(request, body);
        let app = App::new().default_service(web::to(handle));
        HttpService::build()
            .graceful_shutdown_signal(move || server::after(stop.clone(), server::IDLE_GRACE))
            .tcp_nodelay(true)
            .keep_alive(KEEP_ALIVE)
            .client_request_timeout(HEADER_TIMEOUT)
            .client_disconnect_timeout(LINGER)
            .expect(expect)
            .h1(map_config(app, |()| AppConfig::default()))
    }};
}

impl Receiver {
    /// Call it inside tokio.
    pub fn bind(
        settings: &Push,
        spool: Arc<Spool>,
        metrics: Arc<Metrics>,
    ) -> Result<Self, ReceiverError> {
        settings.check_exposure()?;
        let tls = tls::server_config(settings)?;
        let handler = Arc::new(Handler::new(settings, spool, metrics)?);
        let failed = |source| ReceiverError::Listen { address: settings.listen, source };
        let listener = socket::listen(settings.listen).map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        raise_open_file_limit();
        Ok(Self { address, listener, tls, handler })
    }

    /// Cancel this to make [`Receiver::run`] finish its requests and return.
    pub fn stop_token(&self) -> CancellationToken {
        self.handler.stop.clone()
    }

    pub async fn run(self) -> io::Result<()> {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let mut workers = Vec::new();
        for _ in 0..cores.min(MAX_WORKERS) {
            let (listener, tls) = (self.listener.try_clone()?, self.tls.clone());
            let handler = Arc::clone(&self.handler);
            workers.push(blocking(move || match tls {
                None => server::serve(listener, || service!(handler).tcp(), &handler.stop),
                Some(tls) => {
                    server::serve(listener, || service!(handler).rustls_0_23(tls), &handler.stop)
                }
            }));
        }
        // The socket must close as soon as no worker accepts from it.
        drop(self.listener);
        try_join_all(workers).await.map(drop)
    }
}

/// Whether a push could be accepted now, or why not.
pub fn readiness(settings: &Push, spool: &Spool) -> Result<(), String> {
    let writable = spool.check_inbox_writable().map_err(refusal::Refusal::from);
    writable
        .and_then(|()| context::check_disk_space(0, settings, spool))
        .map_err(|why| why.for_operator())
}

/// Loads the certificate and key, if any are set, as [`Receiver::bind`] would.
pub fn check_tls(settings: &Push) -> Result<(), ReceiverError> {
    tls::server_config(settings).map(drop)
}

/// Under the usual limit of 1,024, idle connections could leave no descriptor for a push's file.
fn raise_open_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
}
