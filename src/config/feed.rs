//! `[feed]`: how records are read.

use jiff::tz::TimeZone;
use serde::Deserialize;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Feed {
    #[serde(with = "jiff::fmt::serde::tz::required")]
    pub time_zone: TimeZone,
    pub on_bad_record: OnBadRecord,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OnBadRecord {
    RejectFile,
    SkipRecord,
}

impl Default for Feed {
    fn default() -> Self {
        Self { time_zone: TimeZone::UTC, on_bad_record: OnBadRecord::RejectFile }
    }
}
