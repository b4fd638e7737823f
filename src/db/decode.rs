//! Reads rows into tuples. A wrong number of columns, a wrong type or an unexpected NULL is an
//! error, so that a changed query cannot quietly give zeros.

use jiff::Timestamp;

use super::{Connection, DbError, Row};
use crate::catalog::Value;

pub trait FromValue: Sized {
    fn from_value(value: Value) -> Option<Self>;
}

pub trait FromRow: Sized {
    fn from_row(row: Row) -> Option<Self>;
}

impl Connection {
    pub async fn all<T: FromRow>(&mut self, sql: &str) -> Result<Vec<T>, DbError> {
        self.query(sql).await?.into_iter().map(Row::decode).collect()
    }

    pub async fn first<T: FromRow>(&mut self, sql: &str) -> Result<Option<T>, DbError> {
        self.query(sql).await?.into_iter().next().map(Row::decode).transpose()
    }

    /// For a query that always has a row, such as a count.
    pub async fn one<T: FromRow>(&mut self, sql: &str) -> Result<T, DbError> {
        self.first(sql).await?.ok_or_else(unexpected::<T>)
    }
}

impl Row {
    pub fn decode<T: FromRow>(self) -> Result<T, DbError> {
        T::from_row(self).ok_or_else(unexpected::<T>)
    }

    /// One value of a row whose width is not fixed.
    pub fn get<T: FromValue>(&self, at: usize) -> Result<T, DbError> {
        self.0.get(at).cloned().and_then(T::from_value).ok_or_else(unexpected::<T>)
    }
}

fn unexpected<T>() -> DbError {
    DbError::UnexpectedRow(std::any::type_name::<T>())
}

impl FromValue for Value {
    fn from_value(value: Value) -> Option<Self> {
        Some(value)
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Option<Self> {
        if value == Value::Null { Some(None) } else { T::from_value(value).map(Some) }
    }
}

impl FromValue for i64 {
    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Integer(number) => Some(number),
            // MySQL gives sums as decimals.
            Value::Decimal(number) => (number.fract() == 0.0).then_some(number as i64),
            // A customer's table may keep ids as text.
            Value::Text(text) => text.parse().ok(),
            Value::Null => None,
        }
    }
}

impl FromValue for u64 {
    fn from_value(value: Value) -> Option<Self> {
        i64::from_value(value)?.try_into().ok()
    }
}

impl FromValue for bool {
    fn from_value(value: Value) -> Option<Self> {
        i64::from_value(value).map(|number| number != 0)
    }
}

impl FromValue for String {
    fn from_value(value: Value) -> Option<Self> {
        if let Value::Text(text) = value { Some(text.into()) } else { None }
    }
}

/// Our tables keep times as milliseconds since 1970.
impl FromValue for Timestamp {
    fn from_value(value: Value) -> Option<Self> {
        Self::from_millisecond(i64::from_value(value)?).ok()
    }
}

impl<T: FromValue> FromRow for T {
    fn from_row(row: Row) -> Option<Self> {
        <(T,)>::from_row(row).map(|(value,)| value)
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: FromValue, $($rest: FromValue),*> FromRow for ($first, $($rest),*) {
            fn from_row(row: Row) -> Option<Self> {
                let mut values = row.0.into_iter();
                let tuple = ($first::from_value(values.next()?)?, $($rest::from_value(values.next()?)?),*);
                values.next().is_none().then_some(tuple)
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_width_type_or_null_is_an_error() {
        let row = || Row(vec![Value::Decimal(7.0), Value::Text("a".into()), Value::Null]);
        assert_eq!(row().decode::<(u64, String, Option<bool>)>().unwrap(), (7, "a".into(), None));
        assert!(row().decode::<(u64, String)>().is_err());
        assert!(row().decode::<(u64, String, Value, Value)>().is_err());
        assert!(row().decode::<(u64, i64, Value)>().is_err());
        assert!(row().decode::<(u64, String, i64)>().is_err());
        assert!(row().get::<Value>(3).is_err());
    }
}
