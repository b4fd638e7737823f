//! Wires the parts together, and takes them down in order.

mod claim;
mod systemd;

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::admin::{self, Admin, AdminError};
use crate::app::App;
use crate::db::nodes::Node;
use crate::receiver::{self, Receiver, ReceiverError};
use crate::spool::{SpoolError, SpoolLock, Watch};
use crate::{monitoring, ops, reports, retention, worker};

#[derive(Debug, thiserror::Error)]
pub enum DaemonError {
    #[error(transparent)]
    Spool(#[from] SpoolError),
    #[error(transparent)]
    Receiver(#[from] ReceiverError),
    #[error(transparent)]
    Admin(#[from] AdminError),
    #[error("a part of the daemon failed: {0}. Nothing acknowledged is lost; start it again")]
    Failed(String),
}

#[derive(Debug, Clone, Copy)]
pub struct Addresses {
    pub push: SocketAddr,
    pub admin: SocketAddr,
}

pub struct Daemon {
    app: App,
    node: Node,
    watch: Watch,
    receiver: Receiver,
    admin: Admin,
    _only_daemon: SpoolLock,
}

impl Daemon {
    /// Claims the inbox and both addresses. The database is not needed for that.
    pub fn bind(app: App) -> Result<Self, DaemonError> {
        let only_daemon = claim::folders(&app)?;
        let node = Node {
            id: app.spool.node_id()?,
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            inbox: app.spool.inbox_path("").display().to_string(),
        };
        app.config.daemon_start.begin(&node.id);
        let (spool, metrics) = (Arc::clone(&app.spool), Arc::clone(&app.metrics));
        Ok(Self {
            watch: Watch::start(Arc::clone(&spool))?,
            receiver: receiver::start(&app.config.push, spool, metrics)?,
            admin: admin::start(&app)?,
            app,
            node,
            _only_daemon: only_daemon,
        })
    }

    pub fn addresses(&self) -> Addresses {
        Addresses { push: self.receiver.address, admin: self.admin.address }
    }

    /// Returns once `stop` is cancelled and the uploads and the batch in hand are finished.
    /// A part that fails stops the rest: a daemon that half works would hide it.
    pub async fn run(self, stop: CancellationToken) -> Result<(), DaemonError> {
        let addresses = self.addresses();
        let Self { app, node, watch, receiver, admin, _only_daemon } = self;
        tracing::info!(push = %addresses.push, admin = %addresses.admin, node = %node.id, "listening");

        let mut parts = JoinSet::new();
        macro_rules! spawn {
            (|$app:ident, $stop:ident| $part:expr) => {{
                let ($app, $stop) = (app.clone(), stop.clone());
                parts.spawn(async move {
                    $part.await;
                    Ok(())
                });
            }};
        }
        spawn!(|app, stop| worker::run(&app, &node, watch, &stop));
        spawn!(|app, stop| ops::backup::run(&app, &stop));
        spawn!(|app, stop| reports::run(&app, &stop));
        spawn!(|app, stop| monitoring::run(&app, &stop));
        spawn!(|app, stop| retention::run(&app, &stop));
        spawn!(|app, stop| systemd::run(&app, addresses, &stop));
        for server in [receiver.server, admin.server] {
            let (handle, stop) = (server.handle(), stop.clone());
            parts.spawn(server);
            parts.spawn(async move {
                stop.cancelled().await;
                handle.stop(true).await;
                Ok(())
            });
        }

        let mut outcome = Ok(());
        while let Some(ended) = parts.join_next().await {
            if let Err(error) = ended.unwrap_or_else(|panic| Err(panic.into())) {
                stop.cancel();
                outcome = outcome.and(Err(DaemonError::Failed(error.to_string())));
            }
        }
        tracing::info!("stopped");
        outcome
    }
}
