//! Brings rows that no trigger has seen into the backup and into history.
//!
//! A span is copied in a transaction that holds the turn, so it alternates with live batches, and
//! that locks its feed rows, so a change made by hand comes wholly before it or wholly after.
//! Only what differs is written, which makes going over a span again harmless.

use super::compare::{SPAN_ROWS, ids};
use super::state::{Phase, Stored, if_unchanged};
use super::{Differences, Mirror, Span, Survey, restore};
use crate::db::dialect::list;
use crate::db::{Connection, DbError, live_schema, turn};

/// Marks tables whose triggers stand as ready to be copied, and copies the small ones at once.
pub(super) async fn begin(connection: &mut Connection, built: &[&Mirror]) -> Result<(), DbError> {
    let (mut marks, mut small) = (Vec::new(), Vec::new());
    for &mirror in built {
        let feed = mirror.feed_name();
        let sql =
            format!("SELECT COUNT(*) FROM (SELECT 1 FROM {feed} LIMIT {SPAN_ROWS}) some_rows");
        let rows = connection.query_row(&sql).await?.count(0);
        let phase = if rows == 0 { Phase::Ready } else { Phase::Copying };
        marks.push(format!(
            "UPDATE feedkeeper_backup_tables SET phase = {} {}",
            phase.as_sql(),
            if_unchanged(mirror.engine, &mirror.table.name, &mirror.state)
        ));
        small.extend((1..SPAN_ROWS).contains(&rows).then_some(&mirror.table.name));
    }
    connection.transact(&marks.join(";")).await?;
    if small.is_empty() {
        return Ok(());
    }
    let stored = Stored::read(connection).await?;
    let settings = stored.settings.clone().unwrap_or_default();
    let survey = Survey::take(connection, &stored, settings, true).await?;
    for mut mirror in survey.mirrors.into_iter().filter(|it| small.contains(&&it.table.name)) {
        match copy_next(connection, &mut mirror).await {
            // The daemon's own copying will get to it.
            Err(DbError::Contended(_)) => break,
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
    let is_due = connection.query_row(sql).await?.count(0) > 0;
    Ok(is_due && !restore::is_under_way(connection).await?)
}

/// Copies the next span and records the progress with it. Gives the rows copied so far, or `None`
/// if it is not for this process to go on with the table as it knows it.
pub async fn copy_next(
    connection: &mut Connection,
    mirror: &mut Mirror,
) -> Result<Option<u64>, DbError> {
    if !mirror.is_copying() {
        return Ok(None);
    }
    turn::take(connection).await?;
    let copied = async {
        let (table, state) = (&mirror.table.name, &mirror.state);
        let unchanged = if_unchanged(mirror.engine, table, state);
        let sql = format!(
            "SELECT copied_to, rows_copied FROM feedkeeper_backup_tables {unchanged} AND design <> ''"
        );
        // During a restore it is the backup that is right, and the feed table that is not.
        let must_wait = restore::is_under_way(connection).await?;
        let Some(place) = connection.query(&sql).await?.pop().filter(|_| !must_wait) else {
            connection.roll_back().await;
            return Ok(None);
        };
        let tables = [mirror.feed_name(), mirror.backup_name()];
        let span = Span::over(connection, &tables, "id", place.value(0).as_integer()).await?;
        let rows = place.count(1) + level(connection, mirror, span, false).await?.rows;
        let phase = if span.last.is_some() { Phase::Copying } else { Phase::Ready };
        let progress = format!(
            "UPDATE feedkeeper_backup_tables SET copied_to = {}, rows_copied = {rows}, phase = {} \
             {unchanged};",
            span.last.map_or("NULL".to_owned(), |last| last.to_string()),
            phase.as_sql()
        );
        connection.commit_after(&progress).await?;
        mirror.state.phase = phase;
        Ok(Some(rows))
    };
    let copied = copied.await;
    connection.or_roll_back(copied).await
}

/// Makes the backup equal to the feed table within `span`, and says what it changed.
pub async fn mend(
    connection: &mut Connection,
    mirror: &Mirror,
    span: Span,
    may_delete: bool,
) -> Result<Differences, DbError> {
    turn::take(connection).await?;
    let mended = level(connection, mirror, span, may_delete).await;
    let mended = connection.or_roll_back(mended).await?;
    connection.commit().await?;
    Ok(mended)
}

async fn level(
    connection: &mut Connection,
    mirror: &Mirror,
    span: Span,
    may_delete: bool,
) -> Result<Differences, DbError> {
    let (feed, backup) = (mirror.feed_name(), mirror.backup_name());
    lock(connection, &feed, span).await?;
    if may_delete {
        // Whoever inserts one of these ids now waits in its trigger.
        lock(connection, &backup, span).await?;
    }
    let mut found = mirror.compare(connection, span).await?;
    let stale = [&found.only_in_feed[..], &found.changed].concat();
    if !stale.is_empty() {
        connection.execute(&mirror.copy_rows(&format!("id IN ({})", list(stale)))).await?;
    }
    if mirror.keeps_history {
        catch_history_up(connection, mirror, span).await?;
    }
    if !may_delete {
        found.only_in_backup.clear();
    } else if !found.only_in_backup.is_empty() {
        let gone = list(&found.only_in_backup);
        if mirror.keeps_history {
            let ((insert, values), latest) =
                (mirror.append("'delete'", "b"), mirror.join_latest("b"));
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
    span: Span,
) -> Result<(), DbError> {
    let (covered, lock) = (span.covers("id"), connection.engine().for_update());
    connection.execute(&format!("SELECT id FROM {table} WHERE {covered}{lock}")).await.map(drop)
}

/// Appends each row that is not what history last heard of it.
async fn catch_history_up(
    connection: &mut Connection,
    mirror: &Mirror,
    span: Span,
) -> Result<(), DbError> {
    let rows = format!("{} f {}", mirror.feed_name(), mirror.join_latest("f"));
    let is_new = "COALESCE(h.history_op, 'delete') = 'delete'";
    let (covered, same) = (span.covers("f.id"), mirror.same("f", "h", mirror.history_columns()));
    let sql = format!("SELECT f.id FROM {rows} WHERE {covered} AND ({is_new} OR NOT {same})");
    let behind = ids(connection, &sql).await?;
    if behind.is_empty() {
        return Ok(());
    }
    let op = format!("CASE WHEN {is_new} THEN 'insert' ELSE 'update' END");
    let ((insert, values), behind) = (mirror.append(&op, "f"), list(behind));
    let sql =
        format!("{insert} SELECT {values} FROM {rows} WHERE f.id IN ({behind}) ORDER BY f.id");
    connection.execute(&sql).await.map(drop)
}
