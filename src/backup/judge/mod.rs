//! Works out from a row's history what the row would be without its recent deletions and edits.
//!
//! - An edit is a change to the feed's columns that something other than the feed made.
//! - A record that was sent after a deletion meets the deleted row under the version rule.
//! - History holds rows, not records. In a row that the feed inserted again, NULL or the column's
//!   default counts as an absent attribute.
//! - So if a deleted row came back in an older version, and a newer record then lacked an
//!   attribute, the older version's value stays.
//! - The result names a version for each value, so that the server can copy the value exactly.

use std::cmp::Ordering;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::sql::Source;
use crate::catalog::{COMMON_COLUMNS, N, UT, Value};
use crate::db::Row;
use crate::db::live_schema::LiveColumn;
use crate::store;

/// From when on deletions and edits are undone, as `history_at` holds a time.
#[derive(Clone, Default)]
pub struct Since {
    pub deleted: Option<String>,
    pub edited: Option<String>,
}

/// What the judgement needs to know of a table.
pub struct Shape {
    /// The feed's columns, beginning with the common ones, and then the site's own.
    pub columns: Vec<LiveColumn>,
    pub feed_width: usize,
    pub server_sets_ut: bool,
    pub zone: TimeZone,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Op {
    Insert,
    Update,
    Delete,
    Late,
}

/// One row of history.
pub struct Version {
    pub history_id: i64,
    pub op: Op,
    pub source: Source,
    pub at: String,
    /// In the order of [`Shape::columns`].
    pub values: Row,
}

/// Why a change, or what may be one, is not undone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Left {
    /// The only one that leaves the row right.
    WrittenByFeed,
    InsertedByHand,
    Unmarked,
    /// The edit raised `n`, or made the row refuse a newer record.
    NewerVersion,
    Pruned,
    Refused,
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub write: Option<Write>,
    /// A row can have both: an edit before the feed's last write, and another after it.
    pub left: Option<Left>,
    /// The positions of the site's own columns that were edited too, and stay as they are.
    pub own_columns: Vec<usize>,
}

/// The row to write: its last version, with some values from other versions.
#[derive(Debug)]
pub struct Write {
    pub is_insert: bool,
    /// A `history_id`.
    pub last: i64,
    /// A column's position, and the `history_id` of the version with its value.
    pub cells: Vec<(usize, i64)>,
    /// A deleted value stands in for an attribute that the last record seemed to lack.
    pub is_filled_in: bool,
    /// The deleted version is newer than the last record.
    pub outranks_record: bool,
    /// When the feed last wrote the row.
    pub fed_at: Option<String>,
}

/// What `feedkeeper_versions` knows of a row, with times as `history_at` holds them.
#[derive(Default)]
pub struct LastRecord {
    pub arrived_at: Option<String>,
    /// When the feed last loaded a record that was identical to the row.
    pub repeated_at: Option<String>,
}

/// Takes one row's versions in the order of recording.
pub fn judge(shape: &Shape, since: &Since, all: &[Version], record: &LastRecord) -> Verdict {
    let (late, held): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.op == Op::Late);
    let Some(last) = held.last().filter(|it| it.op != Op::Delete || it.is_since(&since.deleted))
    else {
        return Verdict::default();
    };
    let mut row = Rebuilt::new(shape, since, &held, record);
    let repeated = held.iter().rposition(|it| Some(&it.at) <= record.repeated_at.as_ref());
    for (at, version) in held.iter().enumerate() {
        row.apply(at);
        if repeated == Some(at) && version.op != Op::Delete {
            row.apply_record(at, Source::Feed);
        }
        row.finish(at);
    }
    let end = held.len() - 1;
    let was_refused = |late: &&Version| {
        row.first_edit.is_some_and(|edit| late.history_id > edit)
            && row.compare(late, end) == Ordering::Greater
    };
    let lowers_n = row.value(N).as_integer() < last.values.value(N).as_integer();
    if since.edited.is_some() && (lowers_n || late.iter().any(was_refused)) {
        let deletions = Since { edited: None, ..since.clone() };
        let write = judge(shape, &deletions, all, record).write;
        return Verdict { write, left: Some(Left::NewerVersion), own_columns: row.own_columns };
    }
    let differing = (0..shape.columns.len()).filter(|column| row.differs(end, *column));
    let cells: Vec<_> = differing.map(|it| (it, held[row.cells[it]].history_id)).collect();
    let is_insert = last.op == Op::Delete;
    let is_due = is_insert || cells.iter().any(|(column, _)| shape.is_compared(*column));
    let write = Write {
        is_insert,
        last: last.history_id,
        cells,
        is_filled_in: row.is_filled_in,
        outranks_record: row.is_behind && row.has_record_lost,
        fed_at: last_fed(&held).cloned(),
    };
    Verdict { write: is_due.then_some(write), left: row.left, own_columns: row.own_columns }
}

