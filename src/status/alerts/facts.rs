//! All that the rules can read. The status leaves empty what it could not read, which would pass
//! for a recovery. Here that is [`Unknown`], which a rule passes on with `?`.

use jiff::Timestamp;

use crate::db::losses::Loss;
use crate::health::Part;
use crate::ingest::recovery::Gap;
use crate::metrics::Refused;
use crate::reports;
use crate::status::model::{Backlog, Daemon, Disk, Drift, Errors, Feed, Node, Status};

#[derive(Clone, Copy)]
pub(super) struct Unknown;

pub(super) type Known<T> = Result<T, Unknown>;

/// What could be read, where the status's own fields do not show that.
#[derive(Default)]
pub struct Observed {
    /// The parts that the running daemon has tried since it started.
    pub parts: Vec<Part>,
    pub pushes_of_all_nodes: bool,
    pub backup_summary: bool,
    pub data_folder: bool,
}

pub(super) struct Facts<'a> {
    pub at: Timestamp,
    pub daemon: Option<&'a Daemon>,
    pub is_paused: bool,
    pub last_paused_at: Option<Timestamp>,
    pub refused: Option<&'a Refused>,
    pub inbox_error: Option<&'a str>,
    pub database_error: Option<&'a str>,
    pub backlog: Known<&'a Backlog>,
    pub errors: Known<&'a Errors>,
    /// `None` if it has no size.
    pub disk: Known<Option<Disk>>,
    pub restored: Known<Option<Gap>>,
    pub reports: Known<&'a [reports::Summary]>,
    pub feed: Known<&'a Feed>,
    pub stored: Known<Stored<'a>>,
    pub backup_refusal: Known<Option<&'a str>>,
    status: &'a Status,
    tried: &'a [Part],
}

/// What only the database knows.
#[derive(Clone, Copy)]
pub(super) struct Stored<'a> {
    pub nodes: &'a [Node],
    pub losses: &'a [Loss],
    pub drift: Option<&'a Drift>,
    pub statistics_failure: Option<&'a str>,
    /// With its rate and its gaps.
    pub feed: &'a Feed,
}

pub(super) fn known<T>(is_known: bool, fact: T) -> Known<T> {
    is_known.then_some(fact).ok_or(Unknown)
}

impl<'a> Facts<'a> {
    pub fn of(status: &'a Status, observed: &'a Observed) -> Self {
        let Status { database, backlog, errors, disk, feed, .. } = status;
        let has_tables = database.error.is_none() && database.set_up;
        let stored = Stored {
            nodes: &status.nodes,
            losses: &status.losses,
            drift: status.drift.as_ref(),
            statistics_failure: status.statistics.as_ref().and_then(|it| it.failure.as_deref()),
            feed,
        };
        let refusal = status.backup.as_ref().and_then(|backup| backup.refusal.as_deref());
        Self {
            at: status.at,
            daemon: status.daemon.as_ref(),
            is_paused: status.paused == Some(true),
            last_paused_at: status.last_paused_at,
            refused: status.refused.as_ref(),
            inbox_error: backlog.error.as_deref(),
            database_error: database.error.as_deref(),
            backlog: known(backlog.error.is_none(), backlog),
            errors: known(errors.error.is_none(), errors),
            disk: known(disk.is_some() || backlog.error.is_none(), *disk),
            restored: known(observed.data_folder, status.restored),
            reports: known(observed.data_folder, &status.reports[..]),
            feed: known(observed.pushes_of_all_nodes, feed),
            stored: known(has_tables, stored),
            backup_refusal: known(has_tables && observed.backup_summary, refusal),
            status,
            tried: &observed.parts,
        }
    }

    /// Unknown until a running daemon has tried the part, and while it reconnects.
    pub fn problem(&self, part: Part) -> Known<Option<&'a str>> {
        match self.status.problems.iter().find(|it| it.part == part) {
            Some(problem) => known(!problem.reconnecting, Some(problem.message.as_str())),
            None => known(self.tried.contains(&part), None),
        }
    }
}
