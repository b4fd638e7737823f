//! The kinds of value that a query string holds.

use std::ops::Deref;
use std::str::FromStr;

use jiff::Timestamp;
use serde::de::value::StrDeserializer;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

/// As many as a page holds.
const MAX_ITEMS: usize = 1000;

/// Values separated by commas. It is empty only if the parameter is absent.
#[derive(Debug, Clone)]
pub struct List<T>(pub Vec<T>);

/// A time with its offset, in a year that every engine can compare.
#[derive(Debug, Clone, Copy)]
pub struct Instant(pub Timestamp);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: PartialEq> List<T> {
    /// An absent list chooses everything.
    pub fn admits(&self, value: Option<&T>) -> bool {
        self.is_empty() || value.is_some_and(|value| self.contains(value))
    }
}

impl<'de, T: FromStr<Err: ToString>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = String::deserialize(from)?;
        let items = text.split(',').map(|item| match item.trim() {
            "" => Err(D::Error::custom("a value is empty")),
            item => item.parse().map_err(|error: T::Err| D::Error::custom(error.to_string())),
        });
        match items.collect::<Result<Vec<_>, _>>()? {
            items if items.len() <= MAX_ITEMS => Ok(Self(items)),
            _ => Err(D::Error::custom(format!("it has over {MAX_ITEMS} values"))),
        }
    }
}

/// Reads an enum by its names in the schema, for `FromStr`.
pub fn variant<T: DeserializeOwned>(name: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(StrDeserializer::new(name))
}

impl FromStr for Instant {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // In a query string, the plus sign of an offset stands for a space.
        let with_plus = || text.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}"));
        let time = text.parse().ok().or_else(|| with_plus()?.parse().ok());
        let year = |time: &Timestamp| jiff::tz::Offset::UTC.to_datetime(*time).year();
        let time = time.filter(|time| (1001..9999).contains(&year(time)));
        time.map(Self).ok_or("it is not a time with a zone, such as 2026-03-20T17:00:00Z")
    }
}

impl<'de> Deserialize<'de> for Instant {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(D::Error::custom)
    }
}
