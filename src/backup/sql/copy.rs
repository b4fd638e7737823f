//! Brings rows that no trigger has seen into the backup and into history.
//!
//! Each range is copied in one transaction. It holds the writer lock, so it alternates with live
//! batches. It also locks its feed rows, so a manual change comes entirely before or after it. Only
//! rows that differ are written, so copying a range twice is harmless.

use super::compare::{RANGE_ROWS, ids};
use super::state::{Phase, StoredState, if_unchanged, is_restore_in_progress};
use super::{BackedUpTable, BackupLayout, Differences, IdRange, Key, Source};
use crate::db::dialect::list;
use crate::db::{Connection, DbError, live_schema};

/// Marks tables whose triggers are built as ready for copying, and copies the small ones at once.
pub(super) async fn begin(
    connection: &mut Connection,
    built: &[&BackedUpTable],
) -> Result<(), DbError> {
    let (mut updates, mut small) = (Vec::new(), Vec::new());
    for &backed_up in built {
        let feed = backed_up.feed_name();
        let sql =
            format!("SELECT COUNT(*) FROM (SELECT 1 FROM {feed} LIMIT {RANGE_ROWS}) some_rows");
        let rows: u64 = connection.one(&sql).await?;
        let phase = if rows == 0 { Phase::Ready } else { Phase::Copying };
        updates.push(format!(
            "UPDATE feedkeeper_backup_tables SET phase = {} {}",
            phase.as_sql(),
            if_unchanged(backed_up.engine, &backed_up.table.name, &backed_up.state)
        ));
        small.extend((1..RANGE_ROWS).contains(&rows).then_some(&backed_up.table.name));
    }
    connection.transact(&updates.join(";")).await?;
    if small.is_empty() {
        return Ok(());
    }
    let stored = StoredState::read(connection).await?;
    let settings = stored.settings.clone().unwrap_or_default();
    let layout = BackupLayout::read_with(connection, &stored, settings, true).await?;
    for backed_up in
        layout.backed_up_tables.into_iter().filter(|it| small.contains(&&it.table.name))
    {
        match copy_next(connection, &backed_up).await {
            // The daemon's copier will do it later.
            Err(DbError::Conflict(_)) => break,
            outcome => outcome?,
        };
    }
    Ok(())
}

/// Whether any table has rows left to copy. Cheap enough to ask every second.
pub async fn is_copy_due(connection: &mut Connection) -> Result<bool, DbError> {
    if !live_schema::table_exists(connection, "feedkeeper_backup_tables").await? {
        return Ok(false);
    }
    let sql =
        "SELECT COUNT(*) FROM feedkeeper_backup_tables WHERE phase = 'copying' AND design <> ''";
    let is_due = connection.one::<bool>(sql).await?;
    Ok(is_due && !is_restore_in_progress(connection).await?)
}

/// The progress of one table's copy.
pub struct Copied {
    pub rows: u64,
    pub is_complete: bool,
}

/// Copies the next range and commits the progress with it. Returns `None` if nothing is left, or if
/// the table's state has changed since this process read it.
pub async fn copy_next(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
) -> Result<Option<Copied>, DbError> {
    if !backed_up.is_copying() {
        return Ok(None);
    }
    let copy = async |connection: &mut Connection| {
        let (table, state) = (&backed_up.table.name, &backed_up.state);
        let unchanged = if_unchanged(backed_up.engine, table, state);
        let sql = format!(
            "SELECT copied_to, rows_copied FROM feedkeeper_backup_tables {unchanged} AND design <> ''"
        );
        // During a restore the backup is right and the feed table is wrong.
        let must_wait = is_restore_in_progress(connection).await?;
        let position = connection.first::<(Option<i64>, u64)>(&sql).await?;
        let Some((copied_to, copied)) = position.filter(|_| !must_wait) else {
            return Ok(None);
        };
        let tables = [backed_up.feed_name(), backed_up.backup_name()];
        let range = IdRange::over(connection, &tables, Key::Id, copied_to).await?;
        let rows = copied + sync_range(connection, backed_up, range, false).await?.rows;
        let phase = if range.last.is_some() { Phase::Copying } else { Phase::Ready };
        let progress = format!(
            "UPDATE feedkeeper_backup_tables SET copied_to = {}, rows_copied = {rows}, phase = {} \
             {unchanged};",
            range.last.map_or("NULL".to_owned(), |last| last.to_string()),
            phase.as_sql()
        );
        connection.execute(&progress).await?;
        Ok(Some(Copied { rows, is_complete: phase == Phase::Ready }))
    };
    connection.with_writer_lock(copy).await
}

