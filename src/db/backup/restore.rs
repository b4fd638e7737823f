//! Writes rows from the backup, or from history, back into the feed tables.
//!
//! - The feed is paused from the first write to the last, even across a kill: a push for a row
//!   that is not back yet would be taken as new, and overwrite the better row in the backup.
//! - Our triggers are silenced for these writes alone, so backup and history stay as they are.
//! - Only what differs is written, so running it again carries on.

use super::compare::ids;
use super::mirror::{HISTORY_COLUMNS, find};
use super::triggers::Installed;
use super::types::SqlType;
use super::{Differences, Mirror, Span, Survey, copy};
use crate::catalog::{COMMON_COLUMNS, Table};
use crate::db::dialect::{list, name, sql_mode};
use crate::db::{Connection, DbError, Engine, WriteRules, ddl, migrations, turn};

/// Pauses the feed, remembering whether it was running.
pub async fn begin(connection: &mut Connection) -> Result<(), DbError> {
    let was_running = u8::from(!turn::wait_for(connection).await?.paused);
    let sql = format!(
        "{} INTO feedkeeper_backup (id, schema_name, history) VALUES (1, '', ''); \
         UPDATE feedkeeper_backup SET restoring = 1, \
         resume_after_restore = (resume_after_restore OR {was_running}); \
         UPDATE feedkeeper_turn SET paused = 1;",
        connection.engine().insert_ignore()
    );
    connection.commit_after(&sql).await
}

/// Whether a restore is running or was interrupted. `resume` abandons an interrupted one.
pub async fn is_under_way(connection: &mut Connection) -> Result<bool, DbError> {
    let sql = "SELECT restoring AND paused FROM feedkeeper_backup, feedkeeper_turn";
    Ok(connection.query_row(sql).await?.integer(0) != 0)
}

/// Ends a restore, if one was begun, and says whether the feed is still paused.
pub async fn end(connection: &mut Connection) -> Result<bool, DbError> {
    turn::wait_for(connection).await?;
    let sql = "UPDATE feedkeeper_turn SET paused = 0 \
               WHERE EXISTS (SELECT 1 FROM feedkeeper_backup WHERE resume_after_restore = 1); \
               UPDATE feedkeeper_backup SET restoring = 0, resume_after_restore = 0;";
    connection.commit_after(sql).await?;
    Ok(turn::peek(connection).await?.paused)
}

/// The tables that only the backup still has.
pub fn lost_tables(survey: &Survey) -> Vec<String> {
    let lost = survey.backup.iter().filter(|(table, backup)| {
        let has = |column: &&str| find(&backup.columns, column).is_some();
        !survey.feed.contains_key(*table)
            && COMMON_COLUMNS.iter().all(has)
            && !HISTORY_COLUMNS.iter().all(has)
    });
    lost.map(|(table, _)| table.clone()).collect()
}

/// Creates an accepted table again, with the common columns.
pub async fn recreate(connection: &mut Connection, table: &str) -> Result<(), DbError> {
    let (insert, text) = (connection.engine().insert_ignore(), connection.text(table));
    let sql = format!("{insert} INTO feedkeeper_accepted_tables (table_name) VALUES ({text})");
    connection.transact(&sql).await?;
    for statement in ddl::create_table(connection.engine(), &Table::new(table, [])) {
        migrations::execute_once(connection, &statement).await?;
    }
    Ok(())
}

/// Gives the feed table the columns that only its backup still has.
pub async fn add_lost_columns(connection: &mut Connection, mirror: &Mirror) -> Result<(), DbError> {
    for column in mirror.columns_only_in_backup() {
        let (feed, sql_type) = (mirror.feed_name(), SqlType::of(column).as_sql());
        let sql = format!("ALTER TABLE {feed} ADD COLUMN {} {sql_type} NULL", name(&column.name));
        migrations::execute_once(connection, &sql).await?;
    }
    Ok(())
}

/// Leaves out the columns that the backup lacks, which so keep their value or get their default.
pub fn as_backed_up(mirror: &Mirror) -> Mirror {
    let mut narrowed = mirror.clone();
    narrowed.columns.retain(|column| find(mirror.backup_columns(), &column.name).is_some());
    narrowed
}

/// Makes the feed table hold the backup's rows within `span`, and says how they differed.
pub async fn from_backup(
    connection: &mut Connection,
    mirror: &Mirror,
    span: Span,
    rules: &WriteRules,
) -> Result<Differences, DbError> {
    turn::take(connection).await?;
    let restored = async {
        let (feed, backup) = (mirror.feed_name(), mirror.backup_name());
        copy::lock(connection, &feed, span).await?;
        let found = mirror.compare(connection, span).await?;
        let mut writes = Vec::new();
        if !found.changed.is_empty() {
            writes.push(overwrite(mirror, &list(&found.changed)));
        }
        if !found.only_in_backup.is_empty() {
            let (columns, lost) = (mirror.column_list(""), list(&found.only_in_backup));
            writes.push(format!(
                "INSERT INTO {feed} ({columns}) SELECT {columns} FROM {backup} WHERE id IN ({lost})"
            ));
        }
        if !writes.is_empty() && write_unseen(connection, mirror, &writes.join(";")).await? {
            let cut = mirror.compare(connection, span).await?.changed;
            refuse_if_cut(&cut)?;
        }
        let written = [&found.changed[..], &found.only_in_backup].concat();
        rules.note_changed(connection, &mirror.table, &written).await?.commit(connection).await?;
        Ok(found)
    };
    let restored = restored.await;
    connection.or_roll_back(restored).await
}

