//! Which matches a list holds.

use jiff::civil::Date;
use serde::Deserialize;

use super::MatchError;

const DEFAULT_LIMIT: usize = 100;
/// A page is built in memory, and a race has 200 sides.
const MAX_LIMIT: usize = 1000;
/// Longer than any name that is worth typing.
const MAX_SEARCH_CHARACTERS: usize = 100;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// In the feed's time zone.
    pub date: Option<Date>,
    pub status: Option<Status>,
    /// Part of a participant's name, or of the match's.
    pub search: Option<String>,
    pub competition: Option<i64>,
    pub participant: Option<i64>,
    pub order: Order,
    pub limit: Option<usize>,
    /// The id of the last match on the page before.
    pub after: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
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
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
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

impl Filter {
    pub(super) fn page_size(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT)
    }

    /// Refuses what is out of range. A filter that chooses nothing becomes one for `today`.
    pub(super) fn checked(mut self, today: Date) -> Result<Self, MatchError> {
        self.search = self.search.map(|text| text.trim().to_owned()).filter(|it| !it.is_empty());
        if !(1..=MAX_LIMIT).contains(&self.page_size()) {
            let problem = format!("limit must be from 1 to {MAX_LIMIT}. Use `after` for more");
            return Err(MatchError::Usage(problem));
        }
        if self.search.as_ref().is_some_and(|it| it.chars().count() > MAX_SEARCH_CHARACTERS) {
            let problem = format!("search has over {MAX_SEARCH_CHARACTERS} characters. Shorten it");
            return Err(MatchError::Usage(problem));
        }
        if self.date.is_some_and(|date| date.year() < 1000) {
            return Err(MatchError::Usage("date is before the year 1000. Correct it".into()));
        }
        if self.status.is_none() && !self.has_references() {
            self.date.get_or_insert(today);
        }
        Ok(self)
    }

    /// Whether other tables choose the matches.
    pub(super) fn has_references(&self) -> bool {
        self.search.is_some() || self.competition.is_some() || self.participant.is_some()
    }
}
