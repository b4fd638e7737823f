//! `feedkeeper history`: the recorded versions of a row.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone};
use serde::Serialize;

use super::select::with_history;
use super::sql::history::{self, Moment};
use super::sql::{BackupLayout, HistoryTable, SOURCE_COLUMN, Source};
use super::{BackupError, pruned};
use crate::app::App;
use crate::catalog::Value;
use crate::spool::period;

/// Versions, oldest first. All times, including `history_at`, are in the feed's zone.
#[derive(Debug, Serialize)]
pub struct History {
    pub table: String,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// Versions that were replaced before this time have been pruned or purged.
    pub pruned_before: Option<String>,
    /// Whether `as_of` is before that time, so that the right answer may be gone.
    pub reaches_pruned: bool,
    /// False once the table has left `backup.history`, or the backup is off.
    pub is_kept_up: bool,
}

/// A value that a version set.
pub struct Change<'a> {
    pub column: &'a str,
    /// `None` if the version is the row's first, or inserts it again.
    pub old: Option<&'a Value>,
    pub new: &'a Value,
}

impl History {
    /// A column of the version at `at`, as text.
    pub fn cell(&self, at: usize, column: &str) -> String {
        let position = self.columns.iter().position(|name| name == column);
        position.map(|position| self.rows[at][position].to_string()).unwrap_or_default()
    }

    /// What to add to the description of a version that the feed did not write.
    pub fn source_note(&self, at: usize) -> &'static str {
        match Source::from_stored(&self.cell(at, SOURCE_COLUMN)) {
            Source::Other => ", not from the feed",
            Source::Restore => ", by a restore",
            Source::Feed | Source::Unmarked => "",
        }
    }

    /// The columns of the version at `at`, without those that identify it.
    pub fn values(&self, at: usize) -> impl Iterator<Item = (&str, &Value)> {
        const IDENTITY: [&str; 7] =
            ["history_id", "history_op", "history_at", SOURCE_COLUMN, "id", "n", "ut"];
        let values = self.columns.iter().map(String::as_str).zip(&self.rows[at]);
        values.filter(|(column, _)| !IDENTITY.contains(column))
    }

    /// The whole row for the first version or an insert, and otherwise what changed.
    pub fn changes(&self, at: usize) -> Vec<Change<'_>> {
        let before = at.checked_sub(1).filter(|_| self.cell(at, "history_op") != "insert");
        let mut before = before.into_iter().flat_map(|before| self.values(before));
        let all = self.values(at).map(|(column, new)| Change {
            column,
            old: before.next().map(|it| it.1),
            new,
        });
        all.filter(|change| change.old.unwrap_or(&Value::Null) != change.new).collect()
    }

    /// What to tell the reader about versions that may be missing.
    pub fn pruning_note(&self) -> Option<String> {
        let cut = self.pruned_before.as_ref()?;
        let doubt = match self.reaches_pruned {
            true => " The time asked for is earlier, so the version then in force may be gone.",
            false => "",
        };
        Some(format!(
            "Versions that were replaced or deleted before {cut} have been pruned, by \
             `backup prune` or retention.history_after.{doubt}"
        ))
    }

    /// The version in force at `time`, which is in an hour that the clocks repeat.
    ///
    /// A `ut` has no offset. It is of the hour's second round once `ut` has stepped back, or if it
    /// was recorded as promptly as only a version of the second round can be.
    fn in_repeated_hour(&self, time: Timestamp, zone: &TimeZone) -> Option<usize> {
        let (mut found, mut previous) = (None, Timestamp::MIN);
        for at in 0..self.rows.len() {
            let read = |column| self.cell(at, column).parse::<DateTime>().ok();
            let recorded = read("history_at").and_then(|it| TimeZone::UTC.to_timestamp(it).ok());
            let ut = read("ut").map(|it| zone.to_ambiguous_timestamp(it));
            let rounds = ut.and_then(|it| it.compatible().ok().zip(it.later().ok()));
            let (first, second) = rounds.unwrap_or((Timestamp::MIN, Timestamp::MIN));
            let margin = second.duration_since(first) / 2;
            let is_prompt = recorded.is_some_and(|it| it.duration_since(second).abs() < margin);
            previous = if first < previous || is_prompt { second } else { first };
            let deleted = recorded.filter(|_| self.cell(at, "history_op") == "delete");
            if previous <= time && deleted.is_none_or(|it| it <= time) {
                found = Some(at);
            }
        }
        found
    }

    /// Why versions may be missing. The command, the console and the API all give these.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let stopped = "This history is no longer kept, so later versions may be missing.";
        self.pruning_note().into_iter().chain((!self.is_kept_up).then(|| stopped.into()))
    }
}

