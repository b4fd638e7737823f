//! The state that only the daemon knows. It is saved in `monitoring.json` for the `status` command
//! and for the next start, because both must work without the database.

use std::collections::VecDeque;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::model::{Alert, Daemon};
use super::rollup::Unwritten;
use crate::app::App;
use crate::health::{Part, Problem};
use crate::metrics::{Refusals, Refused};
use crate::spool::clock::{at_most_now, is_ahead};
use crate::spool::{SpoolError, write_atomically};
use crate::util::task::blocking;

/// The daemon touches its state file every few seconds. An older file means that it is stuck.
const FROZEN_AFTER: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PersistedState {
    pub node: Option<String>,
    pub daemon: Option<Daemon>,
    pub last_push_at: Option<Timestamp>,
    /// Whether other nodes shared the database, when it last answered.
    #[serde(rename = "has_company")]
    pub has_other_nodes: bool,
    pub problems: Vec<Problem>,
    /// The parts that have failed or worked since the start.
    pub tried: Vec<Part>,
    pub refused: Option<Refused>,
    pub refusals: Vec<Refusals>,
    pub unwritten: Option<Unwritten>,
    /// The active alerts.
    pub raised: Vec<Alert>,
    /// The alerts that have gone into the outbox, and whose recoveries have not.
    pub announced: Vec<Alert>,
    /// Texts for the webhook, oldest first.
    pub outbox: VecDeque<String>,
    pub webhook_error: Option<String>,
}

impl PersistedState {
    /// Reads the daemon's state from another process. Blocks.
    pub fn read(app: &App) -> Self {
        let saved = Self::load(app);
        if is_running(app) {
            let touched = path(app).metadata().and_then(|file| file.modified()).ok();
            let frozen = touched.filter(|at| at.elapsed().is_ok_and(|age| age > FROZEN_AFTER));
            let frozen_since = frozen.and_then(|at| at.try_into().ok());
            let daemon = Daemon { frozen_since, ..saved.daemon.unwrap_or_default() };
            return Self { daemon: Some(daemon), ..saved };
        }
        Self { daemon: None, problems: Vec::new(), tried: Vec::new(), webhook_error: None, ..saved }
    }

    /// Resets times that a wrong clock left in the future, so that they age again.
    pub(super) fn rewind(&mut self) -> &Self {
        let alerts = self.raised.iter_mut().chain(&mut self.announced).map(|it| &mut it.since);
        let started = self.daemon.as_mut().map(|daemon| &mut daemon.started_at);
        for time in alerts.chain(started).chain(&mut self.last_push_at) {
            *time = at_most_now(*time);
        }
        self
    }

    /// A lost or damaged file is not an error. At worst an alert is posted twice.
    pub(super) fn load(app: &App) -> Self {
        let path = path(app);
        let saved = fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        let saved = saved.unwrap_or_else(|error| {
            if error.kind() != ErrorKind::NotFound {
                tracing::warn!(?path, "the daemon's last alerts cannot be read: {error}");
            }
            Self::default()
        });
        let node = node_id_path(app).exists().then(|| app.spool.node_id());
        let node = node.and_then(|id| id.inspect_err(|error| tracing::warn!("{error}")).ok());
        Self { node, ..saved }
    }

    fn save(&self, app: &App) -> Result<(), SpoolError> {
        write_atomically(&path(app), format!("{:#}\n", serde_json::json!(self)).as_bytes())
    }
}

/// The last push to this process. A time in the future is reset to now.
pub(super) fn last_own_push(app: &App) -> Option<Timestamp> {
    if app.metrics.last_push().is_some_and(is_ahead) {
        app.metrics.last_push_at.set(Timestamp::now().as_second());
    }
    app.metrics.last_push()
}

/// Writes `monitoring.json`, and remembers what it holds.
#[derive(Default)]
pub(super) struct StateFile {
    state: PersistedState,
    at: Option<Instant>,
    is_failing: bool,
}

impl StateFile {
    /// Saves a change at once. A newer push time, new counts or a mere heartbeat wait for `cooldown`.
    pub async fn update(&mut self, app: &App, state: PersistedState, cooldown: Duration) {
        let last_push_at = self.state.last_push_at.and(state.last_push_at);
        let is_cooling_down = self.at.is_some_and(|at| at.elapsed() < cooldown);
        let unwritten = state.unwritten.clone();
        if is_cooling_down
            && state == (PersistedState { last_push_at, unwritten, ..self.state.clone() })
        {
            return;
        }
        let (app, is_saved) = (app.clone(), state == self.state);
        let saving = blocking(move || {
            // Touching works on a full disk too.
            let touched = File::open(path(&app)).and_then(|it| it.set_modified(SystemTime::now()));
            if is_saved && touched.is_ok() { Ok(state) } else { state.save(&app).map(|()| state) }
        });
        match saving.await {
            Ok(state) => *self = Self { state, at: Some(Instant::now()), is_failing: false },
            Err(_) if self.is_failing => {}
            Err(error) => {
                tracing::warn!("`feedkeeper status` may be out of date: {error}");
                self.is_failing = true;
            }
        }
    }
}

/// Takes a lock that shows that the daemon runs, until the file is closed. The inbox's lock cannot
/// be used: a command that tested it would make a starting daemon fail.
pub(super) fn lock_as_running(app: &App) -> std::io::Result<File> {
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
