//! A live table, and whether it can be a feed table.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::LiveColumn;
use crate::catalog::{COMMON_COLUMNS, Table, UT};

/// The name prefix of our triggers that keep no history, and so need not see every version.
pub const BACKUP_ONLY: &str = "feedkeeper_backup_";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct LiveTable {
    pub columns: Vec<LiveColumn>,
    /// The columns of each unique key, the primary key included, by the key's name.
    pub unique_keys: BTreeMap<String, Vec<String>>,
    pub triggers: Vec<String>,
    /// It has a CHECK or a BEFORE INSERT trigger.
    pub checks_inserts: bool,
    /// A trigger of the customer's mentions `ut`, and so may set it.
    pub trigger_mentions_ut: bool,
    /// The account cannot inspect its triggers, so it may have any kind.
    pub may_hide_triggers: bool,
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
            rules_out_upserts: self.may_hide_triggers
                || self.checks_inserts
                || !self.unique_keys.values().all(is_id),
            needs_every_version: self.may_hide_triggers
                || self.triggers.iter().any(|name| !name.starts_with(BACKUP_ONLY)),
            server_sets_ut: self.trigger_mentions_ut || live[UT].extra.contains("on update"),
            may_hide_triggers: self.may_hide_triggers,
            live_digest: BuildHasherDefault::<DefaultHasher>::new()
                .hash_one((&self.columns, BTreeSet::from_iter(&self.triggers))),
            ..declared
        })
    }
}
