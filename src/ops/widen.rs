//! Applies the ALTERs that widen a kit's tables, and retries the files that this unblocks.

use crate::app::App;
use crate::db::widen::{self, Alteration, Plan};
use crate::db::{DbError, Ties, backup, turn};
use crate::feed::Fault;
use crate::loader::{Job, LoadError, Loader};
use crate::ops::import::source;
use crate::spool::{ErrorFile, SpoolError};

/// What the advice of a refusal says when widening may help.
const HINT: &str = "`feedkeeper schema widen`";

/// Alters one table, and has the backup and the running daemons follow.
pub async fn apply(app: &App, alteration: &Alteration) -> Result<(), DbError> {
    let mut connection = app.database.connect().await?;
    widen::apply(&mut connection, alteration).await?;
    backup::follow(&mut connection, &app.config).await?;
    turn::announce_schema_change(&mut connection).await
}

/// Retries the files that were refused for a narrow column and would now load. That includes
/// columns that were widened earlier, by an interrupted run or by the printed script.
pub async fn retry_unblocked(app: &App, applied: &Plan) -> Result<Vec<String>, LoadError> {
    let was_narrow = |fault: &Fault| {
        let tables = applied.tables.iter().filter(|it| fault.table.as_ref() == Some(&it.table));
        let mut columns = tables.flat_map(|table| &table.columns);
        fault.advice.contains(HINT) || columns.any(|it| fault.column.as_ref() == Some(&it.column))
    };
    let mut suspects = Vec::new();
    for file in app.spool.errors()? {
        let Some(reason) = unless_gone(app.spool.reason(&file.name))? else { continue };
        let faults: Vec<_> = reason.split("\n\n").filter_map(Fault::from_reason).collect();
        if faults.iter().any(was_narrow) {
            suspects.push((file, faults.len() as u64));
        }
    }
    let mut loader = Loader::start(app, None).await?;
    (loader.obeys_pause, loader.counts_findings) = (false, false);
    let mut retried = Vec::new();
    for (file, faults) in suspects {
        if bad_records(&mut loader, &file).await?.is_some_and(|bad| bad < faults)
            && unless_gone(app.spool.retry(&file.name))?.is_some()
        {
            retried.push(file.name);
        }
    }
    Ok(retried)
}

/// Loads the file and rolls back, since some refusals only the server knows of. `None` if it
/// would be refused whole.
async fn bad_records(loader: &mut Loader, file: &ErrorFile) -> Result<Option<u64>, LoadError> {
    let job = Job::Alone(source(1, &file.path));
    loop {
        loader.rules.ties = Ties::lose();
        let staged = loader.stage(&job).await;
        loader.connection.roll_back().await;
        loader.let_others_in().await;
        match staged {
            Ok(staged) => return Ok(Some(staged.skipped.count())),
            Err(LoadError::CatalogChanged | LoadError::Database(DbError::Contended(_))) => {}
            Err(error) if error.fault().is_some() || !file.path.exists() => return Ok(None),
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
