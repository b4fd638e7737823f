//! Feed rows, read by column name. A column that the table lacks reads as NULL.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::catalog::Value;
use crate::changes::{Entry, Op};
use crate::db::{Reply, Row};
use crate::matches::meaning;
use crate::matches::model::{Named, RowValue, RowValues};

#[derive(Clone)]
pub struct FeedRow {
    columns: Arc<[String]>,
    row: Row,
    pub translation: Option<String>,
}

/// Rows by id.
#[derive(Default)]
pub struct Rows(pub BTreeMap<i64, FeedRow>);

impl FeedRow {
    pub fn all(reply: Reply) -> impl Iterator<Item = Self> {
        let columns: Arc<[String]> = reply.columns.into();
        let rows = reply.rows.into_iter();
        rows.map(move |row| Self { columns: Arc::clone(&columns), row, translation: None })
    }

    fn value(&self, column: &str) -> &Value {
        let at = self.columns.iter().position(|name| name.eq_ignore_ascii_case(column));
        at.and_then(|at| self.row.0.get(at)).unwrap_or(&Value::Null)
    }

    /// The row as it was after `entry`. What an update lacks stays as it is here.
    pub fn apply(&mut self, entry: &Entry) {
        if entry.op == Op::Insert {
            let cells = self.columns.iter().zip(&mut self.row.0);
            cells
                .filter(|(name, _)| !name.eq_ignore_ascii_case("id"))
                .for_each(|it| *it.1 = Value::Null);
        }
        let del = if entry.del { "yes" } else { "no" };
        let values = entry.values.iter().map(|(column, value)| (&**column, value.as_deref()));
        for (column, value) in values.chain([("del", Some(del))]) {
            let at = self.columns.iter().position(|name| name.eq_ignore_ascii_case(column));
            if let Some(cell) = at.and_then(|at| self.row.0.get_mut(at)) {
                *cell = value.map_or(Value::Null, |text| Value::Text(text.into()));
            }
        }
    }

    pub fn id(&self) -> i64 {
        self.integer("id").unwrap_or(0)
    }

    pub fn is(&self, column: &str, code: &str) -> bool {
        self.value(column).as_text() == Some(code)
    }

    pub fn is_deleted(&self) -> bool {
        self.is("del", "yes")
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

    pub fn time(&self, column: &str, zone: &TimeZone) -> Option<Timestamp> {
        meaning::instant(self.value(column).as_text()?, zone)
    }

    pub fn name(&self) -> Option<String> {
        self.translation.clone().or_else(|| self.text("name"))
    }

    pub fn named(&self) -> Named {
        Named { id: self.id(), name: self.name() }
    }
}

impl Rows {
    pub fn without_deleted(mut self) -> Self {
        self.0.retain(|_, row| !row.is_deleted());
        self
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
        self.parent_of(child, column)?.name()
    }

    /// The rows of each parent.
    pub fn by(&self, parent: &str) -> BTreeMap<i64, Vec<&FeedRow>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (parent, row) in self.iter().filter_map(|row| Some((row.integer(parent)?, row))) {
            groups.entry(parent).or_default().push(row);
        }
        groups
    }

    /// Of two rows that say the same thing, the later one in this order counts.
    pub fn oldest_first(&self) -> Vec<&FeedRow> {
        let mut rows = Vec::from_iter(self.iter());
        rows.sort_by(|one, other| one.value("ut").as_text().cmp(&other.value("ut").as_text()));
        rows
    }

    /// Each parent's values by key.
    pub fn values_by(
        &self,
        parent: &str,
        key: impl Fn(&FeedRow) -> Option<String>,
    ) -> BTreeMap<i64, RowValues> {
        let mut values = BTreeMap::<_, RowValues>::new();
        for row in self.oldest_first() {
            let Some((parent, key)) = row.integer(parent).zip(key(row)) else { continue };
            let value = RowValue { id: row.id(), value: row.text("value").unwrap_or_default() };
            values.entry(parent).or_default().insert(key, value);
        }
        values
    }
}
