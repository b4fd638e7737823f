//! An entry as readers see it, and the filter that picks entries.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use super::Cursor;

/// One change to one row.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = ChangeEntry)]
pub struct Entry {
    /// Pass it as `after` to get what follows.
    #[schema(value_type = String)]
    pub cursor: Cursor,
    /// When it was written, by the database's clock.
    pub at: Timestamp,
    pub op: Op,
    #[schema(value_type = String)]
    pub table: Arc<str>,
    /// The row's id.
    pub id: i64,
    /// The event that the row belongs to, if any.
    #[serde(rename = "match")]
    #[schema(required)]
    pub match_id: Option<i64>,
    /// Only if the row has moved from another match.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub previous_match: Option<i64>,
    /// The row's version after the change.
    #[schema(required)]
    pub n: Option<i64>,
    /// The provider's time of that version, in the feed's zone.
    #[schema(required)]
    pub ut: Option<String>,
    /// The provider has withdrawn the row, or it was purged.
    pub del: bool,
    /// Whether this is the last entry of its file, or of a purge's transaction.
    pub last_of_file: bool,
    /// The record's other attributes. One that is absent here is unchanged.
    #[serde(serialize_with = "as_map")]
    #[schema(value_type = BTreeMap<String, Option<String>>)]
    pub values: Vec<(Arc<str>, Option<String>)>,
    /// The attributes that were too long to be logged, if there are any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<String>, required = false)]
    pub omitted: Vec<Arc<str>>,
    /// The name of the file that brought the change.
    #[schema(value_type = Option<String>, required)]
    pub file: Option<Arc<str>>,
}

/// Whether the row is new, has changed, or was removed by retention.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = ChangeOp)]
pub enum Op {
    Insert,
    Update,
    Purge,
}

/// An empty list admits everything.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub matches: Vec<i64>,
    /// As the catalog names them.
    pub tables: Vec<String>,
    /// The ids of rows.
    pub ids: Vec<i64>,
}

impl Op {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Purge => "purge",
        }
    }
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
        self.admits_row([entry.match_id, entry.previous_match], entry.id)
            && self.admits_table(&entry.table)
    }

    /// `matches` are the row's present and previous ones.
    pub(super) fn admits_row(&self, matches: [Option<i64>; 2], id: i64) -> bool {
        (self.matches.is_empty() || matches.iter().flatten().any(|it| self.matches.contains(it)))
            && (self.ids.is_empty() || self.ids.contains(&id))
    }

    pub(super) fn admits_table(&self, table: &str) -> bool {
        self.tables.is_empty() || self.tables.iter().any(|wanted| wanted == table)
    }
}

fn as_map<S: Serializer>(values: &[(Arc<str>, Option<String>)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(values.iter().map(|(column, value)| (column, value)))
}
