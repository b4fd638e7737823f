//! Changes the stand-in with one ALTER. Swapping in a new table would need the DROP privilege.

use std::time::Duration;

use super::Deviations;
use crate::backup::sql::BackedUpTable;
use crate::backup::sql::definitions::Definition;
use crate::backup::sql::mute::write_without_triggers;
use crate::backup::sql::table::find;
use crate::backup::sql::types::SqlType;
use crate::catalog::{Catalog, Limit};
use crate::db::dialect::{list, name, sql_mode};
use crate::db::live_schema::LiveColumn;
use crate::db::{Connection, DbError, ddl};

/// A wider VARCHAR may not fit into the indexes of an old table, so it takes a longer value to get one.
const INDEXABLE_CHARACTERS: u64 = 191;

/// What SHOW CREATE TABLE prints.
pub(super) struct Parts<'a> {
    columns: Vec<&'a str>,
    /// Indexes and constraints.
    pub keys: Vec<&'a str>,
    options: &'a str,
}

impl<'a> Parts<'a> {
    pub fn of(statements: &'a [String]) -> Self {
        let create = statements.first().and_then(|create| create.split_once("(\n  "));
        let (body, options) =
            create.and_then(|(_, rest)| rest.split_once("\n)")).unwrap_or_default();
        let (columns, keys) = body.split(",\n  ").partition(|line| line.starts_with('`'));
        Self { columns, keys, options }
    }

    fn primary_key(&self) -> Option<&'a str> {
        self.keys.iter().copied().find(|key| key.starts_with("PRIMARY KEY"))
    }
}

pub(super) fn create(table: &str, saved: &Definition) -> String {
    let Parts { columns, keys, options } = Parts::of(&saved.statements);
    let keys = keys.into_iter().filter(|key| !key.starts_with("CONSTRAINT"));
    format!("CREATE TABLE {} ({}){options}", name(table), list(columns.into_iter().chain(keys)))
}

pub(super) async fn alter(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    saved: &Definition,
    present: &[String],
    deviations: &mut Deviations,
) -> Result<(), DbError> {
    let (old, new) = (Parts::of(&saved.statements), Parts::of(present));
    let (mut clauses, mut position) = (Vec::new(), "FIRST".to_owned());
    let wider = wider_types(connection, backed_up, saved).await?;
    for ((column, line), wider) in saved.columns.iter().zip(&old.columns).zip(wider) {
        let quoted = name(&column.name);
        let mut definition = line.strip_prefix(&quoted).unwrap_or(line).trim_start().to_owned();
        if let Some(wider) = wider {
            definition = ddl::retyped(column, &definition, &wider.as_sql(), wider.is_large());
            deviations.columns_kept_wider.push(format!("{}.{}", backed_up.table.name, column.name));
        }
        let start = quoted.to_lowercase();
        let exists = new.columns.iter().any(|line| line.to_lowercase().starts_with(&start));
        let verb = if exists { "MODIFY" } else { "ADD" };
        clauses.push(format!("{verb} {quoted} {definition} {position}"));
        position = format!("AFTER {quoted}");
    }
    let built_in = Catalog::built_in();
    let indexes = built_in.named(&backed_up.table.name).into_iter().flat_map(|it| &it.indexes);
    for index in indexes.map(|index| name(&ddl::mysql_key_name(index))) {
        let is_ours = |key: &&&str| key.starts_with(&format!("KEY {index} "));
        if new.keys.iter().find(is_ours).is_some_and(|key| !old.keys.contains(key)) {
            clauses.push(format!("DROP KEY {index}"));
        }
    }
    if old.primary_key() != new.primary_key() {
        // `id` must stay unique throughout.
        clauses.extend(new.primary_key().map(|_| "DROP PRIMARY KEY".to_owned()));
        let is_unique = |key: &&&str| key.starts_with("PRIMARY") || key.starts_with("UNIQUE");
        clauses.extend(old.keys.iter().filter(is_unique).map(|key| format!("ADD {key}")));
    }
    if old.options != new.options {
        clauses.push(format!("ROW_FORMAT=DEFAULT{}", old.options));
    }
    fill_nulls(connection, backed_up, saved).await?;
    // Every value is known to fit, but only a non-strict session takes the kit's empty ENUM values.
    let is_strict = saved.columns.iter().all(|column| column.base_type() != "enum");
    connection.execute(&format!("SET {}", sql_mode(is_strict))).await?;
    let sql = format!("ALTER TABLE {} {}", backed_up.feed_name(), list(clauses));
    let altered = connection.execute_ddl(&ddl::with_short_lock_wait(connection, &sql)).await;
    altered.and(connection.execute(&format!("SET {}", sql_mode(true))).await.map(drop))
}