/// Makes the backup equal to the feed table within `range`, and returns what it changed.
pub async fn repair_range(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    range: IdRange,
    may_delete: bool,
) -> Result<Differences, DbError> {
    connection.with_writer_lock(async |it| sync_range(it, backed_up, range, may_delete).await).await
}

async fn sync_range(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    range: IdRange,
    may_delete: bool,
) -> Result<Differences, DbError> {
    let (feed, backup) = (backed_up.feed_name(), backed_up.backup_name());
    lock(connection, &feed, range).await?;
    if may_delete {
        // An insert of one of these ids now waits in its trigger.
        lock(connection, &backup, range).await?;
    }
    let mut found = backed_up.compare(connection, range).await?;
    let stale = [&found.only_in_feed[..], &found.changed].concat();
    if !stale.is_empty() {
        connection.execute(&backed_up.copy_rows(&format!("id IN ({})", list(stale)))).await?;
    }
    if backed_up.keeps_history {
        sync_history(connection, backed_up, range).await?;
    }
    if !may_delete {
        found.only_in_backup.clear();
    } else if !found.only_in_backup.is_empty() {
        let gone = list(&found.only_in_backup);
        if backed_up.keeps_history {
            let ((insert, values), latest) = (
                backed_up.append("'delete'", Source::Unmarked.as_sql(), "b"),
                backed_up.join_latest("b"),
            );
            let sql = format!(
                "{insert} SELECT {values} FROM {backup} b {latest} \
                 WHERE b.id IN ({gone}) AND COALESCE(h.history_op, '') <> 'delete'"
            );
            connection.execute(&sql).await?;
        }
        connection.execute(&format!("DELETE FROM {backup} WHERE id IN ({gone})")).await?;
    }
    Ok(found)
}

pub(super) async fn lock(
    connection: &mut Connection,
    table: &str,
    range: IdRange,
) -> Result<(), DbError> {
    let (covered, lock) = (range.condition(), connection.engine().for_update());
    connection.execute(&format!("SELECT id FROM {table} WHERE {covered}{lock}")).await.map(drop)
}

/// Appends to history each row that differs from its last recorded version.
async fn sync_history(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    range: IdRange,
) -> Result<(), DbError> {
    let rows = format!("{} f {}", backed_up.feed_name(), backed_up.join_latest("f"));
    let is_new = "COALESCE(h.history_op, 'delete') = 'delete'";
    let (covered, same) =
        (range.condition_on("f"), backed_up.rows_equal("f", "h", backed_up.history_columns()));
    let sql = format!("SELECT f.id FROM {rows} WHERE {covered} AND ({is_new} OR NOT {same})");
    let behind = ids(connection, &sql).await?;
    if behind.is_empty() {
        return Ok(());
    }
    let op = format!("CASE WHEN {is_new} THEN 'insert' ELSE 'update' END");
    let ((insert, values), behind) =
        (backed_up.append(&op, Source::Unmarked.as_sql(), "f"), list(behind));
    let sql =
        format!("{insert} SELECT {values} FROM {rows} WHERE f.id IN ({behind}) ORDER BY f.id");
    connection.execute(&sql).await.map(drop)
}
