//! Reads the feed tables as they really are in the database, and builds the live catalog from them.

mod column;
mod table;

use std::collections::{BTreeMap, BTreeSet};

use super::triggers::may_mention;
use super::{Connection, DbError, Engine};
use crate::catalog::{Catalog, Kind, Limit, Table};

pub use column::LiveColumn;
pub use table::{BACKUP_ONLY, LiveTable};

const MYSQL_COLUMNS: &str = "SELECT table_name, column_name, column_type, is_nullable = 'YES', \
    column_default, extra, character_set_name, collation_name FROM information_schema.columns \
    WHERE table_schema = DATABASE() ORDER BY ordinal_position";

/// The built-in and accepted tables that exist and can hold records, with their real columns. No
/// other table is included, so a feed cannot write to any other.
pub async fn catalog(connection: &mut Connection) -> Result<Catalog, DbError> {
    let live = tables(connection).await?;
    catalog_of(connection, &live).await
}

pub async fn catalog_of(
    connection: &mut Connection,
    live: &BTreeMap<String, LiveTable>,
) -> Result<Catalog, DbError> {
    let allowed = allowed_tables(connection, live).await?;
    let tables =
        allowed.into_iter().filter_map(|table| live.get(&table.name)?.as_feed_table(table));
    let mut tables: Vec<_> = tables.collect();
    if connection.engine() == Engine::Sqlite {
        tables.iter_mut().for_each(widen_to_built_in);
    }
    Ok(Catalog::new(tables))
}

/// SQLite cuts no text, and cannot alter a column. So there a built-in column takes what the
/// catalog allows, even if it was declared shorter.
fn widen_to_built_in(table: &mut Table) {
    table.can_be_widened = false;
    let built_in = Catalog::built_in();
    for declared in built_in.named(&table.name).into_iter().flat_map(|it| &it.columns) {
        let Some(at) = table.position(&declared.name) else { continue };
        let limit = &mut table.columns[at].limit;
        match (&*limit, &declared.limit) {
            (Limit::Characters(has), Limit::Characters(needs)) if has >= needs => {}
            (Limit::Characters(_), _) if declared.kind == Kind::Text => {
                *limit = declared.limit.clone()
            }
            _ => {}
        }
    }
}

/// The built-in and accepted tables, as declared, whether or not they exist.
pub async fn allowed_tables(
    connection: &mut Connection,
    live: &BTreeMap<String, LiveTable>,
) -> Result<Vec<Table>, DbError> {
    let mut allowed = Catalog::built_in().tables().to_vec();
    if live.contains_key("feedkeeper_accepted_tables") {
        let sql = "SELECT table_name FROM feedkeeper_accepted_tables ORDER BY table_name";
        let (rows, built_in) = (connection.all::<String>(sql).await?, Catalog::built_in());
        // An accepted table may have become built-in in a later release.
        let names = rows.iter().filter(|name| built_in.find(name).is_none());
        allowed.extend(names.map(|name| Table::new(name, [])));
    }
    Ok(allowed)
}

/// The columns that `schema accept` has given to the feed in `table`.
pub async fn accepted_columns(
    connection: &mut Connection,
    table: &str,
) -> Result<Vec<String>, DbError> {
    if !table_exists(connection, "feedkeeper_accepted_columns").await? {
        return Ok(Vec::new());
    }
    let table = connection.text(table);
    let sql =
        format!("SELECT column_name FROM feedkeeper_accepted_columns WHERE table_name = {table}");
    connection.all(&sql).await
}

/// Every table of the database, ours and the customer's.
pub async fn tables(connection: &mut Connection) -> Result<BTreeMap<String, LiveTable>, DbError> {
    let mut tables = tables_in(connection, "DATABASE()").await?;
    let built_in = Catalog::built_in();
    let expected = built_in.tables().iter().map(|table| table.name.clone()).collect();
    confirm_missing(connection, "DATABASE()", &mut tables, expected, false).await?;
    Ok(tables)
}

