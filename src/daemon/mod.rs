//! Starts the daemon's listeners and tasks, and stops them together.

mod lock;
mod systemd;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use crate::admin::{self, Admin, AdminError};
use crate::app::App;
use crate::archive::retention;
use crate::changes::{self, Tail};
use crate::db::nodes::Node;
use crate::receiver::{Receiver, ReceiverError};
use crate::spool::{SpoolError, SpoolLock, Watch};
use crate::status::{self, Monitor};
use crate::{backup, purge, reports, worker};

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
    monitor: Arc<Monitor>,
    tail: Arc<Tail>,
    node: Node,
    watch: Watch,
    receiver: Receiver,
    admin: Admin,
    _folder_lock: SpoolLock,
}

impl Daemon {
    /// Locks the inbox and binds both addresses. This needs no database.
    pub fn bind(app: App) -> Result<Self, DaemonError> {
        let folder_lock = lock::acquire(&app)?;
        let node = Node {
            id: app.spool.node_id()?,
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            inbox: app.spool.inbox_path("").display().to_string(),
        };
        let (spool, metrics) = (Arc::clone(&app.spool), Arc::clone(&app.metrics));
        let (monitor, tail) = (Monitor::new(&app), Tail::new(&app));
        Ok(Self {
            watch: Watch::start(Arc::clone(&spool))?,
            receiver: Receiver::bind(&app.config.push, spool, metrics)?,
            admin: admin::start(&app, Arc::clone(&monitor), Arc::clone(&tail))?,
            app,
            monitor,
            tail,
            node,
            _folder_lock: folder_lock,
        })
    }

    pub fn addresses(&self) -> Addresses {
        Addresses { push: self.receiver.address, admin: self.admin.address }
    }

    /// Returns once `stop` is cancelled and the running uploads and batch have finished. A task
    /// that fails stops the others, because a half-working daemon would hide the failure.
    /// The receiver stops last: the provider may never repeat a push that is refused.
    pub async fn run(self, stop: CancellationToken) -> Result<(), DaemonError> {
        let addresses = self.addresses();
        let Self { app, monitor, tail, node, watch, receiver, admin, _folder_lock } = self;
        tracing::info!(push = %addresses.push, admin = %addresses.admin, node = %node.id, "listening");

        let mut tasks = JoinSet::new();
        macro_rules! spawn {
            (|$app:ident, $stop:ident| $task:expr) => {{
                let ($app, $stop) = (app.clone(), stop.clone());
                tasks.spawn(async move {
                    $task.await;
                    Ok(())
                });
            }};
        }
        let node_id = node.id.clone();
        spawn!(|app, stop| changes::run_purge(&app, &node_id, &stop));
        spawn!(|_app, stop| tail.run(&stop));
        spawn!(|app, stop| worker::run(&app, &node, watch, &stop));
        spawn!(|app, stop| backup::run(&app, &stop));
        spawn!(|app, stop| reports::run(&app, &stop));
        // The original stays here, so that `status` sees a running daemon until every part has ended.
        let shared = Arc::clone(&monitor);
        spawn!(|_app, stop| status::run(&shared, &stop));
        spawn!(|app, stop| retention::run(&app, &stop));
        spawn!(|app, stop| purge::run(&app, &stop));
        spawn!(|app, stop| systemd::run(&app, addresses, &stop));
        spawn!(|_app, stop| stop.run_until_cancelled(admin.causes.keep_up()));
        let (handle, stopping) = (admin.server.handle(), stop.clone());
        tasks.spawn(admin.server);
        tasks.spawn(async move {
            stopping.cancelled().await;
            handle.stop(true).await;
            Ok(())
        });

        let stop_receiver = receiver.stop_token();
        let receiving = async { outcome_of(tokio::spawn(receiver.run()).await, &stop) };
        let the_rest = async {
            let mut outcome = Ok(());
            while let Some(ended) = tasks.join_next().await {
                outcome = outcome.and(outcome_of(ended, &stop));
            }
            stop_receiver.cancel();
            outcome
        };
        let (received, worked) = tokio::join!(receiving, the_rest);
        tracing::info!("stopped");
        received.and(worked)
    }
}

/// Cancels `stop` if the task failed.
fn outcome_of(
    ended: Result<io::Result<()>, JoinError>,
    stop: &CancellationToken,
) -> Result<(), DaemonError> {
    ended.unwrap_or_else(|panic| Err(panic.into())).map_err(|error| {
        stop.cancel();
        DaemonError::Failed(error.to_string())
    })
}
