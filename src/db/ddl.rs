//! CREATE statements for feed tables, derived from the catalog.

use super::dialect::{MYSQL_TABLE_OPTIONS, list, name};
use super::live_schema::LiveColumn;
use super::{Connection, Engine};
use crate::catalog::{Column, DEL, ID, Kind, Limit, Table};

pub fn column_type(engine: Engine, column: &Column) -> String {
    match (column.kind, &column.limit) {
        (Kind::Integer, _) => engine.either("BIGINT", "INTEGER").into(),
        (Kind::Decimal, _) => "DOUBLE".into(),
        (Kind::DateTime, _) => "DATETIME".into(),
        (Kind::Date, _) => "DATE".into(),
        (Kind::Text, Limit::Characters(max)) => format!("VARCHAR({max})"),
        (Kind::Text, _) => engine.either("MEDIUMTEXT", "TEXT").into(),
    }
}

/// The statements that create the table and its indexes. SQLite needs one for each index.
pub fn create_table(engine: Engine, table: &Table) -> Vec<String> {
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
        match engine {
            Engine::MySql => lines.push(format!("KEY {}", mysql_key(index))),
            Engine::Sqlite => indexes.push(add_index(engine, &table.name, index)),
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

/// A nullable column. Text is utf8mb4 even in a kit's table, whose default is narrower.
pub fn add_column(engine: Engine, table: &str, column: &Column) -> String {
    format!(
        "ALTER TABLE {} ADD COLUMN {} {}{}",
        name(table),
        name(&column.name),
        column_type(engine, column),
        if column.kind == Kind::Text { engine.either(" CHARACTER SET utf8mb4", "") } else { "" }
    )
}

pub fn add_index(engine: Engine, table: &str, index: &[String]) -> String {
    match engine {
        // CREATE INDEX would need a privilege of its own.
        Engine::MySql => format!("ALTER TABLE {} ADD KEY {}", name(table), mysql_key(index)),
        Engine::Sqlite => format!(
            "CREATE INDEX IF NOT EXISTS {} ON {} ({})",
            name(&sqlite_index_name(table, index)),
            name(table),
            list(index.iter().map(|column| name(column)))
        ),
    }
}

fn mysql_key(index: &[String]) -> String {
    let columns = list(index.iter().map(|column| name(column)));
    format!("{} ({columns})", name(&mysql_key_name(index)))
}

pub fn mysql_key_name(index: &[String]) -> String {
    format!("by_{}", index.join("_"))
}

pub fn sqlite_index_name(table: &str, index: &[String]) -> String {
    format!("{table}_{}", mysql_key_name(index))
}

/// Lets DDL wait a second for its table on MariaDB, as it does on MySQL. Without a wait, it would
/// never get a table that is in constant use.
pub fn with_short_lock_wait(connection: &Connection, sql: &str) -> String {
    let setting =
        if connection.is_mariadb() { "SET STATEMENT lock_wait_timeout = 1 FOR " } else { "" };
    format!("{setting}{sql}")
}

/// Rewrites what SHOW CREATE TABLE prints after the column's name. Only the type changes.
/// Nullability, default, AUTO_INCREMENT, ON UPDATE and comment stay as the server printed them.
pub fn retyped(live: &LiveColumn, shown: &str, to: &str, is_text_type: bool) -> String {
    let mut rest = after_type(shown).to_owned();
    for keyword in [" unsigned", " zerofill"] {
        rest = rest.strip_prefix(keyword).unwrap_or(&rest).to_owned();
    }
    for keyword in [" CHARACTER SET ", " COLLATE "] {
        if let Some(named) = rest.strip_prefix(keyword) {
            rest = named.find(' ').map_or("", |end| &named[end..]).to_owned();
        }
    }
    if let (Limit::Choices(choices), false, None) =
        (live.to_column().limit, live.nullable, &live.default)
    {
        // Such an ENUM defaults to its first member without saying so.
        let first = choices.first().map_or(String::new(), |it| it.replace('\'', "''"));
        rest = rest.replacen(" NOT NULL", &format!(" NOT NULL DEFAULT '{first}'"), 1);
    }
    let default = rest.find(" DEFAULT '").filter(|at| !rest[..*at].contains('\''));
    if let Some(at) = default.filter(|_| is_text_type) {
        // MySQL takes the default of a TEXT column only as an expression.
        let (head, value) = rest.split_at(at + " DEFAULT ".len());
        let tail = after_type(value);
        rest = format!("{head}({}){tail}", &value[..value.len() - tail.len()]);
    }
    format!("{to}{rest}")
}

/// The part of `definition` from the first space outside quotes.
fn after_type(definition: &str) -> &str {
    let mut quoted = false;
    let end = definition.find(|character| {
        quoted ^= character == '\'';
        character == ' ' && !quoted
    });
    end.map_or("", |end| &definition[end..])
}