/// Reads those `expected` tables again that seem to be missing, or to have lost their keys or, if
/// `have_triggers`, their triggers. MariaDB leaves a table out of any list while an ALTER replaces
/// it, but a query that names the table waits for the ALTER.
pub async fn confirm_missing(
    connection: &mut Connection,
    schema: &str,
    tables: &mut BTreeMap<String, LiveTable>,
    expected: Vec<String>,
    have_triggers: bool,
) -> Result<(), DbError> {
    let is_partial =
        |it: &LiveTable| it.unique_keys.is_empty() || have_triggers && it.triggers.is_empty();
    for name in expected {
        if connection.is_mariadb() && tables.get(&name).is_none_or(is_partial) {
            tables.extend(read_tables(connection, schema, Some(&name)).await?);
        }
    }
    Ok(())
}

/// Every table of the schema that the SQL expression `schema` names.
pub async fn tables_in(
    connection: &mut Connection,
    schema: &str,
) -> Result<BTreeMap<String, LiveTable>, DbError> {
    read_tables(connection, schema, None).await
}

async fn read_tables(
    connection: &mut Connection,
    schema: &str,
    only: Option<&str>,
) -> Result<BTreeMap<String, LiveTable>, DbError> {
    let engine = connection.engine();
    let scoped = |sql: &str, name_column: &str| {
        let named = only.map(|name| format!(" AND {name_column} = {}", engine.text(name)));
        sql.replace("DATABASE()", &format!("{schema}{}", named.unwrap_or_default()))
    };
    let columns = engine.either(
        MYSQL_COLUMNS,
        "SELECT t.name, c.name, c.type, NOT c.`notnull`, c.dflt_value, \
         IIF(c.hidden > 1, 'stored generated', ''), '', '' \
         FROM sqlite_schema t, pragma_table_xinfo(t.name) c WHERE t.type = 'table' ORDER BY c.cid",
    );
    let unique_keys = engine.either(
        "SELECT table_name, index_name, column_name FROM information_schema.statistics \
         WHERE table_schema = DATABASE() AND non_unique = 0 ORDER BY seq_in_index",
        "SELECT t.name, 'PRIMARY', c.name FROM sqlite_schema t, pragma_table_info(t.name) c \
         WHERE t.type = 'table' AND c.pk UNION ALL \
         SELECT t.name, i.name, c.name FROM sqlite_schema t, pragma_index_list(t.name) i, \
         pragma_index_info(i.name) c WHERE t.type = 'table' AND i.`unique` AND i.origin <> 'pk'",
    );
    let triggers = engine.either(
        "SELECT event_object_table, trigger_name, \
         action_timing = 'BEFORE' AND event_manipulation = 'INSERT', action_statement \
         FROM information_schema.triggers WHERE event_object_schema = DATABASE()",
        "SELECT tbl_name, name, sql NOT LIKE '%AFTER%', sql FROM sqlite_schema WHERE type = 'trigger'",
    );
    let checks = engine.either(
        "SELECT table_name, constraint_name FROM information_schema.table_constraints \
         WHERE table_schema = DATABASE() AND constraint_type = 'CHECK'",
        "SELECT name, '' FROM sqlite_schema WHERE type = 'table' AND sql LIKE '%CHECK%(%'",
    );
    let quotes_defaults = engine.either(connection.is_mariadb(), true);
    let mut tables = BTreeMap::<String, LiveTable>::new();
    for row in connection.query(&scoped(columns, "table_name")).await? {
        let (table, column) = LiveColumn::from_row(row, quotes_defaults)?;
        tables.entry(table).or_default().columns.push(column);
    }
    if tables.is_empty() {
        return Ok(tables);
    }
    // A part of a key that is an expression has no name.
    let parts =
        connection.all::<(String, _, Option<_>)>(&scoped(unique_keys, "table_name")).await?;
    for (table, key, column) in parts {
        let Some(table) = tables.get_mut(&table) else { continue };
        table.unique_keys.entry(key).or_default().push(column.unwrap_or_default());
    }
    for row in connection.query(&scoped(triggers, "event_object_table")).await? {
        let (table, trigger, checks_inserts, body): (String, String, bool, Option<String>) =
            row.decode()?;
        let Some(table) = tables.get_mut(&table) else { continue };
        match body.filter(|body| !body.is_empty()) {
            _ if trigger.starts_with("feedkeeper_") => {}
            Some(body) => table.trigger_mentions_ut |= may_mention(Some(&body), "ut"),
            None => table.may_hide_triggers = true,
        }
        table.checks_inserts |= checks_inserts;
        table.triggers.push(trigger);
    }
    // A server that lists one trigger of a table lists them all.
    for table in tables.values_mut() {
        table.may_hide_triggers |= table.triggers.is_empty() && !connection.sees_triggers();
    }
    for (table, check) in connection.all::<(String, String)>(&scoped(checks, "table_name")).await? {
        let Some(table) = tables.get_mut(&table) else { continue };
        // MariaDB's JSON is binary LONGTEXT with a CHECK that is named after the column.
        let is_json = |column: &&mut LiveColumn| {
            column.name == check
                && (&*column.sql_type, &*column.collation) == ("longtext", "utf8mb4_bin")
        };
        match table.columns.iter_mut().find(is_json) {
            Some(column) => column.extra += " json",
            None => table.checks_inserts = true,
        }
    }
    Ok(tables)
}

