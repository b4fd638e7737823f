//! Whether the feed was paused when the database last said so.
//!
//! The pause is stored in the database, and is mostly set just before that is stopped. So whoever
//! sets it, and the daemon when it sees it, keeps a copy in the data folder for the status.

use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::app::App;
use crate::spool::clock::is_ahead;
use crate::spool::write_atomically;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct LastPause {
    pub paused: bool,
    /// When the database said so.
    pub at: Timestamp,
}

impl LastPause {
    pub fn now(paused: bool) -> Self {
        Self { paused, at: Timestamp::now() }
    }

    /// Not paused, if nothing else is known. Blocks.
    pub fn read(app: &App) -> Self {
        let saved = fs::read(path(app)).ok();
        saved.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// Now during a pause, and otherwise when the last one ended.
    pub fn last_paused_at(self) -> Option<Timestamp> {
        if self.paused { Some(Timestamp::now()) } else { Some(self.at).filter(|at| !is_ahead(*at)) }
    }

    /// Does nothing if the copy says the same, or is newer. Blocks.
    pub fn save(self, app: &App) {
        let saved = Self::read(app);
        if saved.paused == self.paused || (saved.at > self.at && !is_ahead(saved.at)) {
            return;
        }
        // The pause itself holds, and the daemon tries again with each status.
        let json = format!("{}\n", serde_json::json!(self));
        if let Err(error) = write_atomically(&path(app), json.as_bytes()) {
            tracing::debug!("the status may not show the pause during an outage: {error}");
        }
    }
}

fn path(app: &App) -> PathBuf {
    app.config.data_dir.join("last-pause.json")
}
