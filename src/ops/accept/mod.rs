//! Gives drift its tables and columns, and fills them from the archive, while the daemon runs.
//!
//! - Every step may run twice, and a drift entry goes last. So after a kill, the same command
//!   finishes the work.
//! - Once the change is announced, the daemon writes the new columns itself. What it committed
//!   before is in `Parsed/` or about to move there, and the fill reads both.

mod archive;
mod fill;
mod names;
mod plan;

use std::path::PathBuf;

use indicatif::ProgressBar;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

pub use fill::Tally;
pub use plan::{Plan, Refusal, Request, TablePlan, Wish};

use crate::app::App;
use crate::config::OnBadRecord;
use crate::db::{self, Connection, DbError, drift, turn};
use crate::loader::{LoadError, Loader};

#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    pub accepted: Vec<TablePlan>,
    pub refused: Vec<Refusal>,
    /// Accepted, but left on the list of drift, since some of their values are still not stored.
    pub still_listed: Vec<String>,
    /// The hosts of the other nodes, each of which has an archive of its own.
    pub other_nodes: Vec<String>,
    #[serde(flatten)]
    pub tally: Tally,
}

pub struct Accept<'a> {
    pub app: &'a App,
    /// Feed files to read besides the archive, which count as older.
    pub more_files: Vec<PathBuf>,
    pub progress: ProgressBar,
    pub stop: CancellationToken,
}

impl Accept<'_> {
    pub async fn run(&self, request: &Request) -> Result<Outcome, LoadError> {
        let mut loader = Loader::start(self.app, None).await?;
        // Whoever starts this during a pause means it. A pause that comes later holds it.
        loader.obeys_pause = !turn::peek(&mut loader.connection).await?.paused;
        loader.on_bad_record = OnBadRecord::SkipRecord;
        loader.counts_findings = false;

        let Plan { tables, refused } = Plan::make(&mut loader.connection, request).await?;
        let mut outcome = Outcome { refused, ..Outcome::default() };
        for mut table in tables {
            let built = build(&mut loader.connection, &mut table, &mut outcome.refused).await;
            match built {
                Ok(()) if table.is_new || !table.columns.is_empty() => outcome.accepted.push(table),
                Ok(()) => {}
                Err(error) if db::accept::is_refusal(&error) => {
                    outcome.refused.push(Refusal::by_server(table.name, &error));
                }
                Err(error) => return Err(error.into()),
            }
        }
        if outcome.accepted.is_empty() {
            return Ok(outcome);
        }
        turn::announce_schema_change(&mut loader.connection).await?;
        outcome.tally = loop {
            loader.read_catalog().await?;
            match fill::run(self, &mut loader, &outcome.accepted).await {
                Err(LoadError::CatalogChanged) => {}
                tally => break tally?,
            }
        };
        if !outcome.tally.interrupted {
            self.settle_entries(&mut loader, &mut outcome).await?;
        }
        Ok(outcome)
    }

    /// An entry that stays on the list keeps retention, on every node, from deleting its files.
    async fn settle_entries(
        &self,
        loader: &mut Loader,
        outcome: &mut Outcome,
    ) -> Result<(), LoadError> {
        let here = self.app.spool.node_id()?;
        let nodes = db::monitoring::nodes(&mut loader.connection).await?.into_iter();
        outcome.other_nodes = nodes.filter(|node| node.id != here).map(|node| node.host).collect();
        let is_settled = |entry: &drift::Drift| {
            outcome.other_nodes.is_empty()
                && outcome.tally.accounts_for(entry, &loader.reading.catalog)
        };
        let (settled, open): (Vec<_>, Vec<_>) =
            outcome.accepted.iter().flat_map(TablePlan::entries).partition(is_settled);
        outcome.still_listed = open.iter().map(drift::Drift::label).collect();
        Ok(drift::forget(&mut loader.connection, &settled).await?)
    }
}

/// Runs a table's DDL, and moves the columns that the server refuses from it to `refused`.
async fn build(
    connection: &mut Connection,
    table: &mut TablePlan,
    refused: &mut Vec<Refusal>,
) -> Result<(), DbError> {
    if !table.exists {
        return db::accept::create_table(connection, &table.declared()).await;
    }
    for planned in std::mem::take(&mut table.columns) {
        if !planned.exists {
            match db::accept::add_column(connection, &table.name, &planned.column).await {
                Err(error) if db::accept::is_refusal(&error) => {
                    let label = format!("{}.{}", table.name, planned.name);
                    refused.push(Refusal::by_server(label, &error));
                    continue;
                }
                added => added?,
            }
        }
        if planned.indexed {
            match db::accept::add_index(connection, &table.name, &planned.name).await {
                Err(error) if db::accept::is_refusal(&error) => {
                    tracing::warn!("{} gets no index: {}", planned.name, error.server_message());
                }
                added => added?,
            }
        }
        table.columns.push(planned);
    }
    Ok(())
}
