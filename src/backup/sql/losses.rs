//! Finds out that a feed table or its history has lost rows, with a few index lookups a table.
//!
//! - The backup equals the feed table, so both begin at the same id. After a DROP or a TRUNCATE
//!   they do not, until the feed sends that row again. So a writer also looks before it inserts.
//! - Every feed row has a version in history, and pruning never removes the last one.
//! - Rows that went from the middle of a table without a trigger are left to `backup verify`.

use jiff::Timestamp;

use super::state::{Phase, StoredState, if_unchanged};
use super::table::in_backup;
use super::triggers::Event;
use super::{BackedUpTable, BackupLayout, definitions, problems, restore};
use crate::catalog::Value;
use crate::db::dialect::name;
use crate::db::losses::{self, Loss, Lost};
use crate::db::{Code, Connection, DbError, Engine, live_schema, migrations};
use crate::store::shorten_lock_waits;

/// From each end of a table. The feed is unlikely to write them all between two looks.
const ROWS_SAMPLED: u32 = 50;
/// A schema or table was dropped or rebuilt under the query.
const JUST_CHANGED: [Code; 4] =
    [Code::SqliteError, Code::NoSuchDatabase, Code::NoSuchTable, Code::TableRebuilt];

/// The feed tables that were dropped or emptied, and not yet restored or repaired. Empty while the
/// backup is off.
///
/// It looks at the tables themselves, so it is right before any alert is raised. It writes nothing,
/// takes a few round trips, and waits for a locked table as long as the session allows.
pub async fn lost_tables(connection: &mut Connection) -> Result<Vec<String>, DbError> {
    let stored = StoredState::read(connection).await?;
    let Some(settings) = stored.settings.filter(|it| it.is_on) else { return Ok(Vec::new()) };
    let (engine, feed) = (connection.engine(), live_schema::table_names(connection).await?);
    let sql = engine.either(
        format!(
            "SELECT table_name FROM information_schema.tables WHERE table_schema = {}",
            engine.text(&settings.schema)
        ),
        "SELECT SUBSTR(name, 8) FROM sqlite_schema WHERE name GLOB 'backup_*'".to_owned(),
    );
    let backup = connection.all::<String>(&sql).await?;
    let (mut lost, mut queries) = (Vec::new(), Vec::new());
    for (table, state) in &stored.tables {
        match (backup.contains(table), feed.contains(table)) {
            (true, false) if losses::is_dropped(connection, table).await? => {
                lost.push(table.clone())
            }
            (true, true) if !state.fingerprint.is_empty() => {
                queries.push(first_ids(engine, &settings.schema, table));
            }
            _ => {}
        }
    }
    if !queries.is_empty() {
        for ids in connection.all::<FirstIds>(&queries.join(";")).await? {
            if lacks_first_row(connection, &ids).await? {
                lost.push(ids.0);
            }
        }
    }
    // Last, because a loss is recorded before its traces go.
    let recorded = losses::active(connection).await?.into_iter();
    lost.extend(recorded.filter(|it| it.kind != Lost::History).map(|it| it.table));
    lost.sort();
    lost.dedup();
    Ok(lost)
}

/// A table, its lowest id, and that of its backup.
type FirstIds = (String, Value, Value);

fn first_ids(engine: Engine, schema: &str, table: &str) -> String {
    format!(
        "SELECT {}, (SELECT MIN(id) FROM {}), (SELECT MIN(id) FROM {})",
        engine.text(table),
        name(table),
        in_backup(engine, schema, table)
    )
}

async fn lacks_first_row(
    connection: &mut Connection,
    (table, feed, backup): &FirstIds,
) -> Result<bool, DbError> {
    match [feed, backup].map(Value::as_integer) {
        [None, Some(_)] => Ok(true),
        [Some(feed), Some(backup)] if feed > backup => Ok(!has_cascade(connection, table).await?),
        _ => Ok(false),
    }
}

