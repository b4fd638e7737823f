//! What is wrong with a file, where, and what to do about it.

use std::{fmt, io};

use serde::Serialize;

use super::limits::SHOWN_CHARACTERS;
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Fault {
    pub line: Option<u64>,
    pub table: Option<String>,
    pub id: Option<String>,
    pub column: Option<String>,
    pub value: Option<String>,
    /// Never holds the line, id or value, so that faults of one kind can be grouped by it.
    pub cause: String,
    pub advice: String,
}

impl Fault {
    pub fn new(cause: impl Into<String>, advice: impl Into<String>) -> Self {
        let (cause, advice) = (cause.into(), advice.into());
        Self { line: None, table: None, id: None, column: None, value: None, cause, advice }
    }

    pub fn at_line(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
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

    /// The text of a `.reason.txt`: a `Key: value` line for each fact that applies.
    pub fn reason(&self) -> String {
        let sentences = [("Cause", sentence(&self.cause)), ("Advice", sentence(&self.advice))];
        self.position().chain(sentences).map(|(key, text)| format!("{key}: {text}\n")).collect()
    }

    /// Reads back the first fault of a reason, whose faults are separated by blank lines.
    pub fn from_reason(reason: &str) -> Option<Self> {
        let mut fault = Self::new("", "");
        for line in reason.lines() {
            if line.trim().is_empty() && !fault.cause.is_empty() {
                break;
            }
            let Some((key, text)) = line.split_once(':') else { continue };
            let text = text.strip_prefix(' ').unwrap_or(text).to_owned();
            match key {
                "Line" => fault.line = text.parse().ok(),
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

    fn position(&self) -> impl Iterator<Item = (&'static str, String)> {
        let escaped =
            |text: &Option<String>| text.as_deref().map(|text| printable(&truncated(text)));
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
