//! The value of one column of a record.

use std::fmt;

use compact_str::CompactString;
use serde::{Serialize, Serializer};

/// One cell. Times are text, `YYYY-MM-DD HH:MM:SS` or `YYYY-MM-DD`, which sorts as time does.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    #[default]
    Null,
    Integer(i64),
    /// Always finite.
    Decimal(f64),
    /// Nearly all texts are short enough to need no allocation.
    #[serde(serialize_with = "serialize_text")]
    Text(CompactString),
}

fn serialize_text<S: Serializer>(text: &str, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(text)
}

impl Value {
    pub fn as_integer(&self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(*number),
            _ => None,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => out.write_str("NULL"),
            Self::Integer(number) => number.fmt(out),
            Self::Decimal(number) => number.fmt(out),
            Self::Text(text) => text.fmt(out),
        }
    }
}
