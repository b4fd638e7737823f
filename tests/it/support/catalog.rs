//! The feed tables, read from their declaration without the program's help.

use std::collections::BTreeMap;
use std::sync::LazyLock;

#[derive(serde::Deserialize)]
pub struct Table {
    /// The type of each column but `id`, `n`, `ut` and `del`.
    pub columns: BTreeMap<String, String>,
    pub element: Option<String>,
}

pub static CATALOG: LazyLock<BTreeMap<String, Table>> =
    LazyLock::new(|| toml::from_str(include_str!("../../../schema/catalog.toml")).unwrap());

/// The table that an element's records go to.
pub fn table_of(element: &str) -> &'static str {
    let mut tables = CATALOG.iter();
    let found =
        tables.find(|(name, table)| *name == element || table.element.as_deref() == Some(element));
    found.unwrap_or_else(|| panic!("the catalog has no table for <{element}>")).0
}
