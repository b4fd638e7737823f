//! `[retention]`: when `Parsed/` is packed and deleted, and odds and history are purged.

use std::time::Duration;

use bytesize::ByteSize;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// Anything shorter is taken for a mistake, such as `6m` meant as months.
const MIN_AGE: Duration = Duration::from_hours(24);
/// A smaller size is probably a number without its unit.
const MIN_SIZE: ByteSize = ByteSize::mb(1);

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    #[serde(with = "humantime_serde")]
    pub compress_after: Option<Duration>,
    #[serde(deserialize_with = "age")]
    pub max_age: Option<Duration>,
    #[serde(deserialize_with = "size")]
    pub max_size: Option<ByteSize>,
    #[serde(deserialize_with = "age")]
    pub odds_after: Option<Duration>,
    #[serde(deserialize_with = "age")]
    pub history_after: Option<Duration>,
}

impl Retention {
    pub fn limits_files(&self) -> bool {
        self.compress_after.is_some() || self.max_age.is_some() || self.max_size.is_some()
    }
}

fn age<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    match humantime_serde::deserialize(input)? {
        age if age >= MIN_AGE => Ok(Some(age)),
        _ => Err(D::Error::custom("expected a day or more, such as \"90d\" or \"6months\"")),
    }
}

fn size<'de, D: Deserializer<'de>>(input: D) -> Result<Option<ByteSize>, D::Error> {
    match ByteSize::deserialize(input)? {
        size if size >= MIN_SIZE => Ok(Some(size)),
        _ => Err(D::Error::custom("expected 1MB or more, with its unit, such as \"200GiB\"")),
    }
}
