//! The match document. A `None` is a gap: the row has not arrived, or is deleted.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

#[derive(Debug, Serialize)]
pub struct Match {
    pub id: i64,
    pub name: Option<String>,
    pub start: Option<Timestamp>,
    pub status: Option<String>,
    pub status_id: Option<i64>,
    /// Such as `2nd half`.
    pub status_description: Option<String>,
    pub period_start: Option<Timestamp>,
    pub sport: Option<Named>,
    /// The `tournament_template`.
    pub competition: Option<Named>,
    /// The `tournament`.
    pub season: Option<Named>,
    pub stage: Option<Named>,
    pub sides: Vec<Side>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incidents: Option<Vec<Incident>>,
    pub properties: BTreeMap<String, RowValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub odds: Option<Vec<Odds>>,
}

/// One page of a list.
#[derive(Debug, Serialize)]
pub struct Page {
    pub matches: Vec<Match>,
    /// The `after` of the next page, if there is one.
    pub next: Option<i64>,
}

#[derive(Debug, Serialize)]
pub struct Named {
    pub id: i64,
    pub name: Option<String>,
}

/// A raw value. Only the console uses its row's id, to link to its history.
#[derive(Debug)]
pub struct RowValue {
    pub id: i64,
    pub value: String,
}

#[derive(Debug, Serialize)]
pub struct Side {
    /// The id in `event_participants`.
    pub id: i64,
    pub number: Option<i64>,
    pub participant: Option<i64>,
    pub name: Option<String>,
    pub score: Option<i64>,
    pub shootout: Option<i64>,
    pub results: BTreeMap<String, RowValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lineup: Option<Vec<LineupEntry>>,
}

#[derive(Debug, Serialize)]
pub struct LineupEntry {
    pub id: i64,
    pub participant: Option<i64>,
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<i64>,
    pub type_name: Option<String>,
    pub shirt_number: Option<i64>,
    pub pos: Option<i64>,
    pub enet_pos: Option<i64>,
}

#[derive(Debug, Serialize)]
pub struct Incident {
    pub id: i64,
    /// The side's number.
    pub side: Option<i64>,
    #[serde(rename = "type")]
    pub kind: Option<i64>,
    pub type_name: Option<String>,
    pub code: Option<String>,
    pub elapsed: Option<i64>,
    pub elapsed_plus: Option<i64>,
    pub sortorder: Option<i64>,
    pub participant: Option<i64>,
    pub name: Option<String>,
    pub counts_as_goal: bool,
}

/// The best usable offer on one selection.
#[derive(Debug, Serialize)]
pub struct Odds {
    pub outcome: i64,
    #[serde(flatten)]
    pub selection: Selection,
    pub side: Option<i64>,
    pub best: f64,
    /// The same offer's price before its last change.
    pub previous: Option<f64>,
    pub offer: i64,
    pub is_live: bool,
    pub provider: Option<i64>,
    pub provider_name: Option<String>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Selection {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub scope: Option<String>,
    pub subtype: Option<String>,
    pub iparam: Option<i64>,
    pub iparam2: Option<i64>,
    pub dparam: Option<f64>,
    pub dparam2: Option<f64>,
    pub sparam: Option<String>,
    /// A newer feed's references whose rows are missing, by column.
    #[serde(flatten)]
    pub unresolved: BTreeMap<String, i64>,
}

impl Match {
    pub fn is_live(&self) -> bool {
        self.status.as_deref() == Some("inprogress")
    }

    /// Home and away. `None` for a race, and while a side is missing.
    pub fn duel(&self) -> Option<&[Side; 2]> {
        self.sides.as_array()
    }
}

impl Serialize for RowValue {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(out)
    }
}