/// A cascade fires no trigger on MySQL, so such a table loses rows in its ordinary use.
async fn has_cascade(connection: &mut Connection, table: &str) -> Result<bool, DbError> {
    let sql = format!(
        "SELECT 1 FROM information_schema.referential_constraints \
         WHERE constraint_schema = DATABASE() AND table_name = {} AND delete_rule = 'CASCADE'",
        connection.text(table)
    );
    Ok(connection.engine() == Engine::MySql && !connection.query(&sql).await?.is_empty())
}

/// Records a loss if the feed table is empty and its backup is not. Call it within a feed
/// transaction, before a row is inserted.
pub(super) async fn record_if_emptied(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
) -> Result<(), DbError> {
    let sql = format!(
        "SELECT (SELECT MAX(id) FROM {}) IS NULL AND (SELECT MAX(id) FROM {}) IS NOT NULL",
        backed_up.feed_name(),
        backed_up.backup_name()
    );
    if connection.one(&sql).await? {
        let insert = Loss::new(&backed_up.table.name, Lost::Rows).insert_sql(connection);
        connection.execute(&insert).await?;
    }
    Ok(())
}

/// The recorded losses, which there are none of before the tables are upgraded.
pub async fn recorded(connection: &mut Connection) -> Result<Vec<Loss>, DbError> {
    match migrations::pending(connection).await? {
        0 => losses::all(connection).await,
        _ => Ok(Vec::new()),
    }
}

/// The losses that show now, apart from the `known` ones. A table that is locked is passed over.
pub async fn find(
    connection: &mut Connection,
    layout: &BackupLayout,
    known: &[Loss],
) -> Result<Vec<Loss>, DbError> {
    let missing = restore::lost_tables(layout).into_iter();
    let missing = missing.filter(|table| layout.recorded_tables.contains(table));
    let mut found: Vec<_> = missing.map(|table| Loss::new(&table, Lost::Table)).collect();
    shorten_lock_waits(connection, true).await?;
    let mut outcome = Ok(());
    for backed_up in &layout.backed_up_tables {
        match find_in(connection, layout, backed_up).await {
            Ok(losses) => found.extend(losses),
            Err(error) if error.is_conflict() || error.has_code(&JUST_CHANGED) => {}
            Err(error) => outcome = outcome.and(Err(error)),
        }
    }
    outcome.and(shorten_lock_waits(connection, false).await)?;
    found.retain(|loss| !loss.is_among(known));
    // Without its privileges an account cannot see the history, and that has its own message.
    if found.iter().any(|loss| loss.kind == Lost::History)
        && !problems::blockers(connection, layout).await?.is_empty()
    {
        found.retain(|loss| loss.kind != Lost::History);
    }
    Ok(found)
}

async fn find_in(
    connection: &mut Connection,
    layout: &BackupLayout,
    backed_up: &BackedUpTable,
) -> Result<Vec<Loss>, DbError> {
    let rows = lost_from_feed(connection, layout, backed_up).await?;
    let history = has_lost_history(connection, backed_up).await?.then_some(Lost::History);
    Ok(rows.into_iter().chain(history).map(|kind| Loss::new(&backed_up.table.name, kind)).collect())
}

async fn lost_from_feed(
    connection: &mut Connection,
    layout: &BackupLayout,
    backed_up: &BackedUpTable,
) -> Result<Option<Lost>, DbError> {
    if !backed_up.has_backup() {
        return Ok(None);
    }
    let BackedUpTable { engine, schema, table, state, .. } = backed_up;
    let ids: FirstIds = connection.one(&first_ids(*engine, schema, &table.name)).await?;
    let lacks_rows = lacks_first_row(connection, &ids).await?;
    // Without a state the whole database may be new. Tools that alter a table by swapping it also
    // leave it without our triggers, but not empty.
    let is_unknown = state.generation == 0;
    let had_triggers = state.phase != Phase::Building && !state.fingerprint.is_empty();
    let is_new = ids.1.as_integer().is_none() && backed_up.newest_trigger() == 0;
    let was_dropped = match (is_new, lacks_rows) {
        (true, true) => had_triggers || is_unknown,
        (true, false) if is_unknown => definitions::differs(connection, layout, table).await?,
        _ => false,
    };
    Ok(if was_dropped { Some(Lost::Table) } else { lacks_rows.then_some(Lost::Rows) })
}

