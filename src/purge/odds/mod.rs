//! `retention.odds_after`: scans the offers, and then the outcomes.
//!
//! A row is due if its match is over and old. With the backup on, so is an orphan: a row whose match
//! or outcome is neither in its feed table nor in the backup, once the outcome and all its offers
//! are old.
//!
//! Rows are deleted as any other writer would, so the triggers update the backup and history.
//! Each gets an entry in the change log, in the same transaction.
//!
//! Without an index on `bettingoffer.outcomeFK`, an orphan's offers are dated at the start of the
//! round. An offer that arrives later is kept, but does not save its outcome or the older offers.

mod purged;
mod sql;

use std::collections::HashSet;

use super::Purge;
use super::hold::{self, Hold};
use super::scan::{Due, Scan, Times};
use crate::backup::{self, BackedUpTable, BackupLayout, IdRange, Key};
use crate::changes;
use crate::config::Config;
use crate::db::dialect::{list, name};
use crate::db::{Connection, DbError, foreign_keys, live_schema, triggers};
use crate::store::IDS_PER_SELECT;
use crate::util::text::printable;
use sql::{Candidate, OFFERS, OUTCOMES, Queries};

pub use purged::PurgedOdds;
pub use sql::PURGED_OUTCOMES;

/// The columns without which no row's match, or no match's age, is known.
const NEEDED: [(&str, &[&str]); 3] = [
    ("event", &["startdate", "status_type"]),
    (OUTCOMES, &["object", "objectFK"]),
    (OFFERS, &["outcomeFK"]),
];

#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// Fills [`OddsScan::recently_priced`].
    RecentOffers,
    Offers,
    Outcomes,
    /// Expires the entries of `feedkeeper_purged_outcomes`.
    PurgedOutcomes,
}

pub struct OddsScan {
    queries: Queries,
    /// Until its triggers are built and its rows copied, the backup would miss deletions, and would
    /// not show that a table was lost.
    is_backup_starting: bool,
    keeps_history: bool,
    /// Those of the odds tables whose deletes the triggers repeat in the backup.
    backed_up: Vec<BackedUpTable>,
    /// The orphan outcomes that have a recent offer. `None` if an index can tell that at any time.
    recently_priced: Option<HashSet<i64>>,
    step: Step,
    range: Option<IdRange>,
}

impl OddsScan {
    pub async fn start(
        connection: &mut Connection,
        config: &Config,
        times: Times,
    ) -> Result<Self, Hold> {
        let layout = BackupLayout::read(connection, config).await?;
        for (name, columns) in NEEDED {
            let table = layout.catalog.named(name).ok_or(Hold::NoTable(name))?;
            if let Some(column) = columns.iter().find(|it| table.position(it).is_none()) {
                return Err(Hold::NoColumn(name, column));
            }
        }
        let is_ready = |it: &&BackedUpTable| layout.is_on() && it.is_up_to_date();
        let backup = match NEEDED.map(|(name, _)| layout.backed_up(name).filter(is_ready)) {
            [Some(event), Some(outcome), Some(offer)] => Some([event, outcome, offer]),
            _ => None,
        };
        let expects_backup = layout.is_on()
            || (config.backup.is_some() && backup::foreign(connection, config).await?.is_none());
        let needs_list = backup.is_some() && !sql::are_offers_indexed(connection).await?;
        let parents = backup.map(|[event, outcome, _]| (event, outcome));
        Ok(Self {
            queries: Queries::new(config, times, parents),
            is_backup_starting: expects_backup && backup.is_none(),
            keeps_history: backup.is_some_and(|it| it[1].keeps_history || it[2].keeps_history),
            backed_up: [OUTCOMES, OFFERS]
                .iter()
                .filter_map(|table| layout.backed_up(table).filter(is_ready).cloned())
                .collect(),
            recently_priced: needs_list.then(HashSet::new),
            step: if needs_list { Step::RecentOffers } else { Step::Offers },
            range: None,
        })
    }

    /// The conditions that are checked once in a round.
    pub async fn check(&self, connection: &mut Connection) -> Result<(), Hold> {
        if self.is_backup_starting {
            return Err(Hold::Starting);
        }
        // The alert may not be raised yet.
        if let Some(table) = backup::lost_tables(connection).await?.pop() {
            return Err(Hold::LostTable(table));
        }
        hold::check_foreign_keys(connection, Purge::Odds, &self.tables()).await?;
        if foreign_keys::sees_all(connection).await? {
            Ok(())
        } else {
            check_trial(connection).await
        }
    }

