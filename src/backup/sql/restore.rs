//! Writes rows from the backup back into the feed tables.
//!
//! - The feed is paused from the first write to the last, even across a kill, so that statistics
//!   never see a half-restored table.
//! - Our triggers ignore these writes, so the backup and history do not change.
//! - Only rows that differ are written, so a rerun continues where the last run stopped.

use super::compare::ids;
use super::definitions::Definition;
use super::mute::{ensure_not_truncated, write_without_triggers};
use super::table::{HISTORY_COLUMNS, find};
use super::types::SqlType;
use super::{BackedUpTable, BackupLayout, Differences, IdRange, copy, redefine};
use crate::catalog::{COMMON_COLUMNS, Catalog, Table};
use crate::db::dialect::{list, name};
use crate::db::losses::{Loss, Lost};
use crate::db::{Connection, DbError, ddl, live_schema, migrations, writer_lock};
use crate::store::{IDS_PER_SELECT, WriteRules};

/// Pauses the feed, remembering whether it was running.
pub async fn begin(connection: &mut Connection) -> Result<(), DbError> {
    let was_running = u8::from(!writer_lock::take(connection).await?.paused);
    let sql = format!(
        "{} INTO feedkeeper_backup (id, schema_name, history) VALUES (1, '', ''); \
         UPDATE feedkeeper_backup SET restoring = 1, \
         resume_after_restore = (resume_after_restore OR {was_running}); \
         UPDATE feedkeeper_turn SET paused = 1;",
        connection.engine().insert_ignore()
    );
    connection.commit_after(&sql).await
}

/// Ends a restore, if one was begun. Returns whether the feed is still paused.
pub async fn end(connection: &mut Connection) -> Result<bool, DbError> {
    writer_lock::take(connection).await?;
    let sql = "UPDATE feedkeeper_turn SET paused = 0 \
               WHERE EXISTS (SELECT 1 FROM feedkeeper_backup WHERE resume_after_restore = 1); \
               UPDATE feedkeeper_backup SET restoring = 0, resume_after_restore = 0;";
    connection.commit_after(sql).await?;
    Ok(writer_lock::peek(connection).await?.paused)
}

/// The tables that only the backup still has.
pub fn lost_tables(layout: &BackupLayout) -> Vec<String> {
    let lost = layout.backup.iter().filter(|(table, backup)| {
        let has = |column: &&str| find(&backup.columns, column).is_some();
        !layout.feed.contains_key(*table)
            && COMMON_COLUMNS.iter().all(has)
            && !HISTORY_COLUMNS.iter().all(has)
    });
    lost.map(|(table, _)| table.clone()).collect()
}

/// Creates a missing table again: as it was saved, or else as it is declared.
pub async fn recreate(
    connection: &mut Connection,
    table: &str,
    saved: Option<&Definition>,
) -> Result<(), DbError> {
    let mut sql = Loss::new(table, Lost::Table).insert_sql(connection);
    let built_in = Catalog::built_in().named(table).cloned();
    if built_in.is_none() {
        let (insert, text) = (connection.engine().insert_ignore(), connection.text(table));
        sql += &format!("{insert} INTO feedkeeper_accepted_tables (table_name) VALUES ({text})");
    }
    connection.transaction(async |it| it.execute(&sql).await).await?;
    if let Some(saved) = saved {
        redefine::create(connection, table, saved).await?;
    }
    if !live_schema::table_exists(connection, table).await? {
        let declared = built_in.unwrap_or_else(|| Table::new(table, []));
        for statement in ddl::create_table(connection.engine(), &declared) {
            migrations::execute_once(connection, &statement).await?;
        }
    }
    Ok(())
}

/// Gives the feed table the columns that only its backup still has.
pub async fn add_lost_columns(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
) -> Result<(), DbError> {
    for column in backed_up.columns_only_in_backup() {
        let (feed, sql_type) = (backed_up.feed_name(), SqlType::of(column).as_sql());
        let sql = format!("ALTER TABLE {feed} ADD COLUMN {} {sql_type} NULL", name(&column.name));
        migrations::execute_once(connection, &sql).await?;
    }
    Ok(())
}

