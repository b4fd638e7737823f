//! Counts what a purge would remove, for `feedkeeper check`. It only reads.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Purge;
use super::history::{HistoryScan, Progress};
use super::hold::{self, Hold};
use super::odds::{OddsScan, PURGED_OUTCOMES};
use super::scan::{Scan, Times};
use crate::config::Config;
use crate::db::{Connection, DbError};

/// Somebody is waiting for the answer, and years of odds take minutes to read.
const TIME_LIMIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Preview {
    /// The rows that are due, by table.
    pub rows: BTreeMap<String, usize>,
    /// How many of them are orphans, by table.
    pub orphans: BTreeMap<String, usize>,
    /// Whether the count reached the end of the tables.
    pub is_complete: bool,
    /// Why the purge would do nothing now.
    pub hold: Option<String>,
    /// What keeps the purge from having its full effect.
    pub advice: Vec<String>,
}

pub async fn preview(
    connection: &mut Connection,
    config: &Config,
    purge: Purge,
    age: Duration,
) -> Result<Preview, DbError> {
    let mut preview = Preview::default();
    match preview.fill(connection, config, purge, age).await {
        Ok(()) => {}
        Err(Hold::Database(error)) => return Err(error),
        Err(hold) => preview.hold = Some(hold.to_string()),
    }
    Ok(preview)
}

impl Preview {
    async fn fill(
        &mut self,
        connection: &mut Connection,
        config: &Config,
        purge: Purge,
        age: Duration,
    ) -> Result<(), Hold> {
        let times = Times::read(connection, Timestamp::now(), age).await?;
        match purge {
            Purge::Odds => {
                let mut scan = OddsScan::start(connection, config, times).await?;
                self.advice = scan.advice(config);
                self.count(connection, &mut scan).await?;
                self.rows.remove(PURGED_OUTCOMES);
                scan.check(connection).await?;
            }
            Purge::History => {
                let progress = Progress::default();
                let mut scan = HistoryScan::start(connection, config, times, &progress).await?;
                self.advice = scan.advice();
                // First, because the scan forgets the tables that it has read.
                let checked = scan.check(connection).await;
                self.count(connection, &mut scan).await?;
                checked?;
            }
        }
        hold::check_database(connection, purge).await
    }

    async fn count(
        &mut self,
        connection: &mut Connection,
        scan: &mut impl Scan,
    ) -> Result<(), DbError> {
        // A scan of history finds a version again in later ranges if it is not removed.
        let (mut found, started) = (BTreeMap::<_, HashSet<_>>::new(), Instant::now());
        while !self.is_complete && started.elapsed() < TIME_LIMIT {
            match scan.next(connection).await? {
                Some(due) if due.ids.is_empty() => {}
                Some(due) => {
                    *self.orphans.entry(due.table.clone()).or_default() += due.orphans;
                    found.entry(due.table).or_default().extend(due.ids);
                }
                None => self.is_complete = true,
            }
        }
        self.rows = found.into_iter().map(|(table, ids)| (table, ids.len())).collect();
        Ok(())
    }
}