/// For each saved column, the type that it needs in place of its own to keep every value.
async fn wider_types(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    saved: &Definition,
) -> Result<Vec<Option<SqlType>>, DbError> {
    let mut wider = vec![(None, INDEXABLE_CHARACTERS); saved.columns.len()];
    let tables = [
        (backed_up.feed_name(), &backed_up.columns[..], true),
        (backed_up.backup_name(), backed_up.backup_columns(), false),
    ];
    for (table, columns, is_feed) in tables {
        let retyped = |old: &LiveColumn| {
            find(columns, &old.name).map(SqlType::of).filter(|new| *new != SqlType::of(old))
        };
        // For each column, the length of the longest value that does not fit.
        let misfits = saved.columns.iter().map(|old| {
            let column = name(&old.name);
            // Without a test for the type, only a value that was loaded since is in doubt.
            let fits = SqlType::of(old).fits(&column).unwrap_or_else(|| (!is_feed).to_string());
            match retyped(old) {
                Some(_) => format!("MAX(IF({fits}, NULL, CHAR_LENGTH({column})))"),
                None => "MAX(NULL)".to_owned(),
            }
        });
        let sql = format!("SELECT {} FROM {table}", list(misfits));
        let found = connection.call(&sql, Duration::MAX, 1).await?.rows.pop().unwrap_or_default();
        for (at, (old, (sql_type, width))) in saved.columns.iter().zip(&mut wider).enumerate() {
            if let Some((new, length)) = retyped(old).zip(found.get::<Option<u64>>(at)?) {
                let base = sql_type.take().unwrap_or_else(|| SqlType::for_copy_of(old));
                *sql_type = Some(base.widened_for(&new).unwrap_or(base));
                *width = length.max(*width).max(width_of(old));
            }
        }
    }
    Ok(wider.into_iter().map(|(sql_type, width)| Some(sql_type?.at_most(width))).collect())
}

/// The most characters that a value of the column has, if its type says so.
fn width_of(column: &LiveColumn) -> u64 {
    match column.to_column().limit {
        Limit::Characters(width) => width as u64,
        Limit::Choices(choices) => choices.iter().map(|it| it.len() as u64).max().unwrap_or(0),
        _ if SqlType::for_copy_of(column).is_large() => u64::MAX,
        _ => 0,
    }
}

/// Puts into NOT NULL columns what the feed would have stored for an absent attribute.
async fn fill_nulls(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    saved: &Definition,
) -> Result<(), DbError> {
    let required = saved.columns.iter().filter(|old| {
        !old.nullable && find(&backed_up.columns, &old.name).is_some_and(|new| new.nullable)
    });
    for column in required {
        let blank = backed_up.engine.literal(&column.to_column().fallback);
        let (feed, column) = (backed_up.feed_name(), name(&column.name));
        let sql = format!("UPDATE {feed} SET {column} = {blank} WHERE {column} IS NULL");
        let fill = async |it: &mut Connection| write_without_triggers(it, backed_up, &sql).await;
        connection.retry_on_conflict(async |it| it.with_writer_lock(fill).await).await?;
    }
    Ok(())
}