    /// The quoted names of the tables that lose rows.
    fn tables(&self) -> Vec<String> {
        let in_backup = self.backed_up.iter().map(BackedUpTable::backup_name);
        [OUTCOMES, OFFERS].map(name).into_iter().chain(in_backup).collect()
    }

    pub fn advice(&self, config: &Config) -> Vec<String> {
        let advice = "purged odds stay in history, and each adds a version to it. Set \
                      retention.history_after, or remove the odds from backup.history";
        let applies = self.keeps_history && config.retention.history_after.is_none();
        applies.then(|| advice.to_owned()).into_iter().collect()
    }

    /// The current step's rows that are due, among those whose `r.id` meets the condition `among`.
    async fn due(&self, connection: &mut Connection, among: &str) -> Result<Due, DbError> {
        let table = self.step.table().to_owned();
        let mut rows = match self.step {
            Step::RecentOffers => Vec::new(),
            Step::Offers => self.queries.offers(connection, among).await?,
            Step::Outcomes => self.queries.outcomes(connection, among).await?,
            Step::PurgedOutcomes => {
                let ids = self.queries.expired_entries(connection, among).await?;
                return Ok(Due { table, ids, orphans: 0 });
            }
        };
        let mut recent = HashSet::new();
        if self.recently_priced.is_none() {
            let orphans: HashSet<_> = rows.iter().filter_map(|row| row.orphan_outcome).collect();
            for outcomes in Vec::from_iter(orphans).chunks(IDS_PER_SELECT) {
                let among = format!("r.outcomeFK IN ({})", list(outcomes));
                recent.extend(self.queries.recently_priced(connection, &among).await?);
            }
        }
        let recent = self.recently_priced.as_ref().unwrap_or(&recent);
        rows.retain(|row| row.orphan_outcome.is_none_or(|outcome| !recent.contains(&outcome)));
        let orphans = rows.iter().filter(|row| row.is_orphan).count();
        Ok(Due { table, ids: rows.into_iter().map(|Candidate { id, .. }| id).collect(), orphans })
    }
}

/// Checks that a rollback undoes what the customer's triggers do in a trial delete.
async fn check_trial(connection: &mut Connection) -> Result<(), Hold> {
    for (trigger, body) in triggers::on_delete(connection, &[OUTCOMES, OFFERS]).await? {
        for (table, engine) in live_schema::other_engines(connection).await? {
            if engine != "VIEW" && triggers::may_mention(body.as_deref(), &table) {
                return Err(Hold::NoRollback(printable(&trigger), printable(&table)));
            }
        }
    }
    Ok(())
}

impl Step {
    fn table(self) -> &'static str {
        match self {
            Self::RecentOffers | Self::Offers => OFFERS,
            Self::Outcomes => OUTCOMES,
            Self::PurgedOutcomes => PURGED_OUTCOMES,
        }
    }
}

impl Scan for OddsScan {
    async fn next(&mut self, connection: &mut Connection) -> Result<Option<Due>, DbError> {
        let after = self.range.and_then(|range| range.last);
        if self.range.is_some() && after.is_none() {
            self.step = match self.step {
                Step::RecentOffers => Step::Offers,
                Step::Offers => Step::Outcomes,
                Step::Outcomes => Step::PurgedOutcomes,
                Step::PurgedOutcomes => return Ok(None),
            };
        }
        let table = self.step.table().to_owned();
        let range = IdRange::over(connection, std::slice::from_ref(&table), Key::Id, after).await?;
        let among = self.range.insert(range).condition_on("r");
        if self.step == Step::RecentOffers {
            let outcomes = self.queries.recently_priced(connection, &among).await?;
            self.recently_priced.get_or_insert_default().extend(outcomes);
        }
        self.due(connection, &among).await.map(Some)
    }

    async fn remove(&self, connection: &mut Connection, ids: &[i64]) -> Result<u64, DbError> {
        let table = self.step.table();
        let ids = sql::lock(connection, table, ids).await?;
        if ids.is_empty() {
            return Ok(0);
        }
        let ids = self.due(connection, &format!("r.id IN ({})", list(ids))).await?.ids;
        if ids.is_empty() {
            return Ok(0);
        }
        if table != PURGED_OUTCOMES && changes::is_logged(connection, table).await? {
            let rows = sql::describe(connection, table, &ids).await?;
            changes::append_purged(connection, table, &rows).await?;
        }
        let backed_up = self.backed_up.iter().find(|it| it.table.name == table);
        sql::delete(connection, table, backed_up, &ids).await?;
        Ok(if self.step == Step::PurgedOutcomes { 0 } else { ids.len() as u64 })
    }
}
