//! Gives drift its tables and columns, and fills them from the archive, while the daemon runs.
//!
//! - Every step may run twice, and a drift entry is removed last. So after a kill, the same command
//!   finishes the work.
//! - Once the change is announced, the daemon writes the new columns itself. What it committed
//!   before is in `Parsed/` or about to move there, and the fill reads both.

mod archive;
mod fill;
mod names;
mod plan;
mod sql;

use indicatif::ProgressBar;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::db::{Connection, DbError, nodes, writer_lock};
use crate::ingest::drift;
use crate::ingest::import::Input;
use crate::ingest::loader::{LoadError, Loader, Purpose};

pub use fill::Tally;
pub use plan::{Plan, Refusal, Request, RequestItem, TablePlan};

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
    pub more_files: Vec<Input>,
    pub progress: ProgressBar,
    pub stop: CancellationToken,
}

impl Accept<'_> {
    pub async fn run(&self, request: &Request) -> Result<Outcome, LoadError> {
        let mut loader = Loader::start(self.app, Purpose::Backfill, None).await?;
        let Plan { tables, refused } = Plan::make(&mut loader.connection, request).await?;
        let mut outcome = Outcome { refused, ..Outcome::default() };
        for mut table in tables {
            let built = build(&mut loader.connection, &mut table, &mut outcome.refused).await;
            match built {
                Ok(()) if table.is_new || !table.columns.is_empty() => {
                    let columns = table.columns.iter().map(|column| column.name.as_str());
                    sql::record_columns(&mut loader.connection, &table.name, columns).await?;
                    outcome.accepted.push(table);
                }
                Ok(()) => {}
                Err(error) if sql::is_refusal(&error) => {
                    outcome.refused.push(Refusal::by_server(table.name, &error));
                }
                Err(error) => return Err(error.into()),
            }
        }
        if outcome.accepted.is_empty() {
            return Ok(outcome);
        }
        writer_lock::announce_schema_change(&mut loader.connection).await?;
        outcome.tally = loop {
            loader.read_catalog().await?;
            match fill::run(self, &mut loader, &outcome.accepted).await {
                Err(LoadError::CatalogChanged) => {}
                tally => break tally?,
            }
        };
        if !outcome.tally.interrupted {
            self.remove_resolved_drift(&mut loader, &mut outcome).await?;
        }
        Ok(outcome)
    }

    /// Removes the drift entries that are fully stored. An entry that stays listed keeps retention
    /// on every node from deleting its files.
    async fn remove_resolved_drift(
        &self,
        loader: &mut Loader,
        outcome: &mut Outcome,
    ) -> Result<(), LoadError> {
        let here = self.app.spool.node_id()?;
        let nodes = nodes::all(&mut loader.connection).await?.into_iter();
        outcome.other_nodes = nodes.filter(|node| node.id != here).map(|node| node.host).collect();
        let is_resolved = |entry: &drift::Drift| {
            outcome.other_nodes.is_empty()
                && outcome.tally.accounts_for(entry, &loader.context.catalog)
        };
        let (resolved, open): (Vec<_>, Vec<_>) =
            outcome.accepted.iter().flat_map(TablePlan::entries).partition(is_resolved);
        outcome.still_listed = open.iter().map(drift::Drift::label).collect();
        Ok(drift::forget(&mut loader.connection, &resolved).await?)
    }
}

/// Runs a table's DDL, and moves the columns that the server refuses from it to `refused`.
async fn build(
    connection: &mut Connection,
    table: &mut TablePlan,
    refused: &mut Vec<Refusal>,
) -> Result<(), DbError> {
    if !table.exists {
        return sql::create_table(connection, &table.declared()).await;
    }
    for planned in std::mem::take(&mut table.columns) {
        if !planned.exists {
            match sql::add_column(connection, &table.name, &planned.column).await {
                Err(error) if sql::is_refusal(&error) => {
                    let label = format!("{}.{}", table.name, planned.name);
                    refused.push(Refusal::by_server(label, &error));
                    continue;
                }
                added => added?,
            }
        }
        if planned.indexed {
            match sql::add_index(connection, &table.name, &planned.name).await {
                Err(error) if sql::is_refusal(&error) => {
                    tracing::warn!("{} gets no index: {}", planned.name, error.server_message());
                }
                added => added?,
            }
        }
        table.columns.push(planned);
    }
    Ok(())
}
