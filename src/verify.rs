//! `feedkeeper verify`: do the tables hold what the provider sent?

use std::time::Duration;

use serde::Serialize;

use crate::app::App;
use crate::archive::replay::{Difference, Goal, Kind, Replay, ReplayError, Survey};
use crate::catalog::{N, Table, TableId, UT};
use crate::db::dialect::{list, name};
use crate::db::{DbError, Engine};
use crate::ingest::import::FailedFile;
use crate::purge::PurgedOdds;
use crate::store::cells_of;

/// Counting a large table takes longer than `database.timeout`.
const COUNT_TIMEOUT: Duration = Duration::from_hours(1);

/// A row that is wrong.
#[derive(Serialize)]
pub struct WrongRow {
    pub table: String,
    pub id: i64,
    pub kind: &'static str,
    pub file: String,
    pub columns: Vec<String>,
    pub mend: String,
}

#[derive(Serialize)]
pub struct Summary {
    /// Rows that were compared with the file that wrote them.
    pub verified: u64,
    /// The other rows: this archive does not have the file that wrote them.
    pub unverified: u64,
    /// Missing odds that `retention.odds_after` accounts for.
    pub purged: u64,
    pub files: u64,
    pub records: u64,
    pub skipped_records: u64,
    pub skipped: Vec<FailedFile>,
    pub failed: Vec<FailedFile>,
    pub interrupted: bool,
}

/// Gives the wrong rows a page at a time, since there may be millions.
pub struct Verification<'a> {
    replay: &'a Replay,
    survey: Survey<'a>,
    odds: Option<PurgedOdds>,
    /// The tables and kinds that are left, last first.
    left: Vec<(TableId, Kind)>,
    last_id: Option<i64>,
    purged: u64,
    rows: u64,
}

impl<'a> Verification<'a> {
    pub async fn run(replay: &'a Replay, app: &App) -> Result<Self, ReplayError> {
        let mut survey = Survey::run(replay, app, Goal::Verify).await?;
        let Survey { connection, catalog, existing, comparison, .. } = &mut survey;
        let mut rows = 0;
        let tables = catalog.tables().iter().filter(|it| replay.includes(it));
        for table in tables.filter(|it| existing.contains(&it.name)) {
            let sql = format!("SELECT COUNT(*) FROM {}", name(&table.name));
            let counted = connection.call(&sql, COUNT_TIMEOUT, 1).await?.rows.pop();
            rows += counted.unwrap_or_default().decode::<u64>()?;
        }
        let has_parents = ["event", "outcome"].iter().all(|table| existing.contains(*table));
        let odds = PurgedOdds::read(connection, &app.config).await?.filter(|_| has_parents);
        let counts = comparison.differences.counts().await?.into_iter();
        let left = counts.rev().map(|(table, kind, _)| (table, kind)).collect();
        Ok(Self { replay, survey, odds, left, last_id: None, purged: 0, rows })
    }

    /// `None` after the last page.
    pub async fn next(&mut self) -> Result<Option<Vec<WrongRow>>, DbError> {
        let Some(&(at, kind)) = self.left.last() else { return Ok(None) };
        let mut page = self.survey.comparison.differences.page((at, kind), self.last_id).await?;
        self.last_id = page.last().map(|found| found.record.id);
        if page.is_empty() {
            self.left.pop();
        } else if kind == Kind::Missing {
            self.remove_purged(at, &mut page).await?;
        }
        let table = self.survey.catalog.table(at);
        Ok(Some(page.into_iter().map(|found| self.describe(table, found)).collect()))
    }

    pub fn summary(self) -> Summary {
        let Survey { comparison, tally, .. } = self.survey;
        Summary {
            verified: comparison.verified,
            unverified: self.rows.saturating_sub(comparison.verified),
            purged: self.purged,
            files: tally.files,
            records: tally.records,
            skipped_records: tally.skipped_records,
            skipped: tally.skipped,
            failed: tally.failed,
            interrupted: tally.interrupted,
        }
    }

    async fn remove_purged(
        &mut self,
        at: TableId,
        page: &mut Vec<Difference>,
    ) -> Result<(), DbError> {
        let Survey { connection, catalog, comparison, .. } = &mut self.survey;
        let table = catalog.table(at);
        let odds = self.odds.as_ref().filter(|_| PurgedOdds::covers(table));
        let Some((odds, outcomes)) = odds.zip(catalog.find("outcome")) else { return Ok(()) };
        let records: Vec<_> = page.iter().map(|found| &found.record).collect();
        let ids: Vec<_> = records.iter().map(|it| PurgedOdds::outcome_of(table, it)).collect();
        let missing = comparison.differences.of_rows(outcomes, &ids).await?;
        let missing: Vec<_> = missing.values().map(|found| &found.record).collect();
        let purged = odds.among(connection, (table, &records), (catalog.table(outcomes), &missing));
        let purged = purged.await?;
        self.purged += purged.len() as u64;
        page.retain(|found| !purged.contains(&found.record.id));
        Ok(())
    }

    fn describe(&self, table: &Table, found: Difference) -> WrongRow {
        let from =
            self.replay.period.from.map(|from| format!(" --from {from}")).unwrap_or_default();
        let replay = |flag| format!("feedkeeper replay{flag}{from} --tables {}", table.name);
        let (kind, mend) = match found.kind {
            Kind::Missing => ("missing", replay("")),
            Kind::Older => ("older", replay(" --existing-only")),
            Kind::Edited => ("different", replay(" --overwrite")),
            Kind::Raised => {
                ("different", format!("{}; then {}", lower(table, &found), replay(" --overwrite")))
            }
        };
        let columns = found.columns.iter().map(|at| table.columns[*at].name.clone()).collect();
        WrongRow {
            table: table.name.clone(),
            id: found.record.id,
            kind,
            file: found.file,
            columns,
            mend,
        }
    }
}

/// Gives a row its record's version back. Only the operator can tell that no other writer is right.
fn lower(table: &Table, found: &Difference) -> String {
    let cells = cells_of(table, &found.record);
    let set = [N, UT].into_iter().filter_map(|at| {
        Some(format!("{} = {}", table.columns[at].name, Engine::Sqlite.literal(cells[at]?)))
    });
    format!("UPDATE {} SET {} WHERE id = {}", name(&table.name), list(set), found.record.id)
}
