//! Reads the catalog in force from the database: the feed tables as they really are.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::backup::BACKUP_ONLY;
use super::{Connection, DbError, Engine, Row};
use crate::catalog::{COMMON_COLUMNS, Catalog, Column, Kind, Limit, Table, UT, Value};

/// A column as the server describes it.
#[derive(Debug, Clone, PartialEq, Hash)]
pub struct LiveColumn {
    pub name: String,
    /// As in `varchar(50)` or `int(10) unsigned`.
    pub sql_type: String,
    pub nullable: bool,
    /// A literal without its quotes, or an expression.
    pub default: Option<String>,
    /// MySQL's notes, in lower case: `auto_increment`, `on update ...`, `stored generated`;
    /// and ours, `json`.
    pub extra: String,
    pub charset: String,
    pub collation: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct LiveTable {
    pub columns: Vec<LiveColumn>,
    /// The columns of each unique key, the primary key included, by the key's name.
    pub unique_keys: BTreeMap<String, Vec<String>>,
    pub triggers: Vec<String>,
    /// It has a CHECK or a BEFORE INSERT trigger.
    pub examines_inserts: bool,
}

/// The built-in and accepted tables that exist and can hold records, with their real columns.
/// No other table is ever in it, so a feed can write to no other.
pub async fn catalog(connection: &mut Connection) -> Result<Catalog, DbError> {
    let live = tables(connection).await?;
    catalog_of(connection, &live).await
}

pub(super) async fn catalog_of(
    connection: &mut Connection,
    live: &BTreeMap<String, LiveTable>,
) -> Result<Catalog, DbError> {
    let allowed = allowed_tables(connection, live).await?;
    let tables =
        allowed.into_iter().filter_map(|table| live.get(&table.name)?.as_feed_table(table));
    Ok(Catalog::new(tables.collect()))
}

/// The built-in and accepted tables, as declared, whether or not they exist.
pub async fn allowed_tables(
    connection: &mut Connection,
    live: &BTreeMap<String, LiveTable>,
) -> Result<Vec<Table>, DbError> {
    let mut allowed = Catalog::built_in().tables().to_vec();
    if live.contains_key("feedkeeper_accepted_tables") {
        let sql = "SELECT table_name FROM feedkeeper_accepted_tables ORDER BY table_name";
        allowed.extend(connection.query(sql).await?.iter().map(|row| Table::new(row.text(0), [])));
    }
    Ok(allowed)
}

/// Every table of the database, ours and the customer's.
pub async fn tables(connection: &mut Connection) -> Result<BTreeMap<String, LiveTable>, DbError> {
    tables_in(connection, "DATABASE()").await
}

/// The same for the server's schema that the SQL expression `schema` names.
pub(super) async fn tables_in(
    connection: &mut Connection,
    schema: &str,
) -> Result<BTreeMap<String, LiveTable>, DbError> {
    let engine = connection.engine();
    let columns = engine.either(
        "SELECT table_name, column_name, column_type, is_nullable = 'YES', column_default, extra, \
         character_set_name, collation_name FROM information_schema.columns \
         WHERE table_schema = DATABASE() ORDER BY ordinal_position",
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
         action_timing = 'BEFORE' AND event_manipulation = 'INSERT' \
         FROM information_schema.triggers WHERE trigger_schema = DATABASE()",
        "SELECT tbl_name, name, sql NOT LIKE '%AFTER%' FROM sqlite_schema WHERE type = 'trigger'",
    );
    let checks = engine.either(
        "SELECT table_name, constraint_name FROM information_schema.table_constraints \
         WHERE table_schema = DATABASE() AND constraint_type = 'CHECK'",
        "SELECT name, '' FROM sqlite_schema WHERE type = 'table' AND sql LIKE '%CHECK%(%'",
    );
    let quotes_defaults = engine == Engine::Sqlite || connection.is_mariadb();
    let mut tables = BTreeMap::<String, LiveTable>::new();
    for row in connection.query(&columns.replace("DATABASE()", schema)).await? {
        let table = tables.entry(row.text(0).to_owned()).or_default();
        table.columns.push(LiveColumn::from_row(&row, quotes_defaults));
    }
    for row in connection.query(&unique_keys.replace("DATABASE()", schema)).await? {
        if let Some(table) = tables.get_mut(row.text(0)) {
            table
                .unique_keys
                .entry(row.text(1).to_owned())
                .or_default()
                .push(row.text(2).to_owned());
        }
    }
    for row in connection.query(&triggers.replace("DATABASE()", schema)).await? {
        if let Some(table) = tables.get_mut(row.text(0)) {
            table.triggers.push(row.text(1).to_owned());
            table.examines_inserts |= row.integer(2) != 0;
        }
    }
    for row in connection.query(&checks.replace("DATABASE()", schema)).await? {
        let Some(table) = tables.get_mut(row.text(0)) else { continue };
        // MariaDB's JSON is binary LONGTEXT with a CHECK that is named after the column.
        let is_json = |column: &&mut LiveColumn| {
            column.name == row.text(1)
                && (&*column.sql_type, &*column.collation) == ("longtext", "utf8mb4_bin")
        };
        match table.columns.iter_mut().find(is_json) {
            Some(column) => column.extra += " json",
            None => table.examines_inserts = true,
        }
    }
    Ok(tables)
}

pub async fn table_names(connection: &mut Connection) -> Result<BTreeSet<String>, DbError> {
    let sql = connection.engine().either(
        "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()",
        "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')",
    );
    Ok(connection.query(sql).await?.iter().map(|row| row.text(0).to_owned()).collect())
}

pub async fn table_exists(connection: &mut Connection, table: &str) -> Result<bool, DbError> {
    Ok(!column_names(connection, table).await?.is_empty())
}

/// The columns of one table that can be written. Far cheaper than [`tables`].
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
    Ok(connection.query(&sql).await?.iter().map(|row| row.text(0).to_owned()).collect())
}

