//! A server connection that pings itself while its owner is busy with something else.

use std::sync::{Arc, Weak};
use std::time::Duration;

use sqlx::{Connection as _, MySqlConnection};
use tokio::sync::{Mutex, MutexGuard};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

pub struct KeptAlive {
    shared: Arc<Mutex<Shared>>,
    /// Aborts its task when dropped.
    pings: JoinSet<()>,
}

pub(super) struct Shared {
    pub link: MySqlConnection,
    /// `None` during a call, and so for ever after one that was cancelled.
    pub idle_since: Option<Instant>,
    /// A cluster reports an aborted transaction only once, perhaps to a ping.
    failure: Option<sqlx::Error>,
}

impl KeptAlive {
    pub fn new(link: MySqlConnection) -> Self {
        let shared = Shared { link, idle_since: Some(Instant::now()), failure: None };
        Self { shared: Arc::new(Mutex::new(shared)), pings: JoinSet::new() }
    }

    /// The server drops a connection that is idle for `timeout`.
    pub(super) fn start(&mut self, timeout: Duration) {
        self.pings.spawn(ping(Arc::downgrade(&self.shared), timeout / 3));
    }

    pub(super) fn stop(&mut self) {
        self.pings.abort_all();
    }

    /// Begins a call. Waits for a ping that is under way, and fails if one has failed since the
    /// last call.
    pub(super) async fn lock(&mut self) -> Result<MutexGuard<'_, Shared>, sqlx::Error> {
        // A call that is cancelled while it waits takes the pings with it.
        let pings = std::mem::take(&mut self.pings);
        let mut shared = self.shared.lock().await;
        self.pings = pings;
        shared.failure.take().map_or(Ok(()), Err)?;
        shared.idle_since = None;
        Ok(shared)
    }
}

async fn ping(shared: Weak<Mutex<Shared>>, interval: Duration) {
    let mut due = Instant::now() + interval;
    loop {
        sleep_until(due).await;
        let Some(shared) = shared.upgrade() else { return };
        let mut shared = shared.lock().await;
        let Some(idle_since) = shared.idle_since else { return };
        due = idle_since + interval;
        if due > Instant::now() {
            continue;
        }
        match shared.link.ping().await {
            Ok(()) => {}
            Err(reply @ sqlx::Error::Database(_)) => _ = shared.failure.get_or_insert(reply),
            // The protocol's state is unknown, which matters more than any earlier reply.
            Err(lost) => return shared.failure = Some(lost),
        }
        due = Instant::now() + interval;
    }
}