/// The span of history's ids that follows `after`.
pub async fn history_span(
    connection: &mut Connection,
    mirror: &Mirror,
    after: Option<i64>,
) -> Result<Span, DbError> {
    Span::over(connection, &[mirror.history_name()], "id", after).await
}

/// Brings back the rows within `span` that were deleted at or after `since` (UTC) and are still
/// gone, and counts them. They did come back, so this the backup and history are told.
pub async fn from_history(
    connection: &mut Connection,
    mirror: &Mirror,
    (span, since): (Span, &str),
    rules: &WriteRules,
) -> Result<u64, DbError> {
    turn::take(connection).await?;
    let restored = async {
        let (feed, history) = (mirror.feed_name(), mirror.history_name());
        let sql = format!(
            "SELECT h.history_id, h.id FROM \
             (SELECT MAX(history_id) AS latest FROM {history} WHERE {} GROUP BY id) versions \
             JOIN {history} h ON h.history_id = versions.latest LEFT JOIN {feed} f ON f.id = h.id \
             WHERE h.history_op = 'delete' AND h.history_at >= {} AND f.id IS NULL",
            span.covers("id"),
            connection.text(since)
        );
        let deleted = connection.query(&sql).await?;
        let returning: Vec<_> = deleted.iter().map(|row| row.integer(1)).collect();
        if !deleted.is_empty() {
            let (columns, versions) =
                (mirror.column_list(""), list(deleted.iter().map(|row| row.integer(0))));
            let insert = format!(
                "INSERT INTO {feed} ({columns}) \
                 SELECT {columns} FROM {history} WHERE history_id IN ({versions})"
            );
            if write_unseen(connection, mirror, &insert).await? {
                let same = mirror.same("f", "h", mirror.history_columns());
                let sql = format!(
                    "SELECT f.id FROM {history} h JOIN {feed} f ON f.id = h.id \
                     WHERE h.history_id IN ({versions}) AND NOT {same}"
                );
                refuse_if_cut(&ids(connection, &sql).await?)?;
            }
            let back = format!("id IN ({})", list(&returning));
            let ((append, values), copy) =
                (mirror.append("'insert'", "f"), mirror.copy_rows(&back));
            let sql = format!("{copy}; {append} SELECT {values} FROM {feed} f WHERE {back}");
            connection.execute(&sql).await?;
        }
        rules.note_changed(connection, &mirror.table, &returning).await?.commit(connection).await?;
        Ok(returning.len() as u64)
    };
    let restored = restored.await;
    connection.or_roll_back(restored).await
}

/// By `id` alone, where an upsert would also match another unique key.
fn overwrite(mirror: &Mirror, ids: &str) -> String {
    let (feed, backup) = (mirror.feed_name(), mirror.backup_name());
    let target = mirror.engine.either("f.", "");
    let set = list(mirror.names_but_id().map(name).map(|it| format!("{target}{it} = b.{it}")));
    mirror.engine.either(
        format!("UPDATE {feed} f JOIN {backup} b ON b.id = f.id SET {set} WHERE f.id IN ({ids})"),
        format!(
            "UPDATE {feed} AS f SET {set} FROM {backup} b WHERE b.id = f.id AND f.id IN ({ids})"
        ),
    )
}

/// Runs `sql` without our triggers, and says whether the server was allowed to cut values.
async fn write_unseen(
    connection: &mut Connection,
    mirror: &Mirror,
    sql: &str,
) -> Result<bool, DbError> {
    if mirror.engine == Engine::Sqlite {
        // No other connection ever sees the table without them.
        let table = connection.text(&mirror.table.name);
        let standing = format!(
            "SELECT name, sql FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = {table}"
        );
        let (mut drops, mut creates) = (String::new(), String::new());
        for row in connection.query(&standing).await? {
            if let Some(ours) = Installed::among(&[row.text(0).to_owned()]).next() {
                drops += &format!("{};", ours.removal());
                creates += &format!(";{}", row.text(1));
            }
        }
        return connection.execute(&format!("{drops}{sql}{creates}")).await.map(|_| false);
    }
    // The kit leaves empty values in ENUM columns, and only a lax session can write those.
    let is_lax = mirror.columns.iter().any(|column| column.base_type() == "enum");
    let muting = format!("{}, {}", mirror.mute(true), sql_mode(!is_lax));
    let heeding = format!("{}, {}", mirror.mute(false), sql_mode(true));
    let written = async {
        connection.execute(&muting).await?;
        connection.execute(sql).await?;
        connection.execute(&heeding).await
    };
    if let Err(error) = written.await {
        // An aborted transaction takes no statement, and its rollback leaves the settings as they are.
        connection.roll_back().await;
        let _ = connection.execute(&heeding).await;
        return Err(error);
    }
    Ok(is_lax)
}

fn refuse_if_cut(changed: &[i64]) -> Result<(), DbError> {
    changed.first().map_or(Ok(()), |id| {
        Err(DbError::Refused(format!("the row with id {id} would not be stored as it was")))
    })
}
