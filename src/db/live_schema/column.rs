//! A column of a live table, and the catalog column that it corresponds to.

use serde::{Deserialize, Serialize};

use crate::catalog::{Column, Kind, Limit, Value};
use crate::db::{DbError, Row};

/// A column as the server describes it. The backup stores it as JSON, so a field keeps its name.
#[derive(Debug, Clone, PartialEq, Hash, Serialize, Deserialize)]
pub struct LiveColumn {
    pub name: String,
    /// As in `varchar(50)` or `int(10) unsigned`.
    pub sql_type: String,
    pub nullable: bool,
    /// A literal without its quotes, or an expression.
    pub default: Option<String>,
    /// MySQL's `EXTRA`, in lower case: `auto_increment`, `on update ...`, `stored generated`. We
    /// add `json` for MariaDB's JSON columns.
    pub extra: String,
    pub charset: String,
    pub collation: String,
}

impl LiveColumn {
    /// Returns the table's name too.
    pub(super) fn from_row(row: Row, quotes_defaults: bool) -> Result<(String, Self), DbError> {
        let (table, name, sql_type, nullable, default, extra, charset, collation) = row.decode()?;
        let [extra, charset, collation] =
            [extra, charset, collation].map(Option::<String>::unwrap_or_default);
        let default: Option<String> = default;
        let default = match default.as_deref() {
            Some("NULL") if quotes_defaults => None,
            Some(quoted) if quotes_defaults && quoted.starts_with('\'') => unquote(quoted).next(),
            _ => default,
        };
        let extra = extra.to_ascii_lowercase();
        Ok((table, Self { name, sql_type, nullable, default, extra, charset, collation }))
    }

    pub fn is_generated(&self) -> bool {
        self.extra.contains("stored generated") || self.extra.contains("virtual generated")
    }

    /// The type without its size, in lower case.
    pub fn base_type(&self) -> String {
        self.sql_type.split(['(', ' ']).next().unwrap_or("").to_ascii_lowercase()
    }

    pub fn to_column(&self) -> Column {
        let sizes = self.sql_type.split(['(', ')']).nth(1).unwrap_or("");
        let size = |at| sizes.split(',').nth(at).and_then(|size| size.trim().parse().ok());
        let (kind, limit) = match self.base_type().as_str() {
            "bigint" | "int" | "integer" | "mediumint" | "smallint" | "tinyint" | "year" => {
                (Kind::Integer, Limit::None)
            }
            "double" | "float" | "real" | "decimal" | "numeric" => {
                (Kind::Decimal, size(1).map_or(Limit::None, Limit::DecimalPlaces))
            }
            "datetime" | "timestamp" => (Kind::DateTime, Limit::None),
            "date" => (Kind::Date, Limit::None),
            "enum" => (Kind::Text, Limit::Choices(unquote(&self.sql_type).collect())),
            "varchar" | "char" => (Kind::Text, size(0).map_or(Limit::None, Limit::Characters)),
            _ => (Kind::Text, Limit::None),
        };
        let fallback = if self.nullable { Value::Null } else { self.default_or_zero(kind, &limit) };
        let required =
            !self.nullable && self.default.is_none() && !self.extra.contains("auto_incr");
        let is_inexact = matches!(&*self.base_type(), "float" | "char");
        Column { name: self.name.clone(), kind, limit, fallback, required, is_inexact }
    }

    /// Whether `value` is what the column holds when the feed has sent nothing for it.
    pub fn is_blank(&self, value: &Value) -> bool {
        let is_zero_date = |column: &Column| {
            matches!(column.kind, Kind::DateTime | Kind::Date)
                && value.as_text().is_some_and(|time| time.starts_with("0000-00-00"))
        };
        if *value == Value::Null {
            return true;
        }
        let column = self.to_column();
        let has_placeholder = !self.nullable || self.default.is_some();
        is_zero_date(&column)
            || (has_placeholder && *value == self.default_or_zero(column.kind, &column.limit))
    }

    fn default_or_zero(&self, kind: Kind, limit: &Limit) -> Value {
        let default = self.default.as_deref();
        // A time's default can be an expression such as CURRENT_TIMESTAMP.
        let time = default.filter(|time| time.starts_with(|first: char| first.is_ascii_digit()));
        let text = match (kind, limit) {
            (Kind::Integer, _) => {
                return Value::Integer(default.and_then(|it| it.parse().ok()).unwrap_or(0));
            }
            (Kind::Decimal, _) => {
                return Value::Decimal(default.and_then(|it| it.parse().ok()).unwrap_or(0.0));
            }
            (Kind::DateTime, _) => time.unwrap_or("0000-00-00 00:00:00"),
            (Kind::Date, _) => time.unwrap_or("0000-00-00"),
            (Kind::Text, Limit::Choices(choices)) => {
                default.or(choices.first().map(String::as_str)).unwrap_or("")
            }
            (Kind::Text, _) => default.unwrap_or(match self.base_type().as_str() {
                "time" => "00:00:00",
                base if base == "json" || self.extra.ends_with("json") => "null",
                _ => "",
            }),
        };
        Value::Text(text.into())
    }
}

/// The texts between single quotes, as in `enum('no','yes')`.
fn unquote(sql: &str) -> impl Iterator<Item = String> {
    let mut rest = sql.chars().peekable();
    std::iter::from_fn(move || {
        rest.find(|character| *character == '\'')?;
        let mut text = String::new();
        while let Some(character) = rest.next() {
            if character == '\'' && rest.next_if_eq(&'\'').is_none() {
                break;
            }
            text.push(character);
        }
        Some(text)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn not_null(sql_type: &str, default: Option<&str>) -> Column {
        let text = |text: &str| Value::Text(text.into());
        let default = default.map_or(Value::Null, text);
        let mut row = vec![text("t"), text("c"), text(sql_type), Value::Integer(0), default];
        row.resize(8, Value::Null);
        LiveColumn::from_row(Row(row), true).unwrap().1.to_column()
    }

    #[test]
    fn a_not_null_column_falls_back_to_its_default_or_zero() {
        assert_eq!(not_null("int(10) unsigned", Some("652")).fallback, Value::Integer(652));
        assert_eq!(not_null("varchar(9)", Some("'it''s'")).fallback, Value::Text("it's".into()));
        let timestamp = not_null("timestamp", Some("current_timestamp()"));
        assert_eq!(timestamp.fallback, Value::Text("0000-00-00 00:00:00".into()));
        let choice = not_null("enum('no','a,(b)','')", None);
        assert_eq!(choice.limit, Limit::Choices(vec!["no".into(), "a,(b)".into(), String::new()]));
        assert_eq!((choice.fallback, choice.required), (Value::Text("no".into()), true));
    }
}
