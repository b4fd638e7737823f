//! A server connection that pings itself while its owner is busy with something else.

use std::sync::{Arc, Weak};
use std::time::Duration;

use sqlx::{Connection as _, MySqlConnection};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep_until};

pub struct KeptAlive {
    shared: Arc<Mutex<Shared>>,
    pings: AbortHandle,
}

pub(super) struct Shared {
    pub link: MySqlConnection,
    /// `None` during a call, and so for ever after one that was cancelled.
    pub idle_since: Option<Instant>,
    /// A cluster reports an aborted transaction only once, perhaps to a ping.
    failure: Option<sqlx::Error>,
}

impl KeptAlive {
    /// The server drops a connection that is idle for `timeout`.
    pub fn new(link: MySqlConnection, timeout: Duration) -> Self {
        let shared = Shared { link, idle_since: Some(Instant::now()), failure: None };
        let shared = Arc::new(Mutex::new(shared));
        let pings = tokio::spawn(ping(Arc::downgrade(&shared), timeout / 3)).abort_handle();
        Self { shared, pings }
    }

    /// Waits for a ping that is under way, and fails if one has failed since the last call.
    pub(super) async fn lock(&self) -> Result<OwnedMutexGuard<Shared>, sqlx::Error> {
        let mut shared = Arc::clone(&self.shared).lock_owned().await;
        match shared.failure.take() {
            Some(failure) => Err(failure),
            None => Ok(shared),
        }
    }
}

impl Drop for KeptAlive {
    fn drop(&mut self) {
        self.pings.abort();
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
        if due <= Instant::now() {
            let failure = shared.link.ping().await.err();
            shared.failure = shared.failure.take().or(failure);
            due = Instant::now() + interval;
        }
    }
}
