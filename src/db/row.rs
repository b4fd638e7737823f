//! A result row that looks the same from every engine.

use sqlx::mysql::MySqlRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{Column, Row as _, TypeInfo, ValueRef};

use crate::catalog::Value;

/// A double holds every whole number of this many digits.
const EXACT_DIGITS: usize = 15;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Row(pub Vec<Value>);

impl Row {
    pub fn value(&self, at: usize) -> &Value {
        self.0.get(at).unwrap_or(&Value::Null)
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
                "DOUBLE" | "FLOAT" => text.parse().ok().map(Value::Decimal),
                "DECIMAL" => exact_number(&text),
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

/// A `DECIMAL`, which is also the type of a sum of integers. `None` if no number could hold the
/// digits before its point.
fn exact_number(text: &str) -> Option<Value> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if whole.trim_start_matches('-').len() <= EXACT_DIGITS {
        return text.parse().ok().map(Value::Decimal);
    }
    whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0')).map(Value::Integer)
}
