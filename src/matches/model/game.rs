//! The match document.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use super::{Odds, Standing};
use crate::matches::incident_types::{self, Class};
use crate::matches::sports::Sport;

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Match {
    /// The id in `event`.
    pub id: i64,
    #[schema(required)]
    pub name: Option<String>,
    #[schema(required)]
    pub start: Option<Timestamp>,
    /// `notstarted`, `inprogress`, `finished`, `cancelled`, `interrupted` or `unknown`.
    #[schema(required)]
    pub status: Option<String>,
    #[schema(required)]
    pub status_id: Option<i64>,
    /// Such as `2nd half`, `Postponed` or `Abandoned`.
    #[schema(required)]
    pub status_description: Option<String>,
    /// When the period under way began. Null in a break, and when it is not known.
    #[schema(required)]
    pub period_start: Option<Timestamp>,
    pub format: Format,
    /// The winning side's number. Null until the match is decided, and for a draw.
    #[schema(required)]
    pub winner: Option<i64>,
    #[schema(required)]
    pub sport: Option<Named>,
    #[schema(required)]
    pub country: Option<Named>,
    /// The `tournament_template`.
    #[schema(required)]
    pub competition: Option<Named>,
    /// The `tournament`.
    #[schema(required)]
    pub season: Option<Named>,
    #[schema(required)]
    pub stage: Option<Named>,
    /// By number. In a duel, 1 is home and 2 is away.
    pub sides: Vec<Side>,
    /// In order of play. Absent in a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub incidents: Option<Vec<Incident>>,
    /// The provider's values, by name.
    #[schema(value_type = BTreeMap<String, String>)]
    pub properties: RowValues,
    /// With `include=odds`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub odds: Option<Vec<Odds>>,
    /// With `include=details`, and then null if there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Venue>)]
    pub venue: Option<Option<Venue>>,
    /// With `include=details`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub officials: Option<Vec<Official>>,
    /// The match's statistics. With `include=details`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub stats: Option<Vec<Standing>>,
    #[serde(skip)]
    pub has_begun: bool,
    #[serde(skip)]
    pub rules: Sport,
}

/// Doubles are a duel.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Duel,
    Race,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct MatchPage {
    pub matches: Vec<Match>,
    /// The `after` of the next page. Null on the last page.
    #[schema(required)]
    pub next: Option<i64>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Named {
    pub id: i64,
    #[schema(required)]
    pub name: Option<String>,
}

pub type RowValues = BTreeMap<String, RowValue>;

/// A raw value. Only the console uses its row's id, to link to its history.
#[derive(Debug)]
pub struct RowValue {
    pub id: i64,
    pub value: String,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Side {
    /// The id in `event_participants`.
    pub id: i64,
    #[schema(required)]
    pub number: Option<i64>,
    #[schema(required)]
    pub participant: Option<i64>,
    #[schema(required)]
    pub name: Option<String>,
    /// As the sport publishes it. Null until play has begun or the match is awarded, in a race,
    /// and for a partner.
    #[schema(required)]
    pub score: Option<i64>,
    /// What was scored in extra time or overtime. It is part of `score`.
    #[schema(required)]
    pub overtime: Option<i64>,
    /// The kicks scored in a shoot-out.
    #[schema(required)]
    pub shootout: Option<i64>,
    /// In order of play.
    pub periods: Vec<Period>,
    #[schema(required)]
    pub rank: Option<i64>,
    /// In doubles, 1 for side 3 and 2 for side 4.
    #[schema(required)]
    pub partner_of: Option<i64>,
    /// An id for `/api/images/{id}`.
    #[schema(required)]
    pub logo: Option<i64>,
    /// The provider's values, by code.
    #[schema(value_type = BTreeMap<String, String>)]
    pub results: RowValues,
    /// The provider's values, by name.
    #[schema(value_type = BTreeMap<String, String>)]
    pub properties: RowValues,
    /// The starters come first. Absent in a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub lineup: Option<Vec<LineupEntry>>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Period {
    /// Such as `halftime`, `period2` or `set3`.
    pub code: String,
    pub score: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub tiebreak: Option<i64>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct LineupEntry {
    pub id: i64,
    #[schema(required)]
    pub participant: Option<i64>,
    #[schema(required)]
    pub name: Option<String>,
    /// 1 to 4 and 14 are starters, 5 a substitute and 10 the coach.
    #[serde(rename = "type")]
    #[schema(required)]
    pub kind: Option<i64>,
    #[schema(required)]
    pub type_name: Option<String>,
    #[schema(required)]
    pub shirt_number: Option<i64>,
    #[schema(required)]
    pub pos: Option<i64>,
    #[schema(required)]
    pub enet_pos: Option<i64>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Incident {
    pub id: i64,
    /// The side's number.
    #[schema(required)]
    pub side: Option<i64>,
    #[serde(rename = "type")]
    #[schema(required)]
    pub kind: Option<i64>,
    #[schema(required)]
    pub type_name: Option<String>,
    #[schema(required)]
    pub code: Option<String>,
    /// As the sport writes it: `45+2` in football, `22:05` in ice hockey.
    #[schema(required)]
    pub clock: Option<String>,
    #[schema(required)]
    pub elapsed: Option<i64>,
    #[schema(required)]
    pub elapsed_plus: Option<i64>,
    #[schema(required)]
    pub sortorder: Option<i64>,
    #[schema(required)]
    pub participant: Option<i64>,
    #[schema(required)]
    pub name: Option<String>,
    /// False for cancelled goals, missed penalties, shoot-out kicks and unknown types.
    pub counts_as_goal: bool,
    /// Only with `include=withdrawn`, on an incident that the provider has deleted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub withdrawn: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Venue {
    /// Null if the provider sent only a name.
    #[schema(required)]
    pub id: Option<i64>,
    #[schema(required)]
    pub name: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Official {
    /// Such as `referee` or `assistant1_referee`.
    pub role: String,
    pub participant: i64,
    #[schema(required)]
    pub name: Option<String>,
}

impl Match {
    pub fn is_live(&self) -> bool {
        self.status.as_deref() == Some("inprogress")
    }

    pub fn is_finished(&self) -> bool {
        self.status.as_deref() == Some("finished")
    }

    /// Home and away. `None` for a race, and while a side is missing.
    pub fn duel(&self) -> Option<[&Side; 2]> {
        let [home, away] = self.sides.first_chunk()?;
        (self.format == Format::Duel && away.partner_of.is_none()).then_some([home, away])
    }

    pub fn side(&self, number: Option<i64>) -> Option<&Side> {
        self.sides.iter().find(|side| number.is_some() && side.number == number)
    }

    /// Puts a race's sides in order of rank, and keeps the first `count`.
    pub fn keep_leaders(&mut self, count: usize) {
        if self.format == Format::Race {
            self.sides.sort_by_key(Side::place);
            self.sides.truncate(count);
            self.sides.shrink_to_fit();
        }
    }
}

impl Incident {
    pub fn class(&self) -> Class {
        incident_types::class(self.kind)
    }
}

impl Side {
    /// Sorts a race by rank. Sides without one come last.
    pub fn place(&self) -> i64 {
        self.rank.unwrap_or(i64::MAX)
    }

    pub fn has_result(&self, codes: &[&str]) -> bool {
        codes.iter().any(|code| self.results.contains_key(*code))
    }
}

impl Serialize for RowValue {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(out)
    }
}