impl LiveTable {
    /// Finds a column in any letter case.
    pub fn column(&self, name: &str) -> Option<&LiveColumn> {
        self.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name))
    }

    /// `None` unless the table has the four common columns and `id` is unique.
    pub fn as_feed_table(&self, declared: Table) -> Option<Table> {
        let is_id =
            |key: &Vec<String>| matches!(&key[..], [only] if only.eq_ignore_ascii_case("id"));
        let common = |column: &LiveColumn| {
            COMMON_COLUMNS.iter().position(|name| name.eq_ignore_ascii_case(&column.name))
        };
        let mut live: Vec<_> =
            self.columns.iter().filter(|column| !column.is_generated()).collect();
        live.sort_by_key(|column| common(column).unwrap_or(usize::MAX));
        let has_common =
            live.iter().filter_map(|column| common(column)).count() == COMMON_COLUMNS.len();
        if !has_common || !self.unique_keys.values().any(is_id) {
            return None;
        }
        let mut columns: Vec<_> = live.iter().map(|column| column.to_column()).collect();
        // The kit's `ut` defaults to the current time, which would outrank later versions.
        columns[UT].required = true;
        Some(Table {
            columns,
            rules_out_upserts: self.examines_inserts || !self.unique_keys.values().all(is_id),
            needs_every_version: self.triggers.iter().any(|name| !name.starts_with(BACKUP_ONLY)),
            live_digest: BuildHasherDefault::<DefaultHasher>::new()
                .hash_one((&self.columns, BTreeSet::from_iter(&self.triggers))),
            ..declared
        })
    }
}

impl LiveColumn {
    fn from_row(row: &Row, quotes_defaults: bool) -> Self {
        let default = match row.value(4).as_text() {
            Some("NULL") if quotes_defaults => None,
            Some(quoted) if quotes_defaults && quoted.starts_with('\'') => unquote(quoted).next(),
            default => default.map(str::to_owned),
        };
        Self {
            name: row.text(1).to_owned(),
            sql_type: row.text(2).to_owned(),
            nullable: row.integer(3) != 0,
            default,
            extra: row.text(5).to_ascii_lowercase(),
            charset: row.text(6).to_owned(),
            collation: row.text(7).to_owned(),
        }
    }

    pub fn is_generated(&self) -> bool {
        self.extra.contains("stored generated") || self.extra.contains("virtual generated")
    }

    /// The type without its size, in lower case.
    pub fn base_type(&self) -> String {
        self.sql_type.split(['(', ' ']).next().unwrap_or("").to_ascii_lowercase()
    }

