//! The admin listener: the console, its API, the probes, the metrics and the reports.
//!
//! Invariants:
//! - Only the probes and the built-in assets answer before [`guard`] has admitted a request.
//! - Only a POST changes anything.
//! - Pages escape all text, and their policy runs no script and loads nothing but our own.
//! - A request's query and headers may hold the token, and are never logged.

mod api;
mod causes;
mod changes;
mod cookie;
mod cors;
mod data;
mod etag;
mod guard;
mod openapi;
mod pages;
mod query;
mod refusal;
mod reports;
mod retries;
mod scoreboard;
mod selection;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use actix_web::dev::Server;
use actix_web::guard::{Any, Get, Head};
use actix_web::http::header;
use actix_web::middleware::{DefaultHeaders, from_fn};
use actix_web::{FromRequest, Handler, HttpServer, Resource, Responder, Route, web};

use self::causes::Causes;
use self::changes::Changes;
use self::guard::Guard;
use self::refusal::Refusal;
use self::retries::Retries;
use self::selection::TakenCauses;
use crate::app::App;
use crate::changes::Tail;
use crate::config::ConfigError;
use crate::ingest::pause;
use crate::matches::{DatabaseState, Reader, Scoreboard, Scores};
use crate::status::{LastPause, Monitor, Status};
use crate::util::task::blocking;

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; form-action 'self'; base-uri 'none'; \
                      frame-ancestors 'none'";

/// Connections beyond `admin.max_readers`, for the other routes. The sum must leave descriptors for
/// pushes.
const SPARE_CONNECTIONS: usize = 4096;
const MAX_UNSENT_BYTES: u32 = 64 << 10;
const WRITE_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum AdminError {
    #[error(transparent)]
    Exposed(#[from] ConfigError),
    #[error(
        "cannot listen for operators on {address}: {source}. Stop what uses it, or change admin.listen"
    )]
    Listen { address: SocketAddr, source: io::Error },
}

pub struct Admin {
    pub server: Server,
    pub address: SocketAddr,
    pub causes: Causes,
}

/// What the handlers share.
struct Console {
    app: App,
    monitor: Arc<Monitor>,
    guard: Guard,
    changes: Changes,
    causes: Causes,
    retries: Retries,
    taken: TakenCauses,
    scoreboard: Scoreboard,
    matches: Reader,
}

impl Console {
    async fn scores(&self, status: &Status) -> Arc<Scores> {
        self.scoreboard.scores(&self.app, database_state(status)).await
    }

    /// Waits for the running writes to finish. Returns whether the feed was paused before.
    async fn set_paused(&self, paused: bool) -> Result<bool, Refusal> {
        let was_paused = pause::set_paused(&self.app.database, paused).await?;
        let (pause, app) = (LastPause::now(paused), self.app.clone());
        blocking(move || pause.save(&app)).await;
        tracing::info!("an operator {} the feed", if paused { "paused" } else { "resumed" });
        Ok(was_paused)
    }
}

fn database_state(status: &Status) -> DatabaseState {
    DatabaseState {
        reachable: status.database.reachable,
        set_up: status.database.set_up,
        paused: status.paused == Some(true),
        waiting_files: status.waiting_files(),
    }
}

pub fn start(app: &App, monitor: Arc<Monitor>, tail: Arc<Tail>) -> Result<Admin, AdminError> {
    let settings = &app.config.admin;
    settings.check_exposure()?;
    let causes = Causes::new(&app.spool);
    let console = web::Data::new(Console {
        app: app.clone(),
        monitor,
        guard: Guard::new(settings),
        changes: Changes::new(tail),
        causes: causes.clone(),
        retries: Retries::default(),
        taken: TakenCauses::default(),
        scoreboard: Scoreboard::new(app),
        matches: Reader::new(app),
    });
    let service =
        move || actix_web::App::new().app_data(console.clone()).wrap(headers()).configure(routes);
    let address = settings.listen;
    let server = HttpServer::new(service)
        .workers(1)
        // A client that has left cancels its request, and so its query.
        .h1_allow_half_closed(false)
        .max_connections(settings.max_readers.saturating_add(SPARE_CONNECTIONS))
        .on_connect(|socket, _| {
            if let Some(Err(error)) = socket.downcast_ref().map(limit_socket) {
                tracing::debug!("cannot set a connection's limits: {error}");
            }
        })
        .disable_signals()
        .shutdown_timeout(1)
        .bind(address);
    let server = server.map_err(|source| AdminError::Listen { address, source })?;
    let address = server.addrs().first().copied().unwrap_or(address);
    Ok(Admin { server: server.run(), address, causes })
}

/// A client that stops reading costs the kernel little memory, and is then disconnected.
fn limit_socket(socket: &tokio::net::TcpStream) -> io::Result<()> {
    let socket = socket2::SockRef::from(socket);
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_notsent_lowat(MAX_UNSENT_BYTES)?;
    socket.set_tcp_user_timeout(Some(WRITE_DEADLINE))
}

fn routes(root: &mut web::ServiceConfig) {
    let guarded = web::scope("")
        .wrap(from_fn(openapi::refuse_unknown_parameters))
        .wrap(from_fn(guard::middleware))
        .wrap(from_fn(cors::middleware))
        .service(get("/metrics", api::metrics))
        .service(get("/reports/{file}", reports::serve))
        .service(get("/api/openapi.json", openapi::serve))
        .service(get("/api/scoreboard", scoreboard::serve))
        .configure(api::routes)
        .configure(changes::routes)
        .configure(data::routes)
        .configure(pages::routes)
        .default_service(web::to(async || {
            Err::<&str, _>(Refusal::NotFound("nothing is served here. The console is at /".into()))
        }));
    let unreadable = || Refusal::Usage("the id is not a number. Correct the address".into()).into();
    root.app_data(web::PathConfig::default().error_handler(move |_, _| unreadable()))
        .service(get("/healthz", async || "ok\n"))
        .service(get("/readyz", api::readiness))
        .configure(pages::assets)
        .service(guarded);
}

fn headers() -> DefaultHeaders {
    DefaultHeaders::new()
        .add((header::CONTENT_SECURITY_POLICY, CONTENT_POLICY))
        .add((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        // Under no-referrer, a browser would blank the Origin of our own forms.
        .add((header::REFERRER_POLICY, "same-origin"))
        .add((header::CACHE_CONTROL, "no-store"))
}

fn get<Args: FromRequest + 'static>(
    path: &str,
    handler: impl Handler<Args, Output: Responder + 'static>,
) -> Resource {
    let route = web::route().guard(Any(Get()).or(Head())).to(handler);
    web::resource(path).route(route).default_service(other_than("GET, HEAD"))
}

fn post<Args: FromRequest + 'static>(
    path: &str,
    handler: impl Handler<Args, Output: Responder + 'static>,
) -> Resource {
    web::resource(path).post(handler).default_service(other_than("POST"))
}

fn other_than(methods: &'static str) -> Route {
    web::to(move || async move { Err::<&str, _>(Refusal::Method(methods)) })
}
