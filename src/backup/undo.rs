//! `backup restore --edited-since`: puts back what anything but the feed has changed, in two steps
//! so that the operator can be asked.
//!
//! The feed is not paused. Each row is judged again under the writer lock, just before it is written.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use indicatif::ProgressBar;
use jiff::Timestamp;
use serde::Serialize;

use super::BackupError;
pub use super::edits::Left;
use super::select::with_kept_history;
use super::sql::undo::{Edits, Judged};
use super::sql::{self, BackupLayout, restore};
use crate::app::App;
use crate::db::{Connection, DbError, setup};
use crate::store::WriteRules;

/// Their whole history is read while the feed waits.
const ROWS_PER_TRANSACTION: usize = 200;
const LOCK_POLL: Duration = Duration::from_secs(1);

pub struct Undo(Vec<(Edits, Vec<i64>, TableOutcome)>);

#[derive(Debug, Clone, Default, Serialize)]
pub struct TableOutcome {
    pub table: String,
    pub put_back: u64,
    /// The ids of the rows that are left, by the reason.
    pub left: BTreeMap<Left, BTreeSet<i64>>,
    /// The server's message for the first row that it refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    /// The customer's own columns that were changed too, and stay as they are.
    pub own_columns: BTreeSet<String>,
}

impl TableOutcome {
    /// Returns the rows to put back.
    fn add(&mut self, judged: Judged) -> Vec<i64> {
        self.own_columns.extend(judged.own_columns);
        for (id, left) in judged.rows.iter().filter_map(|(id, it)| Some((*id, it.left?))) {
            self.left.entry(left).or_default().insert(id);
        }
        let due = judged.rows.iter().filter(|(_, verdict)| verdict.put_back.is_some());
        let due: Vec<_> = due.map(|(id, _)| *id).collect();
        self.put_back += due.len() as u64;
        due
    }
}

impl Undo {
    /// Finds the edits. It only reads.
    pub async fn prepare(
        app: &App,
        tables: &[String],
        since: Timestamp,
        progress: &ProgressBar,
    ) -> Result<Self, BackupError> {
        let connection = &mut app.database.connect().await?;
        let layout = BackupLayout::read(connection, &app.config).await?;
        let (since, mut planned) =
            (since.strftime("%Y-%m-%d %H:%M:%S%.3f").to_string(), Vec::new());
        for backed_up in with_kept_history(&layout, tables)? {
            let table = backed_up.table.name.clone();
            progress.set_message(format!("searching the history of {table}"));
            let edits = Edits::new(connection, backed_up, since.clone()).await?;
            let (mut outcome, mut due) = (TableOutcome { table, ..Default::default() }, Vec::new());
            let mut after = None;
            loop {
                let range = restore::history_range(connection, backed_up, after).await?;
                for rows in edits.candidates(connection, range).await?.chunks(ROWS_PER_TRANSACTION)
                {
                    due.extend(outcome.add(edits.judge(connection, rows).await?));
                    progress.inc(rows.len() as u64);
                }
                after = range.last;
                if after.is_none() {
                    break;
                }
            }
            planned.push((edits, due, outcome));
        }
        Ok(Self(planned))
    }

    /// What [`Self::run`] would do, unless the feed comes first.
    pub fn forecast(&self) -> Vec<TableOutcome> {
        self.0.iter().map(|(.., outcome)| outcome.clone()).collect()
    }

    pub async fn run(
        self,
        app: &App,
        progress: &ProgressBar,
    ) -> Result<Vec<TableOutcome>, BackupError> {
        let connection = &mut app.database.connect().await?;
        setup::create_missing(connection).await?;
        if sql::is_restore_in_progress(connection).await? {
            return Err(BackupError::Restoring);
        }
        let layout = sql::reconcile(connection, &app.config).await?;
        let (mut rules, mut outcomes) = (WriteRules::default(), Vec::new());
        rules.learn_tracked(connection, &app.config).await?;
        for (edits, due, mut outcome) in self.0 {
            progress.set_message(format!("restoring {}", outcome.table));
            let backed_up = with_kept_history(&layout, &[outcome.table.clone()])?[0];
            let edits = Edits::new(connection, backed_up, edits.since).await?;
            outcome.put_back = 0;
            for rows in due.chunks(ROWS_PER_TRANSACTION) {
                put_back(connection, &edits, rows, &rules, &mut outcome).await?;
                progress.inc(rows.len() as u64);
            }
            outcomes.push(outcome);
        }
        Ok(outcomes)
    }
}

/// Rows that the table refuses together are tried one by one.
async fn put_back(
    connection: &mut Connection,
    edits: &Edits,
    rows: &[i64],
    rules: &WriteRules,
    outcome: &mut TableOutcome,
) -> Result<(), DbError> {
    let mut parts = vec![rows];
    while let Some(part) = parts.pop() {
        match (edits.undo(connection, part, rules).await, part) {
            (Ok(judged), _) => drop(outcome.add(judged)),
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
