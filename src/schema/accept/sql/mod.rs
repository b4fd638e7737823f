//! The SQL of `schema accept`: new tables and columns, and the values that go into them.

mod newest;

use crate::catalog::{Column, Table};
use crate::db::dialect::{list, name};
use crate::db::live_schema::LiveTable;
use crate::db::migrations::execute_once;
use crate::db::{Code, Connection, DbError, Engine, ddl};
use crate::store::read_rows;

pub use newest::{Cell, NewestValues};

/// Far below the smallest packet limit that a server is run with.
const BYTES_PER_CALL: usize = 256 * 1024;

/// Records the table as accepted before creating it. In the other order, a kill in between would
/// leave a table that looks like the customer's.
pub async fn create_table(connection: &mut Connection, table: &Table) -> Result<(), DbError> {
    let (engine, listed) = (connection.engine(), connection.text(&table.name));
    let allow = format!(
        "{} INTO feedkeeper_accepted_tables (table_name) VALUES ({listed})",
        engine.insert_ignore()
    );
    let create = ddl::create_table(engine, table).join(";");
    if engine == Engine::Sqlite {
        return connection.transact(&format!("{allow};{create}")).await.map(drop);
    }
    connection.transact(&allow).await?;
    let created = connection.execute_ddl(&create).await;
    if created.is_err() {
        let undo = format!("DELETE FROM feedkeeper_accepted_tables WHERE table_name = {listed}");
        connection.transact(&undo).await?;
    }
    created
}

/// Records that the columns are the feed's, and not the customer's own.
pub async fn record_columns(
    connection: &mut Connection,
    table: &str,
    columns: impl Iterator<Item = &str>,
) -> Result<(), DbError> {
    let engine = connection.engine();
    let rows = list(columns.map(|it| format!("({},{})", engine.text(table), engine.text(it))));
    if rows.is_empty() {
        return Ok(());
    }
    let into = "feedkeeper_accepted_columns (table_name, column_name)";
    connection
        .transact(&format!("{} INTO {into} VALUES {rows}", engine.insert_ignore()))
        .await
        .map(drop)
}

pub async fn add_column(
    connection: &mut Connection,
    table: &str,
    column: &Column,
) -> Result<(), DbError> {
    let sql = ddl::add_column(connection.engine(), table, column);
    match execute_once(connection, &sql).await {
        Err(DbError::Conflict(_)) if connection.is_mariadb() => {
            execute_once(connection, &ddl::with_short_lock_wait(connection, &sql)).await
        }
        outcome => outcome,
    }
}

pub async fn add_index(
    connection: &mut Connection,
    table: &str,
    column: &str,
) -> Result<(), DbError> {
    let sql = ddl::add_index(connection.engine(), table, &[column.to_owned()]);
    // The last step of the build locks the table too, and failing there would waste the whole
    // build.
    execute_once(connection, &ddl::with_short_lock_wait(connection, &sql)).await
}

/// Whether DDL failed because of what it asked for, such as one column too many, and not an outage.
pub fn is_refusal(error: &DbError) -> bool {
    use Code::*;
    matches!(error, DbError::Refused(_))
        || error.has_code(&[
            SqliteError,
            TooManyKeys,
            TooManyColumns,
            BadColumnName,
            TooManyRowVersions,
        ])
}

#[derive(Debug, Default)]
pub struct Filled {
    pub ids: Vec<i64>,
    /// The rows whose values the server would not take, with its reason.
    pub refused: Vec<(i64, String)>,
}

/// Writes `values`, which are sorted by id, into the cells that are still blank. It adds no row and
/// changes no other column. Call it under the writer lock.
pub async fn fill(
    connection: &mut Connection,
    (table, live): (&Table, &LiveTable),
    values: &[Cell],
) -> Result<Filled, DbError> {
    let rows: Vec<_> = values.chunk_by(|one, next| one.id == next.id).collect();
    let ids: Vec<_> = rows.iter().map(|row| row[0].id).collect();
    let stored = read_rows(connection, table, table.columns.len(), &ids, false).await?;
    let engine = connection.engine();
    // Assigning a column to itself keeps ON UPDATE CURRENT_TIMESTAMP from changing it.
    let auto_updated = live.columns.iter().filter(|column| column.extra.contains("on update"));
    let pinned: Vec<_> = auto_updated.map(|it| format!("{0} = {0}", name(&it.name))).collect();

    let updates = rows.iter().filter_map(|row| {
        let (id, stored) = (row[0].id, stored.get(&row[0].id)?);
        let assignments = row.iter().filter_map(|cell| {
            let (column, old) = (&table.columns[cell.column].name, stored.value(cell.column));
            (*old != cell.value && live.column(column)?.is_blank(old))
                .then(|| format!("{} = {}", name(column), engine.literal(&cell.value)))
        });
        let assignments: Vec<_> = assignments.collect();
        let set = list(pinned.iter().chain(&assignments));
        let sql = format!("UPDATE {} SET {set} WHERE id = {id};", name(&table.name));
        (!assignments.is_empty()).then_some((id, sql))
    });
    let mut filled = Filled::default();
    let (mut call, mut size) = (Vec::new(), 0);
    for update in updates {
        if size + update.1.len() > BYTES_PER_CALL {
            run(connection, &std::mem::take(&mut call), &mut filled).await?;
            size = 0;
        }
        size += update.1.len();
        call.push(update);
    }
    run(connection, &call, &mut filled).await?;
    Ok(filled)
}

/// Sends the updates in one call. After a refusal, which undoes only its own statement, it sends
/// them one by one.
async fn run(
    connection: &mut Connection,
    updates: &[(i64, String)],
    filled: &mut Filled,
) -> Result<(), DbError> {
    let mut parts = vec![updates];
    while let Some(part) = parts.pop().filter(|part| !part.is_empty()) {
        let sql: String = part.iter().map(|(_, sql)| sql.as_str()).collect();
        let outcome = if sql.len() + 16 > connection.max_statement() {
            Err(DbError::Refused("the value is larger than max_allowed_packet".into()))
        } else {
            connection.execute(&sql).await
        };
        match (outcome, part) {
            (Ok(_), _) => filled.ids.extend(part.iter().map(|(id, _)| id)),
            (Err(DbError::Refused(why)), [(id, _)]) => filled.refused.push((*id, why)),
            (Err(DbError::Refused(_)), _) => parts.extend(part.chunks(1).rev()),
            (Err(error), _) => return Err(error),
        }
    }
    Ok(())
}
