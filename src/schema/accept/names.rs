//! The names that a feed may not have, and the type that a new column gets.

use crate::catalog::{COMMON_COLUMNS, Catalog, Column, DeclaredType, Kind};

/// MySQL allows 64, and the name of its history adds `_history`.
const MAX_TABLE_NAME: usize = 56;
/// Leaves room for the `by_` of its index.
const MAX_COLUMN_NAME: usize = 60;

const RESERVED_TABLES: [&str; 4] =
    ["saved_xml", "spocosy", "subscription_update", "query_response"];
/// The history's own columns, and those to which SQLite or InnoDB give a meaning.
const RESERVED_COLUMNS: [&str; 11] = [
    "history_id",
    "history_op",
    "history_at",
    "history_source",
    "rowid",
    "oid",
    "db_row_id",
    "db_trx_id",
    "db_roll_ptr",
    "fts_doc_id",
    "my_row_id",
];

/// Why a table may not have this name, if so. `name` is in lower case.
pub fn table_name_refusal(name: &str) -> Option<String> {
    let is_reserved = RESERVED_TABLES.contains(&name)
        || ["feedkeeper_", "backup_", "sqlite_"].iter().any(|start| name.starts_with(start))
        || name.ends_with("_history");
    refusal(name, MAX_TABLE_NAME, is_reserved)
}

pub fn column_name_refusal(name: &str) -> Option<String> {
    let name = name.to_ascii_lowercase();
    let is_reserved = RESERVED_COLUMNS.iter().chain(&COMMON_COLUMNS).any(|it| *it == name)
        || name.starts_with("feedkeeper_");
    refusal(&name, MAX_COLUMN_NAME, is_reserved)
}

fn refusal(name: &str, longest: usize, is_reserved: bool) -> Option<String> {
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && name.len() <= longest;
    if !is_plain {
        return Some(format!(
            "the name is not an ASCII letter followed by letters, digits and _, at most {longest} in all"
        ));
    }
    is_reserved.then(|| "the name is reserved".to_owned())
}

/// The provider's own column of this name.
pub fn known_column(table: &str, name: &str) -> Option<Column> {
    let catalog = Catalog::built_in();
    let table = catalog.named(table)?;
    Some(table.columns[table.position(name)?].clone())
}

/// Chooses a new column's type. The default is long text, which holds anything and is stored
/// outside the row. A numeric `...FK` attribute is a reference, and becomes an integer.
pub fn column_for(table: &str, name: &str, sample: &str) -> Column {
    known_column(table, name).unwrap_or_else(|| {
        let is_reference =
            name.to_ascii_lowercase().ends_with("fk") && sample.trim().parse::<i64>().is_ok();
        if is_reference { DeclaredType::Integer } else { DeclaredType::LongText }.column(name)
    })
}

/// As in the catalog: references are indexed, but not those to short lists of types and statuses.
pub fn needs_index(table: &str, column: &Column) -> bool {
    let catalog = Catalog::built_in();
    if let Some(table) = catalog.named(table).filter(|it| it.position(&column.name).is_some()) {
        return table.indexes.iter().any(|index| *index == [column.name.as_str()]);
    }
    let name = column.name.to_ascii_lowercase();
    let is_short_list = |to: &str| ["type", "status", "scope"].iter().any(|it| to.ends_with(it));
    column.kind == Kind::Integer && name.strip_suffix("fk").is_some_and(|to| !is_short_list(to))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_comes_from_the_catalog_or_the_name_and_never_from_looks_alone() {
        let planned = |table, name, sample| {
            let column = column_for(table, name, sample);
            (column.kind, needs_index(table, &column))
        };
        assert_eq!(planned("event", "spectators", "41000"), (Kind::Text, false));
        assert_eq!(planned("event", "venueFK", " 7"), (Kind::Integer, true));
        assert_eq!(planned("event", "venueFK", "n/a"), (Kind::Text, false));
        assert_eq!(planned("event", "round_typeFK", "7"), (Kind::Integer, false));
        assert_eq!(planned("event", "STARTDATE", ""), (Kind::DateTime, true));
    }
}
