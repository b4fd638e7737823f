//! Applies the ALTERs that widen a kit's tables, and retries the files that this unblocks.

pub mod sql;

use indicatif::ProgressBar;
use serde::Serialize;

use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::backup;
use crate::db::{DbError, setup, writer_lock};
use crate::feed::Fault;
use crate::ingest::loader::{Job, LoadError, Loader, Purpose, Source};
use crate::spool::InboxFile;
use crate::spool::{ErrorFile, SpoolError};
use sql::{Alteration, Plan};

/// A fault's advice contains this when widening may help.
const HINT: &str = "`feedkeeper schema widen";

#[derive(Serialize)]
pub struct Failed {
    pub table: String,
    pub error: String,
}

/// Alters the tables, and leaves in `plan` those that were altered. One that fails does not hold
/// back the others.
pub async fn apply(
    app: &App,
    plan: &mut Plan,
    progress: &ProgressBar,
) -> Result<Vec<Failed>, DbError> {
    setup::create_missing(&mut app.database.connect().await?).await?;
    let mut failed = Vec::new();
    for table in std::mem::take(&mut plan.tables) {
        progress.set_message(format!("Copying {}", table.table));
        match alter(app, &table).await {
            Ok(()) => plan.tables.push(table),
            Err(error) => failed.push(Failed { table: table.table, error: error.to_string() }),
        }
        progress.inc(1);
    }
    Ok(failed)
}

/// Alters one table, then updates the backup and tells the running daemons.
async fn alter(app: &App, alteration: &Alteration) -> Result<(), DbError> {
    let mut connection = app.database.connect().await?;
    sql::apply(&mut connection, alteration).await?;
    backup::reconcile(&mut connection, &app.config).await?;
    writer_lock::announce_schema_change(&mut connection).await
}

/// Retries the files that were refused for a narrow column and would now load. That includes
/// columns that were widened earlier, by an interrupted run or by the printed script.
pub async fn retry_unblocked(app: &App, applied: &Plan) -> Result<Vec<String>, LoadError> {
    let was_narrow = |fault: &Fault| {
        let tables = applied.tables.iter().filter(|it| fault.table.as_ref() == Some(&it.table));
        let mut columns = tables.flat_map(|table| &table.columns);
        fault.advice.contains(HINT) || columns.any(|it| fault.column.as_ref() == Some(&it.column))
    };
    let mut candidates = Vec::new();
    for file in app.spool.errors()? {
        let Some(reason) = unless_gone(app.spool.reason(&file.name))? else { continue };
        let faults: Vec<_> = reason.split("\n\n").filter_map(Fault::from_reason).collect();
        if faults.iter().any(was_narrow) {
            candidates.push((file, faults.len() as u64));
        }
    }
    let mut loader = Loader::start(app, Purpose::DryRun, None).await?;
    let mut retried = Vec::new();
    for (file, faults) in candidates {
        if bad_records(&mut loader, &file).await?.is_some_and(|bad| bad < faults)
            && unless_gone(app.spool.retry(&file.name))?.is_some()
        {
            retried.push(file.name);
        }
    }
    Ok(retried)
}

/// Counts the file's faults by loading it and rolling back, since only the server knows some
/// refusals. `None` if the whole file would be refused.
async fn bad_records(loader: &mut Loader, file: &ErrorFile) -> Result<Option<u64>, LoadError> {
    let retry = InboxFile { name: file.name.clone(), arrived: file.rejected_at };
    let job = Job::Streamed(Source::file(1, &file.path, retry.arrival()));
    loop {
        let tried = async {
            let mut transaction = loader.begin_job(&job, loader.lock_wait()).await?;
            let written = transaction.write_job(&job).await;
            transaction.roll_back(written).await
        }
        .await;
        loader.connection.yield_to_writers().await;
        let failure = match tried {
            Ok(it) => return Ok(Some(it.skipped.faults().flat_map(Fault::all).count() as u64)),
            Err(failure) => failure,
        };
        match loader.wait_out(failure, false, &CancellationToken::new()).await {
            Ok(_) => {}
            Err(error) if error.fault().is_some() || error.is_missing_file() => return Ok(None),
            Err(error) => return Err(error),
        }
    }
}

/// Someone else may retry or discard a file meanwhile.
fn unless_gone<T>(outcome: Result<T, SpoolError>) -> Result<Option<T>, SpoolError> {
    match outcome {
        Err(SpoolError::NoSuchFile { .. }) => Ok(None),
        other => other.map(Some),
    }
}
