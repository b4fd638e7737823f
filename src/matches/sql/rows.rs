//! Feed rows, read by column name. A column that the table lacks reads as NULL.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::catalog::Value;
use crate::db::dialect::{IDS_PER_SELECT, list};
use crate::db::{Code, Connection, DbError, Row};
use crate::matches::model::{Named, RowValue};

pub struct FeedRow {
    columns: Arc<[String]>,
    row: Row,
}

/// Rows by id.
#[derive(Default)]
pub struct Rows(pub BTreeMap<i64, FeedRow>);

impl FeedRow {
    fn value(&self, column: &str) -> &Value {
        let at = self.columns.iter().position(|name| name.eq_ignore_ascii_case(column));
        at.and_then(|at| self.row.0.get(at)).unwrap_or(&Value::Null)
    }

    pub fn id(&self) -> i64 {
        self.integer("id").unwrap_or(0)
    }

    pub fn is(&self, column: &str, code: &str) -> bool {
        self.value(column).as_text() == Some(code)
    }

    /// `None` if it is empty, which is what the kit stores for no value.
    pub fn text(&self, column: &str) -> Option<String> {
        let value = Some(self.value(column)).filter(|value| **value != Value::Null);
        value.map(Value::to_string).filter(|text| !text.is_empty())
    }

    pub fn integer(&self, column: &str) -> Option<i64> {
        self.value(column).as_integer().or_else(|| self.text(column)?.parse().ok())
    }

    pub fn decimal(&self, column: &str) -> Option<f64> {
        match self.value(column) {
            Value::Decimal(number) => Some(*number),
            _ => self.text(column)?.parse().ok(),
        }
    }

    /// The provider sends 0 for no reference.
    pub fn reference(&self, column: &str) -> Option<i64> {
        self.integer(column).filter(|id| *id != 0)
    }

    pub fn named(&self) -> Named {
        Named { id: self.id(), name: self.text("name") }
    }
}

impl Rows {
    /// The rows that are not deleted, and whose `column` is one of `ids`.
    pub async fn read(
        connection: &mut Connection,
        table: &str,
        column: &str,
        ids: BTreeSet<i64>,
    ) -> Result<Self, DbError> {
        Ok(Self::read_with_deleted(connection, table, column, ids).await?.without_deleted())
    }

    /// The rows that are not deleted, and that belong to one of `ids` in the table `owner`.
    pub async fn read_owned(
        connection: &mut Connection,
        table: &str,
        owner: &str,
        ids: BTreeSet<i64>,
    ) -> Result<Self, DbError> {
        Self::read(connection, table, &format!("object = '{owner}' AND objectFK"), ids).await
    }

    /// `key` is the SQL that goes before `IN (ids)`.
    pub async fn read_with_deleted(
        connection: &mut Connection,
        table: &str,
        key: &str,
        ids: BTreeSet<i64>,
    ) -> Result<Self, DbError> {
        let mut rows = Self::default();
        for ids in Vec::from_iter(ids).chunks(IDS_PER_SELECT) {
            let sql = format!("SELECT * FROM `{table}` WHERE {key} IN ({})", list(ids));
            let reply = match connection.call(&sql, connection.timeout(), usize::MAX).await {
                // The kit has only the tables that its customer subscribed to.
                Err(error) if table != "event" && is_missing_table(&error) => break,
                reply => reply?,
            };
            let columns: Arc<[String]> = reply.columns.into();
            let found = reply.rows.into_iter().map(|row| FeedRow { columns: columns.clone(), row });
            rows.0.extend(found.map(|row| (row.id(), row)));
        }
        Ok(rows)
    }

    fn without_deleted(mut self) -> Self {
        self.0.retain(|_, row| !row.is("del", "yes"));
        self
    }

    /// The rows that these refer to in `table`, through the usual column `<table>FK`.
    pub async fn parents(&self, connection: &mut Connection, table: &str) -> Result<Self, DbError> {
        Self::read(connection, table, "id", self.references(&format!("{table}FK"))).await
    }

    pub fn iter(&self) -> impl Iterator<Item = &FeedRow> {
        self.0.values()
    }

    pub fn ids(&self) -> BTreeSet<i64> {
        self.0.keys().copied().collect()
    }

    pub fn references(&self, column: &str) -> BTreeSet<i64> {
        self.iter().filter_map(|row| row.reference(column)).collect()
    }

    /// The row that `child` refers to in `column`.
    pub fn parent_of(&self, child: &FeedRow, column: &str) -> Option<&FeedRow> {
        self.0.get(&child.reference(column)?)
    }

    pub fn name_for(&self, child: &FeedRow, column: &str) -> Option<String> {
        self.parent_of(child, column)?.text("name")
    }

    /// Each parent's values by key. Of two rows with one key, the one that changed last counts.
    pub fn values_by(
        &self,
        parent: &str,
        key: impl Fn(&FeedRow) -> Option<String>,
    ) -> BTreeMap<i64, BTreeMap<String, RowValue>> {
        let mut oldest_first = Vec::from_iter(self.iter());
        oldest_first.sort_by_cached_key(|row| row.text("ut"));
        let mut values = BTreeMap::<_, BTreeMap<_, _>>::new();
        for row in oldest_first {
            let Some((parent, key)) = row.integer(parent).zip(key(row)) else { continue };
            let value = RowValue { id: row.id(), value: row.text("value").unwrap_or_default() };
            values.entry(parent).or_default().insert(key, value);
        }
        values
    }
}

pub fn is_missing_table(error: &DbError) -> bool {
    error.has_code(&[Code::NoSuchTable]) || error.server_message().starts_with("no such table")
}
