//! A place in the log, and where a reader asks to start.

use std::fmt;
use std::str::FromStr;
use std::time::Instant;

use serde::{Serialize, Serializer};

/// Names no node, so a reader can resume on any.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cursor {
    /// The number of the last entry that the reader has passed.
    pub(super) seq: i64,
    pub(super) tag: i64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum After {
    /// The oldest place from which no entry is missing.
    Start,
    Now,
    /// What `Now` meant at a moment when the log could not be read.
    Then(Instant),
    Cursor(Cursor),
}

#[derive(Debug, thiserror::Error)]
#[error("that is no cursor. Pass on one from an entry or from `next`, unchanged")]
pub struct NotACursor;

impl Cursor {
    /// Orders the cursors of one database.
    pub fn position(self) -> i64 {
        self.seq
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:x}-{:012x}", self.seq, self.tag)
    }
}

impl Serialize for Cursor {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl FromStr for Cursor {
    type Err = NotACursor;

    fn from_str(text: &str) -> Result<Self, NotACursor> {
        let number = |digits| i64::from_str_radix(digits, 16).map_err(|_| NotACursor);
        let (seq, tag) = text.split_once('-').ok_or(NotACursor)?;
        let cursor = Self { seq: number(seq)?, tag: number(tag)? };
        // One that was cut short must not pass for a cursor of another database.
        if cursor.to_string() == text { Ok(cursor) } else { Err(NotACursor) }
    }
}

impl FromStr for After {
    type Err = NotACursor;

    fn from_str(text: &str) -> Result<Self, NotACursor> {
        match text {
            "start" => Ok(Self::Start),
            "now" => Ok(Self::Now),
            cursor => cursor.parse().map(Self::Cursor),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_cursor_is_read() {
        let cursor = Cursor { seq: 4711, tag: 0xabc };
        assert_eq!(cursor.to_string().parse::<Cursor>().unwrap(), cursor);
        for wrong in ["", "1267", "1267-000000000ab", "1267--00000000abc", "+1-000000000abc"] {
            assert!(wrong.parse::<Cursor>().is_err(), "{wrong}");
        }
    }
}
