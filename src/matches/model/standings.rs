//! The provider's tables: a stage's standings, or a match's statistics.

use serde::Serialize;
use utoipa::ToSchema;

use super::RowValues;

#[derive(Debug, Serialize, ToSchema)]
pub struct StandingPage {
    pub standings: Vec<Standing>,
    /// The `after` of the next page. Null on the last page.
    #[schema(required)]
    pub next: Option<i64>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Standing {
    pub id: i64,
    #[serde(rename = "type")]
    #[schema(required)]
    pub kind: Option<i64>,
    #[schema(required)]
    pub name: Option<String>,
    /// By rank.
    pub rows: Vec<StandingRow>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct StandingRow {
    #[schema(required)]
    pub rank: Option<i64>,
    #[schema(required)]
    pub participant: Option<i64>,
    #[schema(required)]
    pub name: Option<String>,
    #[schema(required)]
    pub logo: Option<i64>,
    /// The provider's values, by code.
    #[schema(value_type = BTreeMap<String, String>)]
    pub values: RowValues,
}
