//! What a file holds besides records: drift, and the windows of its subscription updates.

use std::collections::HashMap;

use jiff::tz::TimeZone;
use serde::Serialize;

use super::element::Element;
use super::limits::{MAX_DRIFT_ENTRIES, MAX_UPDATES, SHOWN_CHARACTERS, SHOWN_NAME_CHARACTERS};
use super::time;
use crate::util::text::shortened;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct FileMetadata {
    /// In order of first appearance.
    pub drift: Vec<DriftEntry>,
    /// Occurrences of drift for which the list had no room.
    pub drift_overflow: u64,
    pub updates: Vec<SubscriptionUpdate>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct DriftEntry {
    pub kind: DriftKind,
    /// The table, or in lower case the name of an element that has none.
    pub table: String,
    /// The attribute as first written; empty for the other kinds.
    pub name: String,
    pub count: u64,
    /// The first value that was not empty.
    pub sample: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DriftKind {
    /// An attribute without a column.
    Attribute,
    /// An element with an id, but without a table.
    Record,
    /// What no table could hold: text in an element, or an unknown element without an id.
    Text,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SubscriptionUpdate {
    pub subscription: String,
    pub last_push: Option<String>,
    pub current_push: Option<String>,
}

impl DriftKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Attribute => "attribute",
            Self::Record => "record",
            Self::Text => "text",
        }
    }
}

/// Collects a file's metadata, within the limits.
#[derive(Default)]
pub struct Collector {
    pub metadata: FileMetadata,
    /// The index of each drift entry, by its names in lower case.
    indexes: HashMap<(DriftKind, String, String), usize>,
}

impl Collector {
    pub fn drift(&mut self, kind: DriftKind, table: &str, name: &str, sample: &str) {
        let table = truncated(table, SHOWN_NAME_CHARACTERS);
        let name = truncated(name, SHOWN_NAME_CHARACTERS);
        let key = (kind, table.to_lowercase(), name.to_lowercase());
        let drift = &mut self.metadata.drift;
        let index = self.indexes.get(&key).copied().unwrap_or(drift.len());
        if index == MAX_DRIFT_ENTRIES {
            self.metadata.drift_overflow += 1;
            return;
        }
        if index == drift.len() {
            self.indexes.insert(key, index);
            drift.push(DriftEntry { kind, table, name, count: 0, sample: String::new() });
        }
        let entry = &mut drift[index];
        entry.count += 1;
        if entry.sample.is_empty() {
            entry.sample = truncated(sample, SHOWN_CHARACTERS);
        }
    }

    /// The provider does not specify these attributes, so what cannot be read is left out.
    pub fn update(&mut self, element: &Element<'_>, zone: &TimeZone) {
        let text = |name| element.attribute(name)?.value().ok();
        let moment = |name| time::date_time(text(name)?.trim(), zone).ok()?.map(String::from);
        let subscription = text("subscriptionid").unwrap_or_default();
        let update = SubscriptionUpdate {
            subscription: truncated(subscription.trim(), SHOWN_NAME_CHARACTERS),
            last_push: moment("last_push"),
            current_push: moment("current_push"),
        };
        let updates = &mut self.metadata.updates;
        if updates.len() < MAX_UPDATES {
            updates.push(update);
        } else if let Some(last) =
            updates.iter_mut().rfind(|u| u.subscription == update.subscription)
        {
            // Stretching the last window keeps the next file from looking like a gap.
            last.current_push = update.current_push;
        }
    }
}

/// At most `limit` characters, the ellipsis included.
fn truncated(text: &str, limit: usize) -> String {
    shortened(text, limit - 1)
}
