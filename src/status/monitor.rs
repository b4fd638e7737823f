//! What monitoring remembers within one process.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::database::DatabaseCache;
use super::folders::FolderCache;
use super::model::{Daemon, Status};
use super::persisted::{self, PersistedState};
use super::rollup::Rollup;
use crate::app::App;
use crate::health::Part;
use crate::spool::clock::at_most_now;
use crate::util::cache::Limits;

/// The factor caps a slow read at 5% of a core. The age keeps one stall from freezing a figure.
const CACHE_LIMITS: Limits = Limits { factor: 20, max_age: Duration::from_secs(20) };

/// A process has one monitor. Its callers share the caches, so asking often costs little.
pub struct Monitor {
    pub(super) app: App,
    pub(super) folders: Mutex<FolderCache>,
    pub(super) database: tokio::sync::Mutex<DatabaseCache>,
    pub(super) rollup: Rollup,
    pub(super) state: Mutex<PersistedState>,
    /// Signalled when the outbox changes, so that the change is saved before a kill can undo it.
    pub(super) save_now: Notify,
    /// The database dates the last push in the future, which would hide every silence until then.
    pub(super) last_push_is_ahead: AtomicBool,
    /// Shows other processes that the daemon runs. It outlives the monitoring tasks, because the
    /// worker may still be finishing a batch when they end.
    pub(super) running_lock: Mutex<Option<File>>,
    is_daemon: AtomicBool,
}

impl Monitor {
    pub fn new(app: &App) -> Arc<Self> {
        let saved = PersistedState::load(app);
        // Only an accepted push ends a run of refusals. The receiver has not started yet.
        *app.metrics.refused.lock() = saved.refused;
        *app.metrics.refusals.lock() = saved.refusals;
        Arc::new(Self {
            app: app.clone(),
            folders: FolderCache::new(CACHE_LIMITS).into(),
            database: DatabaseCache::new(app, CACHE_LIMITS).into(),
            rollup: Rollup::new(saved.unwritten),
            state: Mutex::default(),
            save_now: Notify::new(),
            last_push_is_ahead: AtomicBool::new(false),
            running_lock: Mutex::default(),
            is_daemon: AtomicBool::new(false),
        })
    }

    /// Takes over the state that the last daemon saved. From now on memory has the current state.
    pub(super) fn become_daemon(&self, daemon: Daemon) {
        *self.state.lock() =
            PersistedState { daemon: Some(daemon), ..PersistedState::load(&self.app) };
        if self.app.config.backup.is_none() {
            // No task will ever try it.
            self.app.health.recover(Part::Backup);
        }
        self.is_daemon.store(true, Ordering::Release);
    }

    pub(super) fn is_daemon(&self) -> bool {
        self.is_daemon.load(Ordering::Acquire)
    }

    pub(super) fn node(&self) -> Option<String> {
        self.state.lock().node.clone()
    }

    /// The daemon reads its own memory. Any other process reads the saved copy, and blocks.
    pub(super) fn daemon_state(&self) -> PersistedState {
        if !self.is_daemon() {
            return PersistedState::read(&self.app);
        }
        let mut state = self.state.lock().rewind().clone();
        state.last_push_at = state.last_push_at.max(persisted::last_own_push(&self.app));
        // First, or a part that fails in between would be tried and without a problem.
        state.tried = self.app.health.tried();
        state.problems = self.app.health.problems();
        state.refused = self.app.metrics.refused.lock().clone();
        state.refusals = self.app.metrics.refusals.lock().clone();
        state.unwritten = self.rollup.unwritten();
        state
    }

    /// Keeps what the next evaluation of the alerts needs.
    pub(super) fn remember(&self, status: &Status) {
        let state = &mut *self.state.lock();
        state.last_push_at = state.last_push_at.max(status.feed.last_push_at).map(at_most_now);
        if status.database.set_up {
            state.has_other_nodes = status.nodes.len() > 1;
        }
        // Causes are not compared: the ages in them change constantly, and each change is saved.
        let is_same = state.raised.len() == status.alerts.len()
            && state.raised.iter().zip(&status.alerts).all(|(old, new)| old.is_same(new));
        if !is_same && status.daemon.is_some() {
            state.raised = status.alerts.clone();
        }
    }
}