async fn has_lost_history(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
) -> Result<bool, DbError> {
    let (state, is_recording) = (&backed_up.state, backed_up.has_trigger(Event::Insert));
    let (feed, history) = (backed_up.feed_name(), backed_up.history_name());
    let was_kept = is_recording || state.fingerprint == backed_up.fingerprint();
    if !backed_up.keeps_history || !was_kept || state.phase == Phase::Building {
        return Ok(false);
    }
    if !backed_up.has_history() {
        let has_rows =
            !connection.query(&format!("SELECT 1 FROM {feed} LIMIT 1")).await?.is_empty();
        return Ok(has_rows && !is_in_former_schema(connection, backed_up).await?);
    }
    if !is_recording || state.phase != Phase::Ready {
        return Ok(false);
    }
    let unrecorded = ["ASC", "DESC"].map(|order| {
        format!(
            "SELECT 1 FROM (SELECT id FROM {feed} ORDER BY id {order} LIMIT {ROWS_SAMPLED}) f \
             WHERE (SELECT h.id FROM {history} h WHERE h.id = f.id LIMIT 1) IS NULL"
        )
    });
    // No history begins with an update, unless it was emptied since its triggers were built.
    let built = Timestamp::from_second(state.generation).unwrap_or_default();
    let sql = format!(
        "{}; SELECT 1 FROM {history} WHERE history_id = 1 AND history_op = 'update' \
         AND history_at > '{}'",
        unrecorded.join(";"),
        built.strftime("%Y-%m-%d %H:%M:%S")
    );
    Ok(!connection.query(&sql).await?.is_empty())
}

/// Whether the backup is changing to another schema, and the old one still has the history.
async fn is_in_former_schema(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
) -> Result<bool, DbError> {
    let former = connection.first("SELECT schema_name FROM feedkeeper_backup").await?;
    let former: String = former.unwrap_or_default();
    let sql = format!(
        "SELECT 1 FROM information_schema.tables WHERE table_schema = {} AND table_name = {}",
        connection.text(&former),
        connection.text(&format!("{}_history", backed_up.table.name))
    );
    Ok(former != backed_up.schema && !connection.query(&sql).await?.is_empty())
}

/// Records the losses of tables that are about to be rebuilt or restored, which hides the traces.
pub async fn record_in(
    connection: &mut Connection,
    layout: &BackupLayout,
    backed_up_tables: &[&BackedUpTable],
) -> Result<(), DbError> {
    for backed_up in backed_up_tables {
        for loss in find_in(connection, layout, backed_up).await? {
            record(connection, layout, &loss).await?;
        }
    }
    Ok(())
}

/// For lost history, also has the table's rows copied again, so that each has a first version.
pub async fn record(
    connection: &mut Connection,
    layout: &BackupLayout,
    loss: &Loss,
) -> Result<(), DbError> {
    let mut sql = loss.insert_sql(connection);
    if let Some(backed_up) = layout.backed_up(&loss.table).filter(|_| loss.kind == Lost::History) {
        let unchanged = if_unchanged(backed_up.engine, &loss.table, &backed_up.state);
        sql += &format!(
            "UPDATE feedkeeper_backup_tables SET design = '', rows_pruned = 0 {unchanged};"
        );
    }
    connection.transaction(async |it| it.execute(&sql).await.map(drop)).await
}

/// Removes the entries, which ends their alerts.
pub async fn forget(
    connection: &mut Connection,
    layout: &BackupLayout,
    losses: &[Loss],
) -> Result<(), DbError> {
    for loss in losses {
        let mut sql = loss.delete_sql(connection);
        if !layout.feed.contains_key(&loss.table) {
            // Or it would be missed again.
            let table = connection.text(&loss.table);
            sql += &format!("DELETE FROM feedkeeper_backup_tables WHERE table_name = {table};");
        }
        connection.transaction(async |it| it.execute(&sql).await).await?;
    }
    definitions::save(connection, layout).await
}
