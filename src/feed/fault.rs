//! What is wrong with a file, where, and what to do about it.

use std::ops::Range;
use std::{fmt, io, iter};

use serde::Serialize;

use super::limits::{MAX_FAULTS, SHOWN_CHARACTERS};
use super::malformed::RESEND_ADVICE;
use crate::util::text::{printable, shortened};

/// Long enough to quote a database server's error message.
const SENTENCE_CHARACTERS: usize = 2000;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The file itself is wrong, and reading it again will not help.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// The source failed, which says nothing about the file.
    #[error(transparent)]
    Io(io::Error),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Fault {
    pub line: Option<u64>,
    /// In bytes from the start of the file's text, as UTF-8 with `\n` line ends.
    pub offset: Option<u64>,
    /// How many bytes are at fault. A reason does not keep it.
    #[serde(skip)]
    pub length: u64,
    pub table: Option<String>,
    pub id: Option<String>,
    pub column: Option<String>,
    pub value: Option<String>,
    /// Never holds the line, id or value, so that faults of one kind can be grouped by it.
    pub cause: String,
    pub advice: String,
    /// The further faults of the same record or file. These have no `others` of their own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<Fault>,
}

impl Fault {
    pub fn new(cause: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { cause: cause.into(), advice: advice.into(), ..Self::default() }
    }

    pub fn at_line(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }

    /// Does nothing if the fault has a more exact place already.
    pub fn or_at_bytes(self, bytes: Range<u64>) -> Self {
        match self.offset {
            Some(_) => self,
            None => Self { offset: Some(bytes.start), length: bytes.end - bytes.start, ..self },
        }
    }

    pub fn in_record(self, table: &str, id: Option<&str>) -> Self {
        Self { table: Some(truncated(table)), id: id.map(truncated), ..self }
    }

    pub fn in_column(self, column: &str) -> Self {
        Self { column: Some(truncated(column)), ..self }
    }

    pub fn with_value(self, value: &str) -> Self {
        Self { value: Some(truncated(value)), ..self }
    }

    /// This fault and its `others`.
    pub fn all(&self) -> impl Iterator<Item = &Self> {
        iter::once(self).chain(&self.others)
    }

    /// Adds further faults, as far as there is room for them.
    pub fn and<'a>(mut self, more: impl IntoIterator<Item = &'a Self>) -> Self {
        let room = MAX_FAULTS.saturating_sub(self.all().count());
        self.others.extend(more.into_iter().flat_map(Self::all).take(room).map(Self::alone));
        self
    }

    pub fn is_full(&self) -> bool {
        self.all().count() >= MAX_FAULTS
    }

    /// Without its `others`.
    pub fn alone(&self) -> Self {
        Self { others: Vec::new(), ..self.clone() }
    }

    /// The text of a `.reason.txt`: for each fault, a `Key: value` line for each fact that applies.
    pub fn reason(&self) -> String {
        // Correcting a value is no use in a file that lacks its end.
        let is_incomplete = self.all().any(|fault| fault.advice == RESEND_ADVICE);
        let paragraph = |fault: &Self| -> String {
            let advice = if is_incomplete { RESEND_ADVICE } else { &fault.advice };
            let facts = [("Cause", sentence(&fault.cause)), ("Advice", sentence(advice))];
            let offset = fault.offset.map(|offset| ("Offset", offset.to_string()));
            let facts = fault.position().chain(facts).chain(offset);
            facts.map(|(key, text)| format!("{key}: {text}\n")).collect()
        };
        let note =
            self.is_full().then(|| format!("No more than {MAX_FAULTS} faults are listed.\n"));
        self.all().map(paragraph).chain(note).collect::<Vec<_>>().join("\n")
    }

    /// Reads back a reason, whose faults are separated by blank lines.
    pub fn from_reason(reason: &str) -> Option<Self> {
        let mut lines = reason.lines();
        let mut faults = iter::from_fn(|| Self::read(&mut lines)).take(MAX_FAULTS);
        let first = faults.next()?;
        Some(Self { others: faults.collect(), ..first })
    }

    fn read<'a>(lines: impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut fault = Self::default();
        for line in lines {
            if line.trim().is_empty() && !fault.cause.is_empty() {
                break;
            }
            let Some((key, text)) = line.split_once(':') else { continue };
            let text = text.strip_prefix(' ').unwrap_or(text).to_owned();
            match key {
                "Line" => fault.line = text.parse().ok(),
                "Offset" => fault.offset = text.parse().ok(),
                "Table" => fault.table = Some(text),
                "Id" => fault.id = Some(text),
                "Column" => fault.column = Some(text),
                "Value" => fault.value = Some(text),
                "Cause" => fault.cause = text,
                "Advice" => fault.advice = text,
                _ => {}
            }
        }
        (!fault.cause.is_empty()).then_some(fault)
    }

    /// Such as `line 7, bettingoffer 12, odds = "two"`. It may be empty.
    pub fn location(&self) -> String {
        let [table, id, column, value] =
            [&self.table, &self.id, &self.column, &self.value].map(|it| it.as_deref().map(quoted));
        let record = table.map(|table| match id {
            Some(id) => format!("{table} {id}"),
            None => table,
        });
        let attribute = match (column, value) {
            (Some(column), Some(value)) => Some(format!("{column} = \"{value}\"")),
            (None, Some(value)) => Some(format!("\"{value}\"")),
            (column, None) => column,
        };
        let parts = [self.line.map(|line| format!("line {line}")), record, attribute];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    fn position(&self) -> impl Iterator<Item = (&'static str, String)> {
        let escaped = |text: &Option<String>| text.as_deref().map(quoted);
        let fields = [
            ("Line", self.line.map(|line| line.to_string())),
            ("Table", escaped(&self.table)),
            ("Id", escaped(&self.id)),
            ("Column", escaped(&self.column)),
            ("Value", escaped(&self.value)),
        ];
        fields.into_iter().filter_map(|(key, text)| Some((key, text?)))
    }
}

/// Feed text as a reason has it. Quoting it again changes nothing.
pub(super) fn quoted(text: &str) -> String {
    truncated(&printable(&truncated(text)))
}

fn truncated(text: &str) -> String {
    shortened(text, SHOWN_CHARACTERS)
}

fn sentence(text: &str) -> String {
    printable(&shortened(text, SENTENCE_CHARACTERS))
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = self.position().map(|(key, text)| match key {
            "Value" => format!("value \"{text}\""),
            _ => format!("{} {text}", key.to_lowercase()),
        });
        let position = fields.collect::<Vec<_>>().join(", ");
        if !position.is_empty() {
            write!(out, "{position}: ")?;
        }
        write!(out, "{}. {}", sentence(self.cause.trim_end_matches('.')), sentence(&self.advice))
    }
}

impl std::error::Error for Fault {}

/// Lets a fault travel up through the `Read` layers, from which `downcast` recovers it.
impl From<Fault> for io::Error {
    fn from(fault: Fault) -> Self {
        Self::other(ReadError::Fault(fault))
    }
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Io)
    }
}
