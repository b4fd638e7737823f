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
    /// The server gives back less than it was given: six digits of a FLOAT, or a CHAR without its
    /// trailing spaces.
    pub is_inexact: bool,
}

/// A FLOAT is shown with six digits.
pub const FLOAT_PRECISION: f64 = 1e-5;

impl Column {
    /// What the column holds after `value` was written to it.
    pub fn stored<'a>(&'a self, value: &'a Value) -> &'a Value {
        if let Value::Null = value { &self.fallback } else { value }
    }

    /// Whether `read` is how the column gives `written` back.
    pub fn reads_back(&self, written: &Value, read: &Value) -> bool {
        match (written, read) {
            _ if written == read => true,
            (Value::Null, _) | (_, Value::Null) => false,
            (Value::Decimal(written), Value::Decimal(read)) => {
                self.is_inexact && (written - read).abs() <= written.abs() * FLOAT_PRECISION
            }
            (Value::Text(written), Value::Text(read)) if self.kind == Kind::DateTime => {
                without_zero_fraction(written) == without_zero_fraction(read)
            }
            (Value::Text(written), Value::Text(read)) => {
                self.is_inexact && written.trim_end_matches(' ') == read
            }
            // SQLite converts by the column's affinity.
            _ => written.to_string() == read.to_string(),
        }
    }
}

/// Only some column types print a fraction of a second.
pub fn without_zero_fraction(time: &str) -> &str {
    let whole = time.split_once('.').filter(|(_, part)| part.bytes().all(|digit| digit == b'0'));
    whole.map_or(time, |(whole, _)| whole)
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
