//! Reads `schema/catalog.toml`, which is compiled into the program.

use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;
use serde::Deserialize;

use super::{Catalog, Column, Kind, Limit, Table, Value};
use crate::util::test_hooks::keeps_table;

/// Short enough to be part of an index in utf8mb4.
const CODE_CHARACTERS: usize = 255;
/// Four times the provider's widest, and ten such columns still fit MySQL's 64 KB row.
const TEXT_CHARACTERS: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeclaredType {
    Integer,
    Decimal,
    Datetime,
    Date,
    Code,
    Text,
    LongText,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DeclaredTable {
    element: Option<String>,
    columns: IndexMap<String, DeclaredType>,
    #[serde(default)]
    indexes: Vec<Vec<String>>,
}

impl DeclaredType {
    pub fn column(self, name: &str) -> Column {
        let (kind, limit) = match self {
            Self::Integer => (Kind::Integer, Limit::None),
            Self::Decimal => (Kind::Decimal, Limit::None),
            Self::Datetime => (Kind::DateTime, Limit::None),
            Self::Date => (Kind::Date, Limit::None),
            Self::Code => (Kind::Text, Limit::Characters(CODE_CHARACTERS)),
            Self::Text => (Kind::Text, Limit::Characters(TEXT_CHARACTERS)),
            Self::LongText => (Kind::Text, Limit::None),
        };
        let (name, fallback) = (name.to_owned(), Value::Null);
        Column { name, kind, limit, fallback, required: false, is_inexact: false }
    }
}

impl Catalog {
    pub fn built_in() -> Arc<Self> {
        static BUILT_IN: LazyLock<Arc<Catalog>> = LazyLock::new(|| {
            let declared: IndexMap<String, DeclaredTable> =
                toml::from_str(include_str!("../../schema/catalog.toml"))
                    .expect("schema/catalog.toml is valid");
            let kept = declared.into_iter().filter(|(name, _)| keeps_table(name));
            let tables = kept.map(|(name, declared)| {
                let columns = declared.columns.iter().map(|(name, kind)| kind.column(name));
                let mut table = Table::new(&name, columns);
                table.element = declared.element;
                table.indexes.extend(declared.indexes);
                table
            });
            Arc::new(Catalog::new(tables.collect()))
        });
        Arc::clone(&BUILT_IN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_tables_are_declared_and_index_only_their_own_columns() {
        let catalog = Catalog::built_in();
        assert_eq!(catalog.tables().len(), 108);
        for table in catalog.tables() {
            for column in table.indexes.iter().flatten() {
                assert!(table.position(column).is_some(), "{}.{column}", table.name);
            }
        }
    }

    #[test]
    fn a_table_is_found_by_either_spelling_in_any_case() {
        let catalog = Catalog::built_in();
        for spelling in ["event_participant", "Event_Participants"] {
            assert_eq!(catalog.named(spelling).unwrap().name, "event_participants");
        }
        assert_eq!(catalog.find("saved_xml"), None);
    }
}