/// Whether the columns of `table` still have the types that the catalog gives them. MySQL only.
pub async fn has_types_of(connection: &mut Connection, table: &Table) -> Result<bool, DbError> {
    let scope = format!("DATABASE() AND table_name = {}", connection.text(&table.name));
    let rows = connection.query(&MYSQL_COLUMNS.replace("DATABASE()", &scope)).await?.into_iter();
    let live = rows.map(|row| LiveColumn::from_row(row, false)).collect::<Result<Vec<_>, _>>()?;
    Ok(live.iter().filter(|it| it.0 == table.name).map(|it| it.1.to_column()).all(|live| {
        let known = table.position(&live.name).map(|at| &table.columns[at]);
        known.is_none_or(|known| (known.kind, &known.limit) == (live.kind, &live.limit))
    }))
}

pub async fn table_names(connection: &mut Connection) -> Result<BTreeSet<String>, DbError> {
    let sql = connection.engine().either(
        "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()",
        "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')",
    );
    connection.all(sql).await.map(BTreeSet::from_iter)
}

pub async fn table_exists(connection: &mut Connection, table: &str) -> Result<bool, DbError> {
    Ok(!column_names(connection, table).await?.is_empty())
}

/// The writable columns of one table. Far cheaper than [`tables`].
pub async fn column_names(
    connection: &mut Connection,
    table: &str,
) -> Result<Vec<String>, DbError> {
    let table = connection.text(table);
    let sql = connection.engine().either(
        format!(
            "SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() \
             AND table_name = {table} AND COALESCE(generation_expression, '') = ''"
        ),
        format!("SELECT name FROM pragma_table_info({table})"),
    );
    connection.all(&sql).await
}

/// The storage engine of each table that is not InnoDB; `VIEW` for a view.
pub async fn other_engines(
    connection: &mut Connection,
) -> Result<BTreeMap<String, String>, DbError> {
    let sql = connection.engine().either(
        "SELECT table_name, COALESCE(engine, 'VIEW') FROM information_schema.tables \
         WHERE table_schema = DATABASE() AND COALESCE(engine, '') <> 'InnoDB'",
        "SELECT name, 'VIEW' FROM sqlite_schema WHERE type = 'view'",
    );
    connection.all(sql).await.map(BTreeMap::from_iter)
}