/// All versions of a row, or the one that was in force at `as_of`.
pub async fn history(
    app: &App,
    table: &str,
    id: i64,
    as_of: Option<&str>,
) -> Result<History, BackupError> {
    let (mut history, in_force) = versions(app, table, id, as_of).await?;
    if as_of.is_some() {
        history.rows = Vec::from_iter(in_force.map(|at| history.rows.swap_remove(at)));
    }
    Ok(history)
}

/// All versions of a row, and the position of the one that was in force at `as_of`.
pub async fn versions(
    app: &App,
    table: &str,
    id: i64,
    as_of: Option<&str>,
) -> Result<(History, Option<usize>), BackupError> {
    let zone = &app.config.feed.time_zone;
    let as_of = as_of.map(|text| parse_time(app, text)).transpose()?;
    let connection = &mut app.database.connect().await?;
    let layout = BackupLayout::read(connection, &app.config).await?;
    let backed_up = with_history(&layout, &[table.to_owned()])?[0];
    let stored = HistoryTable::of(backed_up);
    // First, so that it is among the versions even if it has only just been recorded.
    let then = match as_of {
        Some(time) => stored.as_of(connection, &[id], &moment(app, time)).await?.rows.pop(),
        None => None,
    };
    let rows = stored.versions(connection, id).await?.rows;
    let mut history = History {
        table: backed_up.table.name.clone(),
        columns: history::columns(backed_up),
        rows: rows.into_iter().map(|row| row.0).collect(),
        is_kept_up: layout.is_on() && backed_up.keeps_history,
        reaches_pruned: as_of.is_some_and(|time| pruned::cut_after(app, backed_up, time).is_some()),
        pruned_before: backed_up.pruned_before().map(str::to_owned),
    };
    let is_repeated = |time: &Timestamp| {
        let local = zone.to_ambiguous_timestamp(zone.to_datetime(*time));
        matches!(local.offset(), AmbiguousOffset::Fold { .. })
    };
    let in_force = match as_of.filter(is_repeated) {
        Some(time) => history.in_repeated_hour(time, zone),
        None => then.and_then(|then| history.rows.iter().position(|row| *row == then.0)),
    };
    let at = history.columns.iter().position(|column| column == "history_at");
    for recorded in history.rows.iter_mut().filter_map(|row| row.get_mut(at?)) {
        let utc = recorded.as_text().and_then(|text| text.parse::<DateTime>().ok());
        if let Some(time) = utc.and_then(|utc| TimeZone::UTC.to_timestamp(utc).ok()) {
            let local = zone.to_datetime(time);
            *recorded = Value::Text(local.strftime("%Y-%m-%d %H:%M:%S%.3f").to_string().into());
        }
    }
    Ok((history, in_force))
}

/// Reads a time as an operator writes it. A date alone means its start.
pub fn parse_time(app: &App, text: &str) -> Result<Timestamp, BackupError> {
    period::instant(text, &app.config.feed.time_zone).map_err(|problem| {
        BackupError::UnreadableTime { text: text.to_owned(), problem: problem.to_string() }
    })
}

pub(super) fn moment(app: &App, time: Timestamp) -> Moment {
    Moment::of(time, &app.config.feed.time_zone)
}
