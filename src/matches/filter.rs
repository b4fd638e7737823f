//! Which matches a list holds.

use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::params::{Instant, List, variant};
use super::{MatchError, spellings};
use crate::util::text::printable;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;
/// Longer than any name that is worth typing.
const MAX_SEARCH_CHARACTERS: usize = 100;

#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// The day of the start. The default is today, if only `sport` and `country` choose.
    pub date: Option<Date>,
    /// The zone of `date` and of today, such as `Asia/Tokyo`. The default is `feed.time_zone`.
    pub tz: Option<String>,
    /// The earliest start.
    #[param(value_type = Option<Timestamp>)]
    pub from: Option<Instant>,
    /// The start is before this.
    #[param(value_type = Option<Timestamp>)]
    pub to: Option<Instant>,
    #[param(value_type = Vec<Status>, inline)]
    pub status: List<Status>,
    /// Words, each a part of the name of a side, the competition or the stage.
    pub search: Option<String>,
    #[param(value_type = Vec<i64>)]
    pub ids: List<i64>,
    #[param(value_type = Vec<i64>)]
    pub sport: List<i64>,
    #[param(value_type = Vec<i64>)]
    pub country: List<i64>,
    #[param(value_type = Vec<i64>)]
    pub competition: List<i64>,
    #[param(value_type = Vec<i64>)]
    pub season: List<i64>,
    #[param(value_type = Vec<i64>)]
    pub stage: List<i64>,
    #[param(value_type = Vec<i64>)]
    pub participant: List<i64>,
    /// With `participant`: their meetings.
    #[param(value_type = Vec<i64>)]
    pub opponent: List<i64>,
    #[param(inline)]
    pub order: Order,
    /// In place of `order`: the matches that start nearest to this time come first.
    #[param(value_type = Option<Timestamp>)]
    pub near: Option<Instant>,
    /// The most matches on a page: 100 by default, and up to 1,000.
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub after: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    NotStarted,
    InProgress,
    Finished,
    Cancelled,
    Interrupted,
    Unknown,
}

/// By start, then by id.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    #[default]
    Asc,
    Desc,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NotStarted => "notstarted",
            Self::InProgress => "inprogress",
            Self::Finished => "finished",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
            Self::Unknown => "unknown",
        }
    }
}

impl FromStr for Status {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        variant(name)
    }
}

impl Filter {
    pub(super) fn page_size(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT)
    }

    /// Refuses what is out of range, and narrows `from` and `to` to the day, if there is one.
    pub(super) fn checked(mut self, feed_zone: &TimeZone) -> Result<Self, MatchError> {
        let refuse = |problem: String| Err(MatchError::Usage(problem));
        if !(1..=MAX_LIMIT).contains(&self.page_size()) {
            return refuse(format!("limit must be from 1 to {MAX_LIMIT}. Use `after` for more"));
        }
        if self.search.as_ref().is_some_and(|it| it.trim().chars().count() > MAX_SEARCH_CHARACTERS)
        {
            return refuse(format!(
                "search has over {MAX_SEARCH_CHARACTERS} characters. Shorten it"
            ));
        }
        if !self.opponent.is_empty() && self.participant.is_empty() {
            return refuse("opponent needs a participant to meet. Add `participant`".into());
        }
        self.search = self.search.filter(|text| !spellings::words(text).is_empty());
        // Browsers report old names such as Asia/Calcutta, which newer systems no longer install.
        let zones = TimeZoneDatabase::bundled();
        let zone = match self.tz.take().map(|name| zones.get(&name).map_err(|_| name)) {
            None => feed_zone.clone(),
            Some(Ok(zone)) => zone,
            Some(Err(name)) => {
                let name = printable(&name);
                return refuse(format!("tz names no time zone: {name}. Give one like Asia/Tokyo"));
            }
        };
        let has_period = self.from.or(self.to).or(self.near).is_some();
        if self.status.is_empty() && !has_period && !self.has_references() && self.search.is_none()
        {
            self.date.get_or_insert(zone.to_datetime(Timestamp::now()).date());
        }
        if let Some(date) = self.date {
            let start = |day: Date| zone.to_timestamp(day.into()).ok();
            let day = start(date).zip(date.tomorrow().ok().and_then(start));
            let Some((from, to)) = day.filter(|_| (1001..9999).contains(&date.year())) else {
                return refuse("date must be in the years 1001 to 9998. Correct it".into());
            };
            self.from = Some(Instant(self.from.map_or(from, |it| it.0.max(from))));
            self.to = Some(Instant(self.to.map_or(to, |it| it.0.min(to))));
        }
        Ok(self)
    }

    /// Whether an index leads from the given ids to their few matches.
    pub(super) fn has_references(&self) -> bool {
        let lists = [&self.ids, &self.competition, &self.season, &self.stage, &self.participant];
        lists.iter().any(|list| !list.is_empty())
    }

    /// Whether it can choose no more than about a day's matches, however many are stored.
    pub(super) fn is_small(&self) -> bool {
        self.date.is_some() || !self.ids.is_empty() || *self.status == [Status::InProgress]
    }
}
