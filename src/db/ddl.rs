//! CREATE statements for feed tables, derived from the catalog.

use super::dialect::{list, name};
use super::{Engine, migrations, saved_xml};
use crate::catalog::{Catalog, Column, DEL, ID, Kind, Limit, Table};

pub(super) const MYSQL_TABLE_OPTIONS: &str =
    " ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4";

/// Everything that `run` would create in an empty database, as one script.
pub fn script(engine: Engine, catalog: &Catalog) -> String {
    let feed = catalog.tables().iter().flat_map(|table| create_table(engine, table));
    let statements = feed.chain(saved_xml::create(engine)).chain(migrations::all(engine));
    statements.map(|statement| statement + ";\n").collect::<Vec<_>>().join("\n")
}

pub(super) fn column_type(engine: Engine, column: &Column) -> String {
    match (column.kind, &column.limit) {
        (Kind::Integer, _) => engine.either("BIGINT", "INTEGER").into(),
        (Kind::Decimal, _) => "DOUBLE".into(),
        (Kind::DateTime, _) => "DATETIME".into(),
        (Kind::Date, _) => "DATE".into(),
        (Kind::Text, Limit::Characters(most)) => format!("VARCHAR({most})"),
        (Kind::Text, _) => engine.either("MEDIUMTEXT", "TEXT").into(),
    }
}

/// The table and its indexes. SQLite needs a statement for each.
pub(super) fn create_table(engine: Engine, table: &Table) -> Vec<String> {
    let columns = table.columns.iter().enumerate().map(|(at, column)| {
        let rule = match at {
            ID => " NOT NULL PRIMARY KEY",
            DEL => " NOT NULL DEFAULT 'no'",
            _ => "",
        };
        format!("{} {}{rule}", name(&column.name), column_type(engine, column))
    });
    let mut lines: Vec<_> = columns.collect();
    let mut indexes = Vec::new();
    for index in &table.indexes {
        let (label, columns) = (index.join("_"), list(index.iter().map(|column| name(column))));
        match engine {
            Engine::MySql => {
                lines.push(format!("KEY {} ({columns})", name(&format!("by_{label}"))))
            }
            Engine::Sqlite => indexes.push(format!(
                "CREATE INDEX IF NOT EXISTS {} ON {} ({columns})",
                name(&format!("{}_by_{label}", table.name)),
                name(&table.name)
            )),
        }
    }
    let create = format!(
        "CREATE TABLE IF NOT EXISTS {} (\n  {}\n){}",
        name(&table.name),
        lines.join(",\n  "),
        engine.either(MYSQL_TABLE_OPTIONS, "")
    );
    [create].into_iter().chain(indexes).collect()
}
