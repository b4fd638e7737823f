//! `backup restore --deleted-since` and `--edited-since`: undoes deletions and edits from history,
//! in two steps so that the operator can be asked.
//!
//! Each row is judged again under the writer lock, just before it is written.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use indicatif::ProgressBar;
use jiff::Timestamp;
use serde::Serialize;

pub use super::judge::Left;
use super::judge::{Since, Verdict, history_at};
use super::restore::{self, Restored};
use super::select::with_kept_history;
use super::sql::undo::Changes;
use super::sql::{self, BackupLayout};
use super::{BackupError, pruned, run_step};
use crate::app::App;
use crate::db::{Connection, DbError, setup};
use crate::store::WriteRules;

/// Their whole history is read while the feed waits.
const ROWS_PER_TRANSACTION: usize = 200;
const LOCK_POLL: Duration = Duration::from_secs(1);

pub struct Undo {
    since: Since,
    /// For each table, the rows to write and what is known of the others.
    tables: Vec<(Vec<i64>, TableOutcome)>,
    /// Why the undo may not be whole, or may not last.
    pub warnings: Vec<String>,
}

/// What an undo did, or would do.
#[derive(Serialize)]
pub struct Undone {
    #[serde(flatten)]
    pub totals: Restored,
    pub tables: Vec<TableOutcome>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct TableOutcome {
    pub table: String,
    pub put_back: u64,
    /// How many of those rows were there, with other values.
    pub overwritten: u64,
    /// The rows in which a deleted value stands in for an attribute that a record seemed to lack.
    pub filled_in: BTreeSet<i64>,
    /// The ids of the rows that are left, by the reason.
    pub left: BTreeMap<Left, BTreeSet<i64>>,
    /// The server's message for the first row that it refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    /// The site's own columns that were edited too, and stay as they are.
    pub own_columns: BTreeSet<String>,
    /// One row with such an edit.
    #[serde(skip)]
    pub own_columns_row: Option<i64>,
}

impl TableOutcome {
    fn add(&mut self, changes: &Changes, verdicts: &[(i64, Verdict)]) {
        for (id, verdict) in verdicts {
            for column in &verdict.own_columns {
                self.own_columns.insert(changes.column_name(*column).to_owned());
                self.own_columns_row.get_or_insert(*id);
            }
            if let Some(left) = verdict.left {
                self.left.entry(left).or_default().insert(*id);
            }
            if let Some(write) = &verdict.write {
                self.put_back += 1;
                self.overwritten += u64::from(!write.is_insert);
                self.filled_in.extend(write.is_filled_in.then_some(id));
            }
        }
    }

    /// Forgets the forecast for the rows `due`, which are sorted.
    fn forget(&mut self, due: &[i64]) {
        (self.put_back, self.overwritten, self.filled_in) = Default::default();
        self.left.retain(|_, ids| {
            ids.retain(|id| due.binary_search(id).is_err());
            !ids.is_empty()
        });
    }
}

impl Undone {
    fn new(tables: Vec<TableOutcome>) -> Self {
        let overwritten = tables.iter().map(|it| it.overwritten).sum();
        let inserted = tables.iter().map(|it| it.put_back - it.overwritten).sum();
        let totals = Restored { inserted, overwritten, ..Restored::default() };
        Self { totals, tables }
    }

