//! What the status holds. The field names are those of `status --json` and `/api/status`.

use std::time::Duration;

use bytesize::ByteSize;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::traffic::Rate;
use crate::config::alert_kinds::{Kind, Severity};
use crate::config::{Alerts, Push};
use crate::health::Problem;
use crate::ingest::import::sql::UnfinishedImport;
use crate::ingest::recovery;
use crate::ingest::subscriptions::Gap;
use crate::metrics::{Refusals, Refused};
use crate::spool::Strays;
use crate::util::wording::counted;
use crate::{backup, purge, reports, statistics};

/// Texts may quote the feed: escape them for wherever they are shown.
#[derive(Debug, Default, Serialize)]
pub struct Status {
    pub state: State,
    /// When the snapshot was taken.
    pub at: Timestamp,
    /// The most severe first.
    pub alerts: Vec<Alert>,
    /// The kinds whose facts could not be read. Their alerts are as they were before.
    #[serde(skip)]
    pub unknown: Vec<Kind>,
    /// `None` while no daemon runs on this data folder.
    pub daemon: Option<Daemon>,
    pub feed: Feed,
    /// The pushes that this node has refused since it last accepted one.
    pub refused: Option<Refused>,
    /// The pushes that this node has refused lately, by reason.
    pub refusals: Vec<Refusals>,
    /// This node's inbox.
    pub backlog: Backlog,
    /// What lies in this node's inbox and will never load.
    pub strays: Strays,
    /// This node's `Error/`.
    pub errors: Errors,
    /// Rows that the kit left in `saved_xml`, and for which no node has found the file.
    pub kit_rows: Option<u64>,
    /// While the database cannot be read, it is `None` unless the feed was last seen paused.
    pub paused: Option<bool>,
    /// The last moment at which this node knew the feed to be paused.
    #[serde(skip)]
    pub last_paused_at: Option<Timestamp>,
    pub database: Database,
    /// `None` if it cannot be measured.
    pub disk: Option<Disk>,
    /// `None` while the database cannot be read.
    pub drift: Option<Drift>,
    pub imports: Vec<UnfinishedImport>,
    /// `None` without `[statistics]`, or while the database cannot be read.
    pub statistics: Option<statistics::sql::Summary>,
    pub reports: Vec<reports::Summary>,
    /// `None` without a backup, or with a `backup_error`.
    pub backup: Option<backup::Summary>,
    /// Why the backup's state cannot be read.
    pub backup_error: Option<String>,
    /// Those of `[retention]` that are turned on. Empty while the database cannot be read.
    pub purges: Vec<purge::Summary>,
    /// The dropped or emptied tables, and the lost history, that no one has dealt with.
    pub losses: Vec<crate::db::losses::Loss>,
    /// What must be replayed, since the database was restored from an older dump.
    pub restored: Option<recovery::Gap>,
    pub problems: Vec<Problem>,
    pub nodes: Vec<Node>,
    /// `None` if no webhook is set.
    pub webhook: Option<Webhook>,
}

impl Status {
    /// The files that wait on all live nodes, or in this inbox if the database knows of fewer.
    pub fn waiting_files(&self) -> u64 {
        let alive = self.nodes.iter().filter(|node| node.alive);
        self.backlog.files.max(alive.map(|node| node.waiting).sum())
    }

    /// What to do about the rows that the kit left, if there are any.
    pub fn kit_rows_advice(&self) -> Option<String> {
        let rows = self.kit_rows.filter(|rows| *rows > 0)?;
        Some(format!(
            "saved_xml has {} for files that the kit had not loaded. Copy the kit's files \
             `<id>.xml` into the inbox; if they are gone, run \
             `DELETE FROM saved_xml WHERE node IS NULL`",
            counted(rows, "row")
        ))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    pub kind: Kind,
    /// The node or report, where a kind can apply to several; otherwise empty.
    pub subject: String,
    pub severity: Severity,
    pub since: Timestamp,
    /// A short heading.
    pub title: String,
    pub cause: String,
    pub next_step: String,
}

impl Alert {
    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.kind == other.kind && self.subject == other.subject
    }
}

