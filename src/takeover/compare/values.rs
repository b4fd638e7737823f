//! Whether two cells mean the same, in columns that may have different types.

use crate::catalog::{FLOAT_PRECISION, Kind, Limit, Value, without_zero_fraction};
use crate::db::live_schema::LiveColumn;

pub type Cell<'a> = (&'a LiveColumn, &'a Value);

pub fn agree(here: Cell, there: Cell) -> bool {
    if here.1 == there.1 || (is_empty(here, there.1) && is_empty(there, here.1)) {
        return true;
    }
    let either = |test: &dyn Fn(&LiveColumn) -> bool| test(here.0) || test(there.0);
    match (here.1, there.1) {
        (Value::Null, _) | (_, Value::Null) => false,
        (Value::Decimal(a), Value::Decimal(b)) => {
            either(&|it| it.base_type() == "float") && (a - b).abs() <= a.abs() * FLOAT_PRECISION
        }
        (Value::Text(a), Value::Text(b)) => {
            if either(&|it| matches!(it.to_column().limit, Limit::Choices(_))) {
                a.trim().to_lowercase() == b.trim().to_lowercase()
            } else {
                either(&|it| it.to_column().kind == Kind::DateTime) && trim_time(a) == trim_time(b)
            }
        }
        (a, b) => a.to_string() == b.to_string(),
    }
}

/// Whether a cell holds what stands in for "not sent". The kit also turns an empty attribute
/// into zero, whatever the column's default.
fn is_empty((column, value): Cell, other: &Value) -> bool {
    let is_zero = *value == Value::Integer(0) || *value == Value::Decimal(0.0);
    column.is_blank(value) || (is_zero && !column.nullable && *other == Value::Null)
}

/// Removes a zero fraction and a midnight time, which only some column types print.
fn trim_time(time: &str) -> &str {
    without_zero_fraction(time).trim_end_matches(" 00:00:00")
}
