//! Which tables and columns the feed may write, and what each can hold.
//!
//! [`Catalog::built_in`] is the provider's schema. `db` derives the effective catalog from it and
//! from the live database, which may be narrower (a kit's tables) or wider (accepted drift).

mod column;
mod declared;
mod value;

use std::collections::HashMap;

pub use column::{Column, FLOAT_PRECISION, Kind, Limit, without_zero_fraction};
pub use declared::DeclaredType;
pub use value::Value;

/// Every table starts with these four columns, in this order.
pub const ID: usize = 0;
pub const N: usize = 1;
pub const UT: usize = 2;
pub const DEL: usize = 3;
pub const COMMON_COLUMNS: [&str; 4] = ["id", "n", "ut", "del"];

/// A table's position in the catalog that a record was read with.
pub type TableId = usize;

#[derive(Debug, Clone, PartialEq)]
pub struct Catalog {
    tables: Vec<Table>,
    by_element: HashMap<String, TableId>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Table {
    pub name: String,
    /// A second element name for its records.
    pub element: Option<String>,
    pub columns: Vec<Column>,
    /// The indexes that the table is created with.
    pub indexes: Vec<Vec<String>>,
    /// Set if an upsert is unsafe. With a second unique key, it could overwrite another record's
    /// row.
    /// A CHECK or a BEFORE INSERT trigger would see a row that is not the stored one.
    pub rules_out_upserts: bool,
    /// Set if a history trigger or a customer's trigger must see every version of a row.
    pub needs_every_version: bool,
    /// ON UPDATE CURRENT_TIMESTAMP or a trigger can change `ut`, which is then not the provider's.
    pub server_sets_ut: bool,
    /// The account cannot inspect its triggers, so one of them may change `ut`.
    pub may_hide_triggers: bool,
    /// False on SQLite, which cannot change a column's type.
    pub can_be_widened: bool,
    /// Differs whenever a live column's type or a trigger does, even if nothing above shows it.
    pub live_digest: u64,
}

impl Catalog {
    pub fn new(tables: Vec<Table>) -> Self {
        let mut by_element = HashMap::new();
        for (id, table) in tables.iter().enumerate() {
            for name in table.element.iter().chain([&table.name]) {
                by_element.insert(name.to_ascii_lowercase(), id);
            }
        }
        Self { tables, by_element }
    }

    pub fn tables(&self) -> &[Table] {
        &self.tables
    }

    pub fn table(&self, id: TableId) -> &Table {
        &self.tables[id]
    }

    /// Finds a table by its name or its element's, in any letter case.
    pub fn find(&self, name: &str) -> Option<TableId> {
        let exact = self.by_element.get(name);
        exact.or_else(|| self.by_element.get(&name.to_ascii_lowercase())).copied()
    }

    pub fn named(&self, name: &str) -> Option<&Table> {
        self.find(name).map(|id| self.table(id))
    }
}

impl Table {
    /// A table with the four common columns followed by `own`.
    pub fn new(name: &str, own: impl IntoIterator<Item = Column>) -> Self {
        use DeclaredType::{Code, Datetime, Integer};
        let common = COMMON_COLUMNS.iter().zip([Integer, Integer, Datetime, Code]);
        Self {
            name: name.to_owned(),
            element: None,
            columns: common.map(|(name, declared)| declared.column(name)).chain(own).collect(),
            indexes: vec![vec!["ut".to_owned()]],
            rules_out_upserts: false,
            needs_every_version: false,
            server_sets_ut: false,
            may_hide_triggers: false,
            can_be_widened: true,
            live_digest: 0,
        }
    }

    /// Whether a setting's list of tables names this one.
    pub fn is_among(&self, names: &[String]) -> bool {
        let mut aliases = self.element.iter().chain([&self.name]);
        aliases.any(|ours| names.iter().any(|name| name.eq_ignore_ascii_case(ours)))
    }

    /// Finds a column in any letter case.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name))
    }
}