fn last_fed<'a>(versions: &[&'a Version]) -> Option<&'a String> {
    versions.iter().rfind(|it| it.source == Source::Feed && it.op != Op::Delete).map(|it| &it.at)
}

/// A time as `history_at` holds it.
pub fn history_at(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S%.3f").to_string()
}

impl Op {
    pub fn from_stored(text: &str) -> Self {
        match text {
            "insert" => Self::Insert,
            "delete" => Self::Delete,
            "late" => Self::Late,
            _ => Self::Update,
        }
    }
}

impl Version {
    fn is_since(&self, time: &Option<String>) -> bool {
        time.as_ref().is_some_and(|time| self.at >= *time)
    }
}

impl Shape {
    /// Where the server sets `ut`, any write moves it, so that alone is no change.
    pub fn is_compared(&self, column: usize) -> bool {
        column != UT || !self.server_sets_ut
    }

    /// Whether a row that the feed inserted has `value` without having been sent it.
    fn is_absent(&self, column: usize, value: &Value) -> bool {
        let live = &self.columns[column];
        match value {
            _ if column >= self.feed_width => true,
            // The provider sends these with every record, so `del = 'no'` is no mere default.
            _ if column < COMMON_COLUMNS.len() => *value == Value::Null,
            // History gives exact decimals as text.
            Value::Text(text) if live.base_type() == "decimal" => {
                text.parse().is_ok_and(|number| live.is_blank(&Value::Decimal(number)))
            }
            _ => live.is_blank(value),
        }
    }
}

/// The row as it should be, built up one version at a time. `at` is a position in `versions`.
struct Rebuilt<'a> {
    shape: &'a Shape,
    since: &'a Since,
    versions: &'a [&'a Version],
    record: &'a LastRecord,
    /// For each column, the version that has its value.
    cells: Vec<usize>,
    /// `cells` as it was after each version so far.
    earlier: Vec<Vec<usize>>,
    /// The columns that nothing has written since the feed inserted the row again.
    absent: Vec<bool>,
    /// The real row has not caught up with the deleted one, so a record that it took may lose here.
    is_behind: bool,
    is_filled_in: bool,
    has_record_lost: bool,
    /// The `history_id` of the first edit that the real row still shows.
    first_edit: Option<i64>,
    left: Option<Left>,
    own_columns: Vec<usize>,
}