/// Leaves out the columns that the backup lacks. They keep their value, or get their default.
pub fn without_new_columns(backed_up: &BackedUpTable) -> BackedUpTable {
    let mut narrowed = backed_up.clone();
    narrowed.columns.retain(|column| find(backed_up.backup_columns(), &column.name).is_some());
    narrowed
}

/// Makes the feed table hold the backup's rows within `range`, and returns how they differed.
pub async fn from_backup(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    range: IdRange,
    rules: &WriteRules,
) -> Result<Differences, DbError> {
    let restore = async |connection: &mut Connection| {
        let feed = backed_up.feed_name();
        copy::lock(connection, &feed, range).await?;
        let found = backed_up.compare(connection, range).await?;
        let mut writes = Vec::new();
        if !found.changed.is_empty() {
            let chosen = format!("f.id IN ({})", list(&found.changed));
            writes.push(overwrite(backed_up, &backed_up.backup_name(), &chosen));
        }
        if !found.only_in_backup.is_empty() {
            writes.push(insert(backed_up, &found.only_in_backup));
        }
        if !writes.is_empty()
            && write_without_triggers(connection, backed_up, &writes.join(";")).await?
        {
            let cut = backed_up.compare(connection, range).await?.changed;
            ensure_not_truncated(&cut)?;
        }
        let written = [&found.changed[..], &found.only_in_backup].concat();
        rules.note_changed(connection, &backed_up.table, &written).await?.mark(connection).await?;
        Ok(found)
    };
    connection.with_writer_lock(restore).await
}

/// Restores those `missing` rows that the backup has, and returns their ids. Call it within a feed
/// transaction.
pub async fn lost_rows(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    missing: &[i64],
) -> Result<Vec<i64>, DbError> {
    let select = |ids| format!("SELECT id FROM {} WHERE id IN ({ids})", backed_up.backup_name());
    let rows = connection.query_by_ids(missing, select).await?;
    let restored = rows.into_iter().map(|row| row.decode()).collect::<Result<Vec<i64>, _>>()?;
    for lost in restored.chunks(IDS_PER_SELECT) {
        let backed_up = &without_new_columns(backed_up);
        let written = async {
            if write_without_triggers(connection, backed_up, &insert(backed_up, lost)).await? {
                let (feed, backup) = (backed_up.feed_name(), backed_up.backup_name());
                let sql = format!(
                    "SELECT f.id FROM {feed} f JOIN {backup} b ON b.id = f.id \
                     WHERE f.id IN ({}) AND NOT {}",
                    list(lost),
                    backed_up.rows_equal("f", "b", backed_up.backup_columns())
                );
                ensure_not_truncated(&ids(connection, &sql).await?)?;
            }
            Ok(())
        };
        // `Refused` would be blamed on the record that asked for the row.
        written.await.map_err(|error| match error {
            DbError::Refused(message) => DbError::Unusable(format!(
                "{} has lost rows, and does not take them back from the backup: {message}. Run \
                 `feedkeeper backup restore`, or `backup repair` if they are meant to be gone",
                backed_up.table.name
            )),
            other => other,
        })?;
    }
    Ok(restored)
}

fn insert(backed_up: &BackedUpTable, ids: &[i64]) -> String {
    let (feed, backup, columns) =
        (backed_up.feed_name(), backed_up.backup_name(), backed_up.column_list(""));
    format!(
        "INSERT INTO {feed} ({columns}) SELECT {columns} FROM {backup} WHERE id IN ({})",
        list(ids)
    )
}

/// Sets the feed rows `f` to the `chosen` rows `b` of `from`. It matches by `id` alone. An upsert
/// would also match any other unique key.
pub(super) fn overwrite(backed_up: &BackedUpTable, from: &str, chosen: &str) -> String {
    let (feed, target) = (backed_up.feed_name(), backed_up.engine.either("f.", ""));
    let set = list(
        backed_up.names_but_id().map(name).map(|column| format!("{target}{column} = b.{column}")),
    );
    backed_up.engine.either(
        format!("UPDATE {feed} f JOIN {from} b ON b.id = f.id SET {set} WHERE {chosen}"),
        format!("UPDATE {feed} AS f SET {set} FROM {from} b WHERE b.id = f.id AND {chosen}"),
    )
}
