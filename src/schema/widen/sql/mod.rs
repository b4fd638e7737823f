//! The ALTERs that make a kit's tables as wide as the catalog. The customer's own columns stay.

mod column;
mod index;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::catalog::{COMMON_COLUMNS, Catalog, Column, DEL, Limit, Table};
use crate::db::dialect::name;
use crate::db::live_schema::{self, LiveTable};
use crate::db::{Connection, DbError, Engine, ddl};

pub use column::{Weakness, Widening};

/// Strict, so that no value is truncated, but it allows the invalid dates that an old table may
/// hold.
const SQL_MODE: &str = "SET SESSION sql_mode = \
    'STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'";

#[derive(Debug, Default, Serialize)]
pub struct Plan {
    pub tables: Vec<Alteration>,
    /// Narrow columns that a foreign key ties to another, as `table.column`.
    pub tied: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Alteration {
    pub table: String,
    pub columns: Vec<Widening>,
    pub sql: String,
}

/// Widens every column to the catalog's type or, if any are `named` as `table.column`, only those,
/// as far as their kind of type goes.
pub async fn plan(connection: &mut Connection, named: &[String]) -> Result<Plan, DbError> {
    let mut plan = Plan::default();
    if connection.engine() == Engine::Sqlite {
        let refusal = "SQLite cannot widen a column. Shorten the value, and retry its file";
        return if named.is_empty() { Ok(plan) } else { Err(DbError::Unusable(refusal.into())) };
    }
    let (live, tied) = (live_schema::tables(connection).await?, tied_columns(connection).await?);
    let outdated = outdated_storage(connection).await?;
    let wanted = match named {
        [] => Catalog::built_in().tables().to_vec(),
        named => unlimited(&live_schema::catalog_of(connection, &live).await?, named)?,
    };
    for declared in &wanted {
        let Some(live) = live.get(&declared.name) else { continue };
        let mut columns = widenings(declared, live);
        let label = |it: &Widening| format!("{}.{}", declared.name, it.column);
        plan.tied.extend(
            columns
                .extract_if(.., |column| tied.contains(&label(column)))
                .map(|column| label(&column)),
        );
        if columns.is_empty() {
            continue;
        }
        let table = name(&declared.name);
        // For a view, the answer has two more columns.
        let shown = connection.query(&format!("SHOW CREATE TABLE {table}")).await?;
        let shown: String = shown.into_iter().next().unwrap_or_default().get(1)?;
        let mut clauses = clauses(&shown, live, &columns);
        if outdated.contains(&declared.name) {
            clauses.push("ENGINE=InnoDB, ROW_FORMAT=DYNAMIC".into());
        }
        let sql = format!("ALTER TABLE {table}\n  {}", clauses.join(",\n  "));
        plan.tables.push(Alteration { table: declared.name.clone(), columns, sql });
    }
    Ok(plan)
}

/// The plan as a file for the mysql client, which does what [`apply`] does.
pub async fn script(connection: &mut Connection, plan: &Plan) -> Result<String, DbError> {
    let zone: String = connection.one("SELECT @@session.time_zone").await?;
    let settings = [
        "SET NAMES utf8mb4".to_owned(),
        SQL_MODE.to_owned(),
        format!("SET SESSION time_zone = {}", connection.text(&zone)),
        "SET SESSION lock_wait_timeout = 1".to_owned(),
    ];
    let alters = plan.tables.iter().map(|table| format!("\n{}", table.sql));
    Ok(settings.into_iter().chain(alters).map(|statement| statement + ";\n").collect())
}

/// Leaves the connection with a `sql_mode` that is not for writing records.
pub async fn apply(connection: &mut Connection, alteration: &Alteration) -> Result<(), DbError> {
    connection.execute(SQL_MODE).await?;
    connection.execute_ddl(&ddl::with_short_lock_wait(connection, &alteration.sql)).await
}

/// The tables of the named columns, each with only those, and without their limits.
fn unlimited(catalog: &Catalog, named: &[String]) -> Result<Vec<Table>, DbError> {
    let mut tables = BTreeMap::new();
    for label in BTreeSet::from_iter(named) {
        let found = label.split_once('.').and_then(|(table, column)| {
            let table = catalog.named(table)?;
            Some((table, &table.columns[table.position(column)?]))
        });
        let (table, column) = found.ok_or_else(|| {
            DbError::Unusable(format!("{label:?} is no column of a feed table. Write TABLE.COLUMN"))
        })?;
        let empty = || Table { columns: Vec::new(), ..table.clone() };
        let columns = &mut tables.entry(&table.name).or_insert_with(empty).columns;
        columns.push(Column { limit: Limit::None, ..column.clone() });
    }
    Ok(tables.into_values().collect())
}

fn widenings(declared: &Table, live: &LiveTable) -> Vec<Widening> {
    // `del` is only ever yes or no, which any kit's column holds.
    let columns = declared.columns.iter().filter(|it| it.name != COMMON_COLUMNS[DEL]);
    columns.filter_map(|it| column::widening(live.column(&it.name)?, it)).collect()
}

fn clauses(shown: &str, live: &LiveTable, columns: &[Widening]) -> Vec<String> {
    let lines = || shown.lines().map(|line| line.trim().trim_end_matches(','));
    let modified = columns.iter().filter_map(|widening| {
        let quoted = name(&widening.column);
        let old = lines().find_map(|line| line.strip_prefix(&quoted)?.strip_prefix(' '))?;
        Some(format!(
            "MODIFY {quoted} {}",
            widening.definition(live.column(&widening.column)?, old)
        ))
    });
    modified
        .chain(lines().filter_map(|line| index::rebuilt(line, live, columns)).flatten())
        .collect()
}

/// The server refuses to change either end of a foreign key.
async fn tied_columns(connection: &mut Connection) -> Result<BTreeSet<String>, DbError> {
    let sql = "SELECT CONCAT(table_name, '.', column_name) FROM information_schema.key_column_usage \
               WHERE table_schema = DATABASE() AND referenced_table_name IS NOT NULL UNION ALL \
               SELECT CONCAT(referenced_table_name, '.', referenced_column_name) \
               FROM information_schema.key_column_usage \
               WHERE table_schema = DATABASE() AND referenced_table_schema = DATABASE()";
    Ok(connection.all::<String>(sql).await?.into_iter().collect())
}

/// Tables whose engine or row format allows only short keys.
async fn outdated_storage(connection: &mut Connection) -> Result<BTreeSet<String>, DbError> {
    let sql = "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() \
               AND (engine <> 'InnoDB' OR row_format IN ('Compact', 'Redundant'))";
    Ok(connection.all::<String>(sql).await?.into_iter().collect())
}
