//! What only the daemon knows. It keeps a copy in the data folder, for the `status` command and
//! for its own next start, since neither may depend on the database.

use std::collections::VecDeque;
use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Alert;
use crate::app::{App, blocking};
use crate::health::Problem;
use crate::ops::status::Daemon;
use crate::spool::{SpoolError, write_atomically};

/// A daemon touches its notes every few seconds, so this long without means that it is stuck.
const FROZEN_AFTER: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    pub node: Option<String>,
    pub daemon: Option<Daemon>,
    pub last_push_at: Option<Timestamp>,
    /// Whether other nodes shared the database, when it last answered.
    pub has_company: bool,
    pub problems: Vec<Problem>,
    /// The alerts in force.
    pub raised: Vec<Alert>,
    /// The alerts that have gone into the outbox, and whose recoveries have not.
    pub announced: Vec<Alert>,
    /// Texts for the webhook, oldest first.
    pub outbox: VecDeque<String>,
    pub webhook_error: Option<String>,
}

impl Notes {
    /// From memory in the daemon, and from its copy in any other process. Blocks.
    pub fn current(app: &App) -> Self {
        if app.monitor.is_daemon() {
            return Self::of_daemon(app);
        }
        let saved = Self::load(app);
        if is_running(app) {
            let touched = path(app).metadata().and_then(|file| file.modified()).ok();
            let frozen = touched.filter(|at| at.elapsed().is_ok_and(|age| age > FROZEN_AFTER));
            let frozen_since = frozen.and_then(|at| at.try_into().ok());
            let daemon = Daemon { frozen_since, ..saved.daemon.unwrap_or_default() };
            return Self { daemon: Some(daemon), ..saved };
        }
        let Self { node, last_push_at, has_company, outbox, .. } = saved;
        Self { node, last_push_at, has_company, outbox, ..Self::default() }
    }

    fn of_daemon(app: &App) -> Self {
        let mut notes = app.monitor.notes.lock().clone();
        notes.last_push_at = notes.last_push_at.max(app.metrics.last_push());
        notes.problems = app.health.problems();
        notes
    }

    /// Notes that are lost or damaged cost no more than a repeated post.
    pub(super) fn load(app: &App) -> Self {
        let bytes = fs::read(path(app)).unwrap_or_default();
        let node = node_id_path(app).exists().then(|| app.spool.node_id().ok()).flatten();
        Self { node, ..serde_json::from_slice(&bytes).unwrap_or_default() }
    }

    fn save(&self, app: &App) -> Result<(), SpoolError> {
        write_atomically(&path(app), format!("{:#}\n", serde_json::json!(self)).as_bytes())
    }
}

/// The copy in the data folder.
#[derive(Default)]
pub(super) struct Saved {
    notes: Notes,
    at: Option<Instant>,
    is_failing: bool,
}

impl Saved {
    /// Saves any change at once. A later push alone, or a mere sign of life, waits for `rest`.
    pub async fn update(&mut self, app: &App, rest: Duration) {
        let notes = Notes::of_daemon(app);
        let last_push_at = self.notes.last_push_at.and(notes.last_push_at);
        let is_resting = self.at.is_some_and(|at| at.elapsed() < rest);
        if is_resting && notes == (Notes { last_push_at, ..self.notes.clone() }) {
            return;
        }
        let (app, is_saved) = (app.clone(), notes == self.notes);
        let saving = blocking(move || {
            // Touching works on a full disk too.
            let touched = File::open(path(&app)).and_then(|it| it.set_modified(SystemTime::now()));
            if is_saved && touched.is_ok() { Ok(notes) } else { notes.save(&app).map(|()| notes) }
        });
        match saving.await {
            Ok(notes) => *self = Self { notes, at: Some(Instant::now()), is_failing: false },
            Err(_) if self.is_failing => {}
            Err(error) => {
                tracing::warn!("`feedkeeper status` may be out of date, since we {error}");
                self.is_failing = true;
            }
        }
    }
}

/// Shows that the daemon runs, until the file is closed. The inbox's lock cannot serve: a command
/// that tried it would turn away a daemon that starts at that moment.
pub(super) fn show_running(app: &App) -> std::io::Result<File> {
    let file = File::open(node_id_path(app))?;
    file.lock()?;
    Ok(file)
}

pub fn is_running(app: &App) -> bool {
    File::open(node_id_path(app))
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn path(app: &App) -> PathBuf {
    app.config.data_dir.join("monitoring.json")
}

fn node_id_path(app: &App) -> PathBuf {
    app.config.data_dir.join("node-id")
}
