//! What only the daemon knows. It keeps a copy in the data folder, for the `status` command and
//! for its own next start, since neither may depend on the database.

use std::collections::VecDeque;
use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Alert;
use crate::app::{App, blocking};
use crate::health::Problem;
use crate::ops::status::Daemon;
use crate::spool::{SpoolError, write_atomically};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    pub node: Option<String>,
    pub daemon: Option<Daemon>,
    pub last_push_at: Option<Timestamp>,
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
            return Self { daemon: Some(saved.daemon.unwrap_or_default()), ..saved };
        }
        let Self { node, last_push_at, outbox, .. } = saved;
        Self { node, last_push_at, outbox, ..Self::default() }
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
    /// Saves any change at once, except that a later push alone waits until `rest` has passed.
    pub async fn update(&mut self, app: &App, rest: Duration) {
        let (notes, mut good_enough) = (Notes::of_daemon(app), self.notes.clone());
        if self.at.is_some_and(|at| at.elapsed() < rest) {
            good_enough.last_push_at = good_enough.last_push_at.and(notes.last_push_at);
        }
        if notes == good_enough {
            return;
        }
        let app = app.clone();
        match blocking(move || notes.save(&app).map(|()| notes)).await {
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

fn is_running(app: &App) -> bool {
    File::open(node_id_path(app))
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn path(app: &App) -> PathBuf {
    app.config.data_dir.join("monitoring.json")
}

fn node_id_path(app: &App) -> PathBuf {
    app.config.data_dir.join("node-id")
}