impl<'a> Rebuilt<'a> {
    fn new(
        shape: &'a Shape,
        since: &'a Since,
        versions: &'a [&'a Version],
        record: &'a LastRecord,
    ) -> Self {
        Self {
            shape,
            since,
            versions,
            record,
            cells: vec![0; shape.columns.len()],
            earlier: Vec::new(),
            absent: vec![false; shape.columns.len()],
            is_behind: false,
            is_filled_in: false,
            has_record_lost: false,
            first_edit: None,
            left: None,
            own_columns: Vec::new(),
        }
    }

    fn apply(&mut self, at: usize) {
        let (shape, version) = (self.shape, self.versions[at]);
        let is_recent = version.is_since(&self.since.edited);
        let Some(previous) = self.versions[..at].last() else {
            self.left = match (version.source, version.op) {
                (Source::Other, Op::Update) if is_recent => Some(Left::Pruned),
                (Source::Unmarked, _) if is_recent => Some(Left::Unmarked),
                _ => None,
            };
            return;
        };
        let changed = (0..self.cells.len()).filter(|column| self.is_changed(at, *column));
        let changed: Vec<_> = changed.collect();
        let (feeds, own) = changed.split_at(changed.partition_point(|it| *it < shape.feed_width));
        let changes_feeds = feeds.iter().any(|column| shape.is_compared(*column));
        changed.iter().for_each(|column| self.absent[*column] = false);
        let is_back = previous.op == Op::Delete;
        let is_undeleted = is_back && previous.is_since(&self.since.deleted);
        match version.source {
            _ if version.op == Op::Delete => self.take(at, &changed),
            Source::Restore => self.apply_restore(at, &changed),
            Source::Other if is_recent && (!is_back || previous.is_since(&self.since.edited)) => {
                self.first_edit = self.first_edit.or(changes_feeds.then_some(version.history_id));
                if !is_undeleted {
                    self.take(at, own);
                    self.own_columns.extend(own);
                }
            }
            Source::Other if !is_back => self.take(at, &changed),
            Source::Other => {
                let is_unlike = (0..self.cells.len()).any(|column| self.differs(at, column));
                self.left = (is_undeleted && is_unlike).then_some(Left::InsertedByHand);
                self.begin_again(at);
            }
            // As when a column of the site's is added.
            Source::Unmarked if !is_back && !changes_feeds => self.take(at, own),
            source @ (Source::Feed | Source::Unmarked) => {
                if is_undeleted {
                    let values = version.values.0.iter().enumerate();
                    self.absent = values.map(|(column, it)| shape.is_absent(column, it)).collect();
                    self.is_behind = true;
                } else if is_back {
                    self.begin_again(at);
                }
                if self.apply_record(at, source) && !is_back {
                    self.take(at, own);
                }
            }
        }
    }

    /// Applies the version rule to a record that left the real row as at `at`. Says whether it won.
    fn apply_record(&mut self, at: usize, source: Source) -> bool {
        let version = self.versions[at];
        self.has_record_lost =
            self.is_behind && self.compare(version, at).then(self.break_tie(at)) == Ordering::Less;
        if self.has_record_lost {
            return false;
        }
        let (absent, sent): (Vec<_>, Vec<_>) =
            (0..self.shape.feed_width).partition(|column| self.absent[*column]);
        self.take(at, &sent);
        self.is_filled_in = absent.iter().any(|column| self.differs(at, *column));
        let was_edited = self.first_edit.take().is_some();
        if source == Source::Unmarked && version.is_since(&self.since.edited) {
            self.left = Some(Left::Unmarked);
        } else if was_edited || self.left.is_some() {
            self.left = Some(Left::WrittenByFeed);
        }
        true
    }

    /// A record from before the deleted version, as in a retry or an import, loses a tie with it.
    fn break_tie(&self, at: usize) -> Ordering {
        let deleted = self.versions[..at].iter().rposition(|it| it.op == Op::Delete);
        let fed_at = last_fed(&self.versions[..deleted.unwrap_or(0)]);
        self.record
            .arrived_at
            .as_ref()
            .zip(fed_at)
            .map_or(Ordering::Equal, |(own, fed)| own.cmp(fed))
    }

    /// An earlier undo copied each value from some version, and may have undone less than this one.
    /// So a value stands for whatever it stood for in that version.
    fn apply_restore(&mut self, at: usize, changed: &[usize]) {
        for &column in changed {
            let value = self.versions[at].values.value(column);
            let from = self.versions[..at].iter().rposition(|it| it.values.value(column) == value);
            self.cells[column] = from.map_or(at, |from| self.earlier[from][column]);
        }
        self.left.take_if(|left| *left == Left::InsertedByHand);
    }

    fn begin_again(&mut self, at: usize) {
        self.cells.fill(at);
        self.absent.fill(false);
        (self.is_behind, self.is_filled_in, self.first_edit) = (false, false, None);
    }

    fn finish(&mut self, at: usize) {
        let differing: Vec<_> =
            (0..self.shape.feed_width).filter(|column| self.differs(at, *column)).collect();
        self.is_behind &= !differing.is_empty();
        self.is_filled_in &= !differing.is_empty();
        if !differing.iter().any(|column| self.shape.is_compared(*column)) {
            self.first_edit = None;
        }
        self.earlier.push(self.cells.clone());
    }

    /// Compares `record` with the row's version as the provider sent it before `at`.
    fn compare(&self, record: &Version, at: usize) -> Ordering {
        let mut ut = Some(self.value(UT));
        if self.shape.server_sets_ut {
            let alike = self.versions[..at].iter().filter(|it| it.values.value(N) == self.value(N));
            let sent = alike.clone().filter(|it| it.source == Source::Feed && it.op != Op::Delete);
            let mut copied = alike.filter(|it| it.source == Source::Unmarked);
            let version =
                sent.max_by_key(|it| it.values.value(UT).as_text()).or_else(|| copied.next());
            ut = version.map(|it| it.values.value(UT));
        }
        let sent = store::Version::new(Some(record.values.value(N)), Some(record.values.value(UT)));
        sent.compare(store::Version::new(Some(self.value(N)), ut), &self.shape.zone)
    }

    fn take(&mut self, at: usize, columns: &[usize]) {
        columns.iter().for_each(|column| self.cells[*column] = at);
    }

    fn value(&self, column: usize) -> &'a Value {
        self.versions[self.cells[column]].values.value(column)
    }

    fn differs(&self, at: usize, column: usize) -> bool {
        self.value(column) != self.versions[at].values.value(column)
    }

    fn is_changed(&self, at: usize, column: usize) -> bool {
        self.versions[at - 1].values.value(column) != self.versions[at].values.value(column)
    }
}

#[cfg(test)]
mod tests;