    /// Whether no row is left that may be wrong.
    pub fn is_whole(&self) -> bool {
        self.tables.iter().flat_map(|it| it.left.keys()).all(|left| *left == Left::WrittenByFeed)
    }
}

impl Undo {
    /// Finds the deletions and the edits. It only reads.
    pub async fn prepare(
        app: &App,
        tables: &[String],
        [deleted, edited]: [Option<Timestamp>; 2],
        progress: &ProgressBar,
    ) -> Result<Self, BackupError> {
        let connection = &mut app.database.connect().await?;
        let layout = BackupLayout::read(connection, &app.config).await?;
        let (zone, earliest) =
            (&app.config.feed.time_zone, deleted.into_iter().chain(edited).min());
        let since = Since { deleted: deleted.map(history_at), edited: edited.map(history_at) };
        let mut undo = Self { since, tables: Vec::new(), warnings: Vec::new() };
        let kept = with_kept_history(&layout, tables).map_err(|error| match error {
            BackupError::Off => BackupError::CannotUndo("the backup is off".into()),
            BackupError::NoHistory(table) => {
                BackupError::CannotUndo(format!("{table} has no history"))
            }
            error => error,
        });
        for backed_up in kept? {
            let table = backed_up.table.name.clone();
            progress.set_message(format!("searching the history of {table}"));
            let changes = Changes::new(connection, backed_up, &undo.since, zone).await?;
            let (mut outcome, mut due) = (TableOutcome { table, ..Default::default() }, Vec::new());
            let mut after = None;
            loop {
                let (candidates, last) = changes.candidates(connection, after).await?;
                for rows in candidates.chunks(ROWS_PER_TRANSACTION) {
                    let verdicts = changes.judge(connection, rows).await?;
                    outcome.add(&changes, &verdicts);
                    due.extend(verdicts.iter().filter(|it| it.1.write.is_some()).map(|it| it.0));
                    progress.inc(rows.len() as u64);
                }
                after = last;
                if after.is_none() {
                    break;
                }
            }
            undo.warnings.extend(earliest.and_then(|it| pruned::warning(app, backed_up, it)));
            undo.warnings.extend(purge_warning(app, &outcome));
            undo.tables.push((due, outcome));
        }
        if tables.is_empty() {
            let searched = Vec::from_iter(undo.tables.iter().map(|(_, it)| it.table.as_str()));
            undo.warnings.push(format!(
                "Only the tables with history were searched: {}. `feedkeeper verify` checks the others.",
                searched.join(", ")
            ));
        }
        Ok(undo)
    }

    /// What [`Self::run`] would do, unless the feed comes first.
    pub fn forecast(&self) -> Undone {
        Undone::new(self.tables.iter().map(|(_, outcome)| outcome.clone()).collect())
    }

    pub async fn run(self, app: &App, progress: &ProgressBar) -> Result<Undone, BackupError> {
        let connection = &mut app.database.connect().await?;
        setup::create_missing(connection).await?;
        // While deleted rows return, statistics and purges must not see some without the others.
        let pauses = self.since.deleted.is_some();
        if !pauses && sql::is_restore_in_progress(connection).await? {
            return Err(BackupError::Restoring);
        }
        let layout = sql::reconcile(connection, &app.config).await?;
        let (mut rules, mut outcomes) = (WriteRules::default(), Vec::new());
        rules.learn_tracked(connection, &app.config).await?;
        if pauses {
            run_step(connection, sql::restore::begin).await?;
        }
        for (due, mut outcome) in self.tables {
            progress.set_message(format!("restoring {}", outcome.table));
            let backed_up = with_kept_history(&layout, &[outcome.table.clone()])?[0];
            let zone = &app.config.feed.time_zone;
            let changes = Changes::new(connection, backed_up, &self.since, zone).await?;
            outcome.forget(&due);
            for rows in due.chunks(ROWS_PER_TRANSACTION) {
                put_back(connection, &changes, rows, &rules, &mut outcome).await?;
                progress.inc(rows.len() as u64);
            }
            outcomes.push(outcome);
        }
        let mut undone = Undone::new(outcomes);
        if pauses {
            restore::finish(app, connection, &mut undone.totals).await?;
        }
        Ok(undone)
    }
}

fn purge_warning(app: &App, outcome: &TableOutcome) -> Option<String> {
    let table = outcome.table.as_str();
    let is_purged =
        app.config.retention.odds_after.is_some() && ["outcome", "bettingoffer"].contains(&table);
    (is_purged && outcome.put_back > outcome.overwritten).then(|| {
        format!(
            "retention.odds_after will purge old rows of {table} again. To keep them, remove it \
             and restart the daemon first."
        )
    })
}

/// Rows that the table refuses together are tried one by one.
async fn put_back(
    connection: &mut Connection,
    changes: &Changes,
    rows: &[i64],
    rules: &WriteRules,
    outcome: &mut TableOutcome,
) -> Result<(), DbError> {
    let mut parts = vec![rows];
    while let Some(part) = parts.pop() {
        match (changes.undo(connection, part, rules).await, part) {
            (Ok(verdicts), _) => outcome.add(changes, &verdicts),
            (Err(DbError::Conflict(_)), _) => {
                tokio::time::sleep(LOCK_POLL).await;
                parts.push(part);
            }
            (Err(DbError::Refused(message)), [id]) => {
                outcome.left.entry(Left::Refused).or_default().insert(*id);
                outcome.refusal.get_or_insert(message);
            }
            (Err(DbError::Refused(_)), _) => parts.extend(part.chunks(1).rev()),
            (Err(error), _) => return Err(error),
        }
        connection.yield_to_writers().await;
    }
    Ok(())
}
