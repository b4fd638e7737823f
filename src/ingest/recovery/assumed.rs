//! The arrival of rows that the kit or an earlier release wrote, which nobody noted.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::local::{self, LocalCheckpoint};
use super::{RecoveryError, gap, sql};
use crate::app::App;
use crate::db::{Connection, DbError, saved_xml};
use crate::spool::InboxFile;
use crate::store::arrivals;
use crate::util::task::blocking;

/// Stores it at the upgrade or the takeover. Call it before the first write.
pub async fn fix_assumed_arrival(app: &App, connection: &mut Connection) -> Result<(), DbError> {
    if arrivals::assumed(connection).await?.is_some() {
        return Ok(());
    }
    let time = before_unloaded(app, connection).await.map_err(|error| match error {
        RecoveryError::Database(error) => error,
        RecoveryError::Spool(error) => DbError::Unusable(error.to_string()),
    })?;
    arrivals::assume(connection, time).await
}

/// The moment before the oldest file that this database has yet to get, from any node. Files that
/// are set aside or retried do not count, since later ones have been loaded.
async fn before_unloaded(
    app: &App,
    connection: &mut Connection,
) -> Result<Timestamp, RecoveryError> {
    let aside: HashSet<_> = saved_xml::names_set_aside(connection).await?.into_iter().collect();
    let spool = Arc::clone(&app.spool);
    let waiting = blocking(move || {
        spool.before_waiting(|file: &InboxFile| !file.is_retry() && !aside.contains(&file.name))
    });
    let waiting = waiting.await?;
    // The kit's waiting files get a microsecond for each id.
    let (first, last) = saved_xml::ids_of_kit(connection).await?;
    let waiting = waiting.min(arrivals::before_queued(connection).await?);
    let waiting = waiting.checked_sub(SignedDuration::from_micros(last - first + 1));

    // A dump from before the upgrade lacks what was loaded after it.
    let in_folder = LocalCheckpoint::read(&local::path(&app.config)).ok().flatten();
    let stored = sql::read(connection, &app.spool.node_id()?).await?.unwrap_or_default();
    let lost = in_folder.filter(|it| stored.batch < it.batch).map(|it| it.earliest_after(stored));
    let lost = lost.into_iter().chain(gap(app).map(|gap| gap.from));
    Ok(lost.fold(waiting.unwrap_or_default(), Ord::min))
}
