//! How each engine quotes names and values, and the few expressions that differ between them.
//!
//! Values travel as literals, not placeholders: a batch has more of them than any engine binds,
//! and each batch size would be a prepared statement of its own. [`Engine::push_text`] is the one
//! place where feed text enters SQL.

use std::fmt::{Display, Write};

use crate::catalog::Value;

pub const MYSQL_TABLE_OPTIONS: &str = " ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4";

/// From 1,000 on, MariaDB turns an IN list into a slower subquery.
pub const IDS_PER_SELECT: usize = 999;

/// MariaDB speaks MySQL's dialect; [`super::Connection::is_mariadb`] tells them apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    MySql,
    Sqlite,
}

/// MySQL: the `sql_mode` for our own SQL. Strict mode refuses a value instead of truncating it.
/// Zero dates are allowed, since the kit's tables have them as defaults. An id of 0 is stored as 0,
/// not replaced by AUTO_INCREMENT.
pub fn sql_mode(is_strict: bool) -> String {
    let strict = if is_strict { "STRICT_ALL_TABLES," } else { "" };
    format!("SESSION sql_mode = '{strict}NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'")
}

/// A quoted table or column name. Both engines read backticks.
pub fn name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// The items, separated by commas.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut sql = String::new();
    for (at, item) in items.into_iter().enumerate() {
        let _ = write!(sql, "{}{item}", if at == 0 { "" } else { "," });
    }
    sql
}

impl Engine {
    pub fn text(self, text: &str) -> String {
        let mut sql = String::new();
        self.push_text(&mut sql, text);
        sql
    }

    pub fn literal(self, value: &Value) -> String {
        let mut sql = String::new();
        self.push_literal(&mut sql, value);
        sql
    }

    pub fn push_literal(self, sql: &mut String, value: &Value) {
        match value {
            Value::Null => sql.push_str("NULL"),
            Value::Integer(number) => _ = write!(sql, "{number}"),
            // Debug is the shortest form that reads back exactly, with an exponent when huge.
            Value::Decimal(number) => _ = write!(sql, "{number:?}"),
            Value::Text(text) => self.push_text(sql, text),
        }
    }

    fn push_text(self, sql: &mut String, text: &str) {
        // What a backslash means depends on MySQL's sql_mode, and NUL ends SQLite's statement.
        // In hexadecimal neither can be misread.
        if memchr::memchr2(b'\\', 0, text.as_bytes()).is_some() {
            let (open, close) = self.either(("_utf8mb4 X'", "'"), ("CAST(X'", "' AS TEXT)"));
            sql.push_str(open);
            text.bytes().for_each(|byte| _ = write!(sql, "{byte:02x}"));
            sql.push_str(close);
            return;
        }
        for (at, part) in text.split('\'').enumerate() {
            sql.push_str(if at == 0 { "'" } else { "''" });
            sql.push_str(part);
        }
        sql.push('\'');
    }

    /// The database's clock in milliseconds since 1970, the one clock that all nodes share.
    pub fn now(self) -> &'static str {
        self.either(
            "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)",
            "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
        )
    }

    pub fn insert_ignore(self) -> &'static str {
        self.either("INSERT IGNORE", "INSERT OR IGNORE")
    }

    pub fn for_update(self) -> &'static str {
        self.either(" FOR UPDATE", "")
    }

    /// Ends an INSERT so that a row whose `key` exists has `columns` overwritten.
    pub fn or_update<'a>(self, key: &str, columns: impl Iterator<Item = &'a str>) -> String {
        let columns = columns.map(name);
        match self {
            Self::MySql => {
                let set = list(columns.map(|column| format!("{column}=VALUES({column})")));
                format!(" ON DUPLICATE KEY UPDATE {set}")
            }
            Self::Sqlite => {
                let set = list(columns.map(|column| format!("{column}=excluded.{column}")));
                format!(" ON CONFLICT({key}) DO UPDATE SET {set}")
            }
        }
    }

    pub fn either<T>(self, mysql: T, sqlite: T) -> T {
        match self {
            Self::MySql => mysql,
            Self::Sqlite => sqlite,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_literal() {
        assert_eq!(Engine::MySql.text("'a''; --"), "'''a''''; --'");
        assert_eq!(Engine::MySql.text("\\'"), "_utf8mb4 X'5c27'");
        assert_eq!(Engine::Sqlite.text("a\0"), "CAST(X'6100' AS TEXT)");
        assert_eq!(name("a`b"), "`a``b`");
    }
}
