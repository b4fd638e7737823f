//! The admin listener.

use std::io;
use std::net::SocketAddr;

use actix_web::dev::Server;
use actix_web::{HttpResponse, HttpServer, web};

use crate::app::App;
use crate::ops;

#[derive(Debug, thiserror::Error)]
pub enum AdminError {
    #[error(
        "cannot listen for operators on {address}: {source}. Stop what uses it, or change admin.listen"
    )]
    Listen { address: SocketAddr, source: io::Error },
}

pub struct Admin {
    pub server: Server,
    pub address: SocketAddr,
}

pub fn start(app: &App) -> Result<Admin, AdminError> {
    let (address, app) = (app.config.admin.listen, web::Data::new(app.clone()));
    let routes = move || {
        actix_web::App::new().app_data(app.clone()).route("/api/status", web::get().to(status))
    };
    let server =
        HttpServer::new(routes).workers(1).disable_signals().shutdown_timeout(1).bind(address);
    let server = server.map_err(|source| AdminError::Listen { address, source })?;
    Ok(Admin { address: server.addrs().first().copied().unwrap_or(address), server: server.run() })
}

async fn status(app: web::Data<App>) -> HttpResponse {
    HttpResponse::Ok().json(ops::status::status(&app).await)
}