/// The overall state is the first of these that applies.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Stopped,
    /// There is a critical alert.
    Failing,
    Paused,
    /// There is an alert that is more than advisory.
    Warning,
    #[default]
    Ok,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stopped => "stopped",
            Self::Failing => "failing",
            Self::Paused => "paused",
            Self::Warning => "warning",
            Self::Ok => "ok",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Daemon {
    pub pid: u32,
    pub version: String,
    pub started_at: Timestamp,
    /// The last heartbeat, if the process exists but is stuck.
    pub frozen_since: Option<Timestamp>,
}

/// The traffic of all nodes together.
#[derive(Debug, Default, Serialize)]
pub struct Feed {
    pub last_push_at: Option<Timestamp>,
    /// How long the present silence may last before it is an alert.
    pub silent_after_seconds: u64,
    /// `None` if some of them are counted only in the database, and that cannot be read.
    pub pushes_last_hour: Option<u64>,
    /// When the latest match in progress started, unless that was hours before the last push.
    pub live_since: Option<Timestamp>,
    /// `None` until there is a day to compare with, and just after a silence.
    pub rate: Option<Rate>,
    /// Every open gap, in order of subscription and time.
    pub gaps: Vec<Gap>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Backlog {
    pub files: u64,
    pub oldest_at: Option<Timestamp>,
    /// The same without the files that are still being written. Only the daemon knows those.
    #[serde(skip)]
    pub oldest_complete_at: Option<Timestamp>,
    /// The age of the oldest file, or 0 if none waits.
    pub age_seconds: u64,
    /// Files that keep failing while the others load. The figures above leave them out.
    pub set_aside: u64,
    /// Why the inbox cannot be listed or written.
    pub error: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Errors {
    pub files: u64,
    pub newest: Option<String>,
    pub newest_at: Option<Timestamp>,
    /// Why the folder cannot be listed.
    pub error: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Database {
    /// Without user or password.
    pub url: String,
    pub version: Option<String>,
    pub reachable: bool,
    /// Whether it has our tables, which the daemon creates when it starts.
    pub set_up: bool,
    pub error: Option<String>,
}

/// The inbox's disk.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Disk {
    pub free_bytes: u64,
    pub total_bytes: u64,
    /// With no more than this free, pushes are refused.
    pub reserve_bytes: u64,
}

impl Disk {
    /// `None` if it reports no size at all, as some network file systems do.
    pub fn new(free_bytes: u64, total_bytes: u64, settings: &Push) -> Option<Self> {
        let reserve_bytes = settings.min_free_of(total_bytes);
        (total_bytes > 0).then_some(Self { free_bytes, total_bytes, reserve_bytes })
    }

    pub fn is_full(self) -> bool {
        self.free_bytes <= self.reserve_bytes
    }

    /// A disk is low well before it is full. Once low, it needs a tenth more than the limit.
    pub fn is_low(self, settings: &Alerts, was_low: bool) -> bool {
        let by_size = ByteSize::gib(5).as_u64().min(self.total_bytes / 10);
        let default = by_size.max(self.reserve_bytes.saturating_mul(2));
        let limit = settings.disk_low.map_or(default, |chosen| chosen.as_u64());
        self.free_bytes < limit.saturating_add(if was_low { limit / 10 } else { 0 })
    }
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Drift {
    pub entries: u64,
    pub sightings: u64,
    /// As `table.attribute`, or `table` alone.
    pub newest: Option<String>,
    pub newest_kind: Option<String>,
    pub newest_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Node {
    pub id: String,
    pub host: String,
    pub inbox: String,
    pub version: String,
    pub seen_at: Option<Timestamp>,
    pub alive: bool,
    #[serde(skip)]
    pub alive_since: Option<Timestamp>,
    /// Whether this is the node that was asked.
    pub local: bool,
    pub waiting: u64,
    /// How long the oldest of those has had its row in `saved_xml`.
    #[serde(skip)]
    pub longest_wait: Duration,
    pub set_aside: u64,
    /// Files waiting or set aside that no other node can load, while this one is down.
    pub stranded: u64,
}

#[derive(Debug, Default, Serialize)]
pub struct Webhook {
    /// Posts that have not been delivered yet, and why.
    pub waiting: u64,
    pub error: Option<String>,
}
