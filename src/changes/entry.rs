//! An entry as readers see it, and the filter that picks entries.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::Cursor;

#[derive(Debug, Serialize)]
pub struct Entry {
    pub cursor: Cursor,
    /// When it was written, by the database's clock.
    pub at: Timestamp,
    pub table: Arc<str>,
    pub id: i64,
    #[serde(rename = "match")]
    pub match_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_match: Option<i64>,
    pub n: Option<i64>,
    pub ut: Option<String>,
    pub del: bool,
    pub last_of_file: bool,
    /// The record's other attributes.
    #[serde(serialize_with = "as_map")]
    pub values: Vec<(Arc<str>, Option<String>)>,
    /// The attributes that were too long to be logged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub omitted: Vec<Arc<str>>,
    pub file: Option<Arc<str>>,
}

/// An empty list admits everything.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub matches: Vec<i64>,
    /// As the catalog names them.
    pub tables: Vec<String>,
}

impl Entry {
    /// About how many bytes it takes, in memory or as JSON.
    pub(super) fn weight(&self) -> usize {
        let texts = self.values.iter().flat_map(|(_, value)| value).map(String::len);
        size_of::<Self>() + size_of_val(&self.values[..]) + texts.sum::<usize>()
    }
}

impl Filter {
    pub(super) fn admits(&self, entry: &Entry) -> bool {
        let mut matches = entry.match_id.iter().chain(&entry.previous_match);
        (self.matches.is_empty() || matches.any(|id| self.matches.contains(id)))
            && self.admits_table(&entry.table)
    }

    pub(super) fn admits_table(&self, table: &str) -> bool {
        self.tables.is_empty() || self.tables.iter().any(|wanted| wanted == table)
    }
}

fn as_map<S: Serializer>(values: &[(Arc<str>, Option<String>)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(values.iter().map(|(column, value)| (column, value)))
}
