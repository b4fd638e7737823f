//! A result row that looks the same from every engine.

use jiff::Timestamp;
use sqlx::mysql::MySqlRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{Column, Row as _, TypeInfo, ValueRef};

use crate::catalog::Value;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Row(pub Vec<Value>);

impl Row {
    pub fn value(&self, at: usize) -> &Value {
        self.0.get(at).unwrap_or(&Value::Null)
    }

    /// NULL reads as 0. MySQL gives sums as decimals, which are read too.
    pub fn integer(&self, at: usize) -> i64 {
        match self.value(at) {
            Value::Integer(number) => *number,
            Value::Decimal(number) => *number as i64,
            Value::Text(text) => text.parse().unwrap_or(0),
            Value::Null => 0,
        }
    }

    pub fn count(&self, at: usize) -> u64 {
        self.integer(at).try_into().unwrap_or(0)
    }

    /// NULL reads as empty.
    pub fn text(&self, at: usize) -> &str {
        self.value(at).as_text().unwrap_or("")
    }

    /// A time that is kept as milliseconds since 1970.
    pub fn time(&self, at: usize) -> Option<Timestamp> {
        Timestamp::from_millisecond(self.value(at).as_integer()?).ok()
    }

    /// Decodes the text protocol, which sends every value as text.
    pub(super) fn from_mysql(row: &MySqlRow) -> Result<Self, sqlx::Error> {
        let cells = row.columns().iter().map(|column| {
            let Some(bytes) = row.try_get_unchecked::<Option<&[u8]>, _>(column.ordinal())? else {
                return Ok(Value::Null);
            };
            let text = String::from_utf8_lossy(bytes);
            let number = match column.type_info().name().trim_end_matches(" UNSIGNED") {
                "BIGINT" | "INT" | "MEDIUMINT" | "SMALLINT" | "TINYINT" | "BOOLEAN" | "YEAR" => {
                    text.parse().ok().map(Value::Integer)
                }
                "DOUBLE" | "FLOAT" | "DECIMAL" => text.parse().ok().map(Value::Decimal),
                _ => None,
            };
            Ok(number.unwrap_or_else(|| Value::Text(text.into())))
        });
        cells.collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn from_sqlite(row: &SqliteRow) -> Result<Self, sqlx::Error> {
        let cells = (0..row.len()).map(|at| {
            let cell = row.try_get_raw(at)?;
            Ok(match cell.type_info().name() {
                _ if cell.is_null() => Value::Null,
                "INTEGER" => Value::Integer(row.try_get_unchecked(at)?),
                "REAL" => Value::Decimal(row.try_get_unchecked(at)?),
                _ => Value::Text(String::from_utf8_lossy(row.try_get_unchecked(at)?).into()),
            })
        });
        cells.collect::<Result<_, _>>().map(Self)
    }
}