    pub fn to_column(&self) -> Column {
        let sizes = self.sql_type.split(['(', ')']).nth(1).unwrap_or("");
        let size = |at| sizes.split(',').nth(at).and_then(|size| size.trim().parse().ok());
        let (kind, limit) = match self.base_type().as_str() {
            "bigint" | "int" | "integer" | "mediumint" | "smallint" | "tinyint" | "year" => {
                (Kind::Integer, Limit::None)
            }
            "double" | "float" | "real" | "decimal" | "numeric" => {
                (Kind::Decimal, size(1).map_or(Limit::None, Limit::DecimalPlaces))
            }
            "datetime" | "timestamp" => (Kind::DateTime, Limit::None),
            "date" => (Kind::Date, Limit::None),
            "enum" => (Kind::Text, Limit::Choices(unquote(&self.sql_type).collect())),
            "varchar" | "char" => (Kind::Text, size(0).map_or(Limit::None, Limit::Characters)),
            _ => (Kind::Text, Limit::None),
        };
        let fallback = if self.nullable { Value::Null } else { self.default_or_zero(kind, &limit) };
        let required =
            !self.nullable && self.default.is_none() && !self.extra.contains("auto_incr");
        Column { name: self.name.clone(), kind, limit, fallback, required }
    }

    /// Whether a row could hold `value` without the feed ever having sent one.
    pub fn is_blank(&self, value: &Value) -> bool {
        let is_zero_date = |column: &Column| {
            matches!(column.kind, Kind::DateTime | Kind::Date)
                && value.as_text().is_some_and(|time| time.starts_with("0000-00-00"))
        };
        if *value == Value::Null {
            return true;
        }
        let column = self.to_column();
        let has_filler = !self.nullable || self.default.is_some();
        is_zero_date(&column)
            || (has_filler && *value == self.default_or_zero(column.kind, &column.limit))
    }

    fn default_or_zero(&self, kind: Kind, limit: &Limit) -> Value {
        let default = self.default.as_deref();
        // A time's default can be an expression such as CURRENT_TIMESTAMP.
        let time = default.filter(|time| time.starts_with(|first: char| first.is_ascii_digit()));
        let text = match (kind, limit) {
            (Kind::Integer, _) => {
                return Value::Integer(default.and_then(|it| it.parse().ok()).unwrap_or(0));
            }
            (Kind::Decimal, _) => {
                return Value::Decimal(default.and_then(|it| it.parse().ok()).unwrap_or(0.0));
            }
            (Kind::DateTime, _) => time.unwrap_or("0000-00-00 00:00:00"),
            (Kind::Date, _) => time.unwrap_or("0000-00-00"),
            (Kind::Text, Limit::Choices(choices)) => {
                default.or(choices.first().map(String::as_str)).unwrap_or("")
            }
            (Kind::Text, _) => default.unwrap_or(match self.base_type().as_str() {
                "time" => "00:00:00",
                base if base == "json" || self.extra.ends_with("json") => "null",
                _ => "",
            }),
        };
        Value::Text(text.to_owned())
    }
}

/// The texts between single quotes, as in `enum('no','yes')`.
fn unquote(sql: &str) -> impl Iterator<Item = String> {
    let mut rest = sql.chars().peekable();
    std::iter::from_fn(move || {
        rest.find(|character| *character == '\'')?;
        let mut text = String::new();
        while let Some(character) = rest.next() {
            if character == '\'' && rest.next_if_eq(&'\'').is_none() {
                break;
            }
            text.push(character);
        }
        Some(text)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn not_null(sql_type: &str, default: Option<&str>) -> Column {
        let text = |text: &str| Value::Text(text.into());
        let default = default.map_or(Value::Null, text);
        let row = Row(vec![text("t"), text("c"), text(sql_type), Value::Integer(0), default]);
        LiveColumn::from_row(&row, true).to_column()
    }

    #[test]
    fn a_not_null_column_falls_back_to_its_default_or_zero() {
        assert_eq!(not_null("int(10) unsigned", Some("652")).fallback, Value::Integer(652));
        assert_eq!(not_null("varchar(9)", Some("'it''s'")).fallback, Value::Text("it's".into()));
        let stamp = not_null("timestamp", Some("current_timestamp()"));
        assert_eq!(stamp.fallback, Value::Text("0000-00-00 00:00:00".into()));
        let choice = not_null("enum('no','a,(b)','')", None);
        assert_eq!(choice.limit, Limit::Choices(vec!["no".into(), "a,(b)".into(), String::new()]));
        assert_eq!((choice.fallback, choice.required), (Value::Text("no".into()), true));
    }
}
