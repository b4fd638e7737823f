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

/// What a test's database has by default: all that `simulate` sends or the match documents read,
/// and a few more that tests like to use.
pub const USUAL_TABLES: &str = "bettingoffer country event event_incident_type event_participants \
    image incident incident_type language language_type lineup lineup_type object_participants \
    odds_provider outcome outcome_scope outcome_subtype outcome_type participant property result result_type \
    sport standing standing_data standing_participants standing_type standing_type_param \
    stats_odds status_desc tournament tournament_stage tournament_template venue venue_object";

/// Enough for most tests with the backup, where each table costs a copy and three triggers.
pub const FEW_TABLES: &str =
    "bettingoffer country event incident outcome participant result sport venue";

/// The table that an element's records go to.
pub fn table_of(element: &str) -> &'static str {
    let mut tables = CATALOG.iter();
    let found =
        tables.find(|(name, table)| *name == element || table.element.as_deref() == Some(element));
    found.unwrap_or_else(|| panic!("the catalog has no table for <{element}>")).0
}
