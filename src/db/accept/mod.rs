//! The SQL of `schema accept`: new tables and columns, and the values that go into them.

mod newest;

pub use newest::{Newest, Sent};

use super::dialect::{list, name};
use super::live_schema::LiveTable;
use super::migrations::execute_once;
use super::write::read_rows;
use super::{Connection, DbError, Engine, ddl};
use crate::catalog::{Column, Table};

/// Far below the smallest packet limit that a server is run with.
const BYTES_PER_CALL: usize = 256 * 1024;

/// The table is allowed before it exists. The other way round, a kill in between would leave a
/// table that looks like the customer's.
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

pub async fn add_column(
    connection: &mut Connection,
    table: &str,
    column: &Column,
) -> Result<(), DbError> {
    let sql = ddl::add_column(connection.engine(), table, column);
    match execute_once(connection, &sql).await {
        Err(DbError::Contended(_)) if connection.is_mariadb() => {
            execute_once(connection, &ddl::waiting_briefly(connection, &sql)).await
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
    // Its last step needs the table too, and giving up there would waste the whole build.
    execute_once(connection, &ddl::waiting_briefly(connection, &sql)).await
}

/// Whether DDL failed for what it asked, such as one column too many, and not for an outage.
pub fn is_refusal(error: &DbError) -> bool {
    // SQLite's plain error; too many keys, too many columns, a bad column name, too many versions.
    matches!(error, DbError::Refused(_)) || error.has_code(&[1, 1069, 1117, 1166, 4092])
}

#[derive(Debug, Default)]
pub struct Filled {
    pub ids: Vec<i64>,
    /// The rows whose values the server would not take, with its reason.
    pub refused: Vec<(i64, String)>,
}

/// Within a transaction that holds the turn, writes `values`, which are sorted by id, into the
/// cells that are still blank. It adds no row and changes no other column.
pub async fn fill(
    connection: &mut Connection,
    (table, live): (&Table, &LiveTable),
    values: &[Sent],
) -> Result<Filled, DbError> {
    let rows: Vec<_> = values.chunk_by(|one, next| one.id == next.id).collect();
    let ids: Vec<_> = rows.iter().map(|row| row[0].id).collect();
    let stored = read_rows(connection, table, table.columns.len(), &ids).await?;
    let engine = connection.engine();
    // Assigning a column to itself is what keeps ON UPDATE CURRENT_TIMESTAMP from moving it.
    let restless = live.columns.iter().filter(|column| column.extra.contains("on update"));
    let pinned: Vec<_> = restless.map(|it| format!("{0} = {0}", name(&it.name))).collect();

    let updates = rows.iter().filter_map(|row| {
        let (id, stored) = (row[0].id, stored.get(&row[0].id)?);
        let assignments = row.iter().filter_map(|sent| {
            let (column, old) = (&table.columns[sent.column].name, stored.value(sent.column));
            (*old != sent.value && live.column(column)?.is_blank(old))
                .then(|| format!("{} = {}", name(column), engine.literal(&sent.value)))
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

/// All in one call or, after a refusal, which undoes only its own statement, one by one.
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
