//! A column: its type, and the values that it can hold unchanged.

use super::Value;

#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
    pub limit: Limit,
    /// Stored in place of NULL: NULL itself, or a NOT NULL column's default or zero.
    pub fallback: Value,
    /// An insert must name this column, because it is NOT NULL and has no default.
    pub required: bool,
}

impl Column {
    /// What the column holds after `value` was written to it.
    pub fn stored<'a>(&'a self, value: &'a Value) -> &'a Value {
        if let Value::Null = value { &self.fallback } else { value }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Integer,
    Decimal,
    DateTime,
    Date,
    Text,
}

/// What a server would cut, round or reinterpret without an error, so we must refuse it first.
#[derive(Debug, Clone, PartialEq)]
pub enum Limit {
    None,
    Characters(usize),
    /// An ENUM's members. MySQL takes a number that is not among them as a member's position.
    Choices(Vec<String>),
    DecimalPlaces(usize),
}
