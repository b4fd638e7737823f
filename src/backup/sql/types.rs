//! Which MySQL type a backup column needs. It must take whatever the feed's column takes, or a
//! trigger would refuse a good row, and it must keep what it has, so it is never narrowed.

use crate::db::live_schema::LiveColumn;

/// No number or time is longer when written out.
const MAX_SCALAR_LENGTH: u64 = 80;
/// The digits that a DOUBLE keeps of any decimal.
const DOUBLE_DIGITS: u64 = 15;
/// The digits of the largest BIGINT UNSIGNED.
const INTEGER_DIGITS: u64 = 20;

#[derive(Debug, Clone, PartialEq)]
pub struct SqlType {
    name: String,
    charset: String,
    collation: String,
}

enum Family {
    Integer {
        min: i128,
        max: i128,
    },
    Decimal {
        digits: u64,
        places: u64,
    },
    Float,
    Time {
        places: u64,
    },
    /// In characters: how many always fit, and how many fit at best.
    Text {
        always: u64,
        ever: u64,
    },
    Bytes,
    Other,
}

impl SqlType {
    pub fn of(column: &LiveColumn) -> Self {
        let (charset, collation) = (column.charset.clone(), column.collation.clone());
        Self { name: column.sql_type.clone(), charset, collation }
    }

    /// The type for a copy of `column`. ENUM and SET become text, which accepts a choice that is
    /// added later, and the empty value that a non-strict server stores for a wrong choice.
    pub fn for_copy_of(column: &LiveColumn) -> Self {
        let name = match column.base_type().as_str() {
            "enum" => "varchar(255)",
            "set" => "text",
            _ => &column.sql_type,
        };
        Self { name: name.to_owned(), ..Self::of(column) }
    }

    pub fn as_sql(&self) -> String {
        let mut sql = self.name.clone();
        for (clause, value) in [("CHARACTER SET", &self.charset), ("COLLATE", &self.collation)] {
            if !value.is_empty() {
                sql += &format!(" {clause} {value}");
            }
        }
        sql
    }

    /// The type that holds both this type's values and `other`'s. `None` if this type already does.
    pub fn widened_for(&self, other: &Self) -> Option<Self> {
        if self.holds(other) {
            return None;
        }
        let plain = ["bigint", "decimal(20,0)", "double", "datetime(6)"].map(|it| named(it, ""));
        let text = ["varchar(255)", "longtext"].map(|it| named(it, "utf8mb4"));
        let mut candidates = [other.clone()].into_iter().chain(plain).chain(text);
        let narrowest =
            candidates.find(|candidate| candidate.holds(self) && candidate.holds(other));
        Some(narrowest.unwrap_or_else(|| named("longblob", "")))
    }

    pub fn is_bytes(&self) -> bool {
        matches!(self.family(), Family::Bytes)
    }

    /// Shortens a VARCHAR to `characters`.
    pub fn at_most(self, characters: u64) -> Self {
        match self.family() {
            Family::Text { ever, .. } if self.base() == "varchar" && ever > characters => {
                Self { name: format!("varchar({characters})"), ..self }
            }
            _ => self,
        }
    }

    /// Whether it is a TEXT or BLOB type.
    pub fn is_large(&self) -> bool {
        self.base().ends_with("text") || self.base().ends_with("blob")
    }

    /// A condition that this type can hold the SQL expression `value` unchanged, whatever type the
    /// value has now. `None` for the types that feed data is not kept in.
    pub fn fits(&self, value: &str) -> Option<String> {
        let as_text = |value: &str| format!("CAST(CONVERT({value} USING utf8mb4) AS BINARY)");
        let survives = |cast: String| format!("{} = {}", as_text(&cast), as_text(value));
        let sizes = self.name.split_once('(').and_then(|(_, rest)| rest.rsplit_once(')'));
        let sizes = sizes.map(|(sizes, _)| sizes);
        let decimal = sizes.map(|sizes| format!("CAST({value} AS DECIMAL({sizes}))"));
        let recoded = format!("CONVERT({value} USING {})", self.charset);
        let sign =
            if self.name.contains("unsigned") { format!(" AND {value} >= 0") } else { "".into() };
        Some(match (self.base(), self.family()) {
            ("enum", _) => {
                format!("CONVERT({value} USING utf8mb4) COLLATE utf8mb4_bin IN ('', {})", sizes?)
            }
            (_, Family::Integer { min, max }) => {
                let whole = format!("CAST({value} AS DECIMAL(65))");
                format!("{whole} BETWEEN {min} AND {max} AND {}", survives(whole.clone()))
            }
            ("float", _) => {
                // A FLOAT is read with as many digits as it holds, so 2.1 stays 2.1.
                let float = format!("CAST(LEAST(ABS({value}), 3e38) AS FLOAT)");
                let read = decimal.unwrap_or_else(|| format!("CAST({float} AS CHAR) + 0"));
                format!("({float} = ABS({value}) OR ABS({read}) = ABS({value})){sign}")
            }
            (_, Family::Decimal { .. } | Family::Float) => {
                format!("{} = {value}{sign}", decimal.unwrap_or_else(|| format!("{value} + 0")))
            }
            ("date", _) => format!("CAST({value} AS CHAR) REGEXP '^[0-9-]{{10}}( 00:00:00)?$'"),
            (base, Family::Time { places }) => {
                let (first, last) =
                    if base == "timestamp" { ("1970-01-02", "2038-01-18") } else { ("0000", "A") };
                format!(
                    "CAST({value} AS CHAR) LIKE '0000-00-00%' OR CAST({value} AS CHAR) \
                     BETWEEN '{first}' AND '{last}' AND CAST({value} AS DATETIME({places})) = {value}"
                )
            }
            (base, Family::Text { ever, .. }) => {
                let length = if self.is_large() { "LENGTH" } else { "CHAR_LENGTH" };
                let stored =
                    if base == "char" { format!("RTRIM({recoded})") } else { recoded.clone() };
                format!("{length}({recoded}) <= {ever} AND {}", survives(stored))
            }
            ("blob", _) => format!("LENGTH({value}) < 1 << 16"),
            ("mediumblob" | "longblob", _) => format!("LENGTH({value}) < 1 << 24"),
            _ => return None,
        })
    }

    fn holds(&self, other: &Self) -> bool {
        use Family::{Bytes, Decimal, Float, Integer, Other, Text, Time};
        let is_unicode = self.charset == "utf8mb4";
        if self.name == "longblob" || (&self.name, &self.charset) == (&other.name, &other.charset) {
            return true;
        }
        match (self.family(), other.family()) {
            (Integer { min, max }, Integer { min: low, max: high }) => min <= low && high <= max,
            (Decimal { .. }, _) if self.name.contains("unsigned") => false,
            (Decimal { digits, places }, Integer { .. }) => digits - places >= INTEGER_DIGITS,
            (Decimal { digits, places }, Decimal { digits: all, places: after }) => {
                places >= after && digits - places >= all - after
            }
            (Float, Float) => self.name == "double",
            (Float, Decimal { digits, .. }) => self.name == "double" && digits <= DOUBLE_DIGITS,
            (Float, Integer { max, .. }) => self.name == "double" && max <= u32::MAX.into(),
            (Time { places }, Time { places: theirs }) => {
                places >= theirs && [other.base(), "datetime"].contains(&self.base())
            }
            (Text { .. }, Bytes) => false,
            (Text { .. }, _) if self.name == "longtext" && is_unicode => true,
            (Text { always, .. }, Text { ever, .. }) => {
                // CHAR drops trailing spaces.
                let keeps_spaces = self.base() != "char" || other.base() == "char";
                always >= ever && keeps_spaces && (is_unicode || self.charset == other.charset)
            }
            (Text { .. }, Other) => false,
            (Text { always, .. }, _) => always >= MAX_SCALAR_LENGTH,
            _ => false,
        }
    }

    fn base(&self) -> &str {
        self.name.split(['(', ' ']).next().unwrap_or("")
    }

    fn family(&self) -> Family {
        let sizes = self.name.split(['(', ')']).nth(1).unwrap_or("");
        let size = |at| sizes.split(',').nth(at).and_then(|it| it.parse().ok()).unwrap_or(0);
        let integer = |bits: u32| {
            let min = if self.name.contains("unsigned") { 0 } else { -(1 << (bits - 1)) };
            Family::Integer { min, max: min + (1 << bits) - 1 }
        };
        // The limit is in bytes, and a character takes up to four.
        let text = |bits: u32| Family::Text { always: (1 << bits) / 4 - 1, ever: (1 << bits) - 1 };
        match self.base() {
            "tinyint" => integer(8),
            "smallint" => integer(16),
            "mediumint" => integer(24),
            "int" => integer(32),
            "bigint" => integer(64),
            "decimal" => Family::Decimal { digits: size(0), places: size(1) },
            "float" | "double" => Family::Float,
            "date" | "datetime" | "timestamp" => Family::Time { places: size(0) },
            "char" | "varchar" => Family::Text { always: size(0), ever: size(0) },
            "tinytext" => text(8),
            "text" => text(16),
            "mediumtext" => text(24),
            "longtext" => text(32),
            "json" | "time" | "year" | "uuid" | "inet4" | "inet6" => Family::Other,
            _ => Family::Bytes,
        }
    }
}

fn named(name: &str, charset: &str) -> SqlType {
    SqlType { name: name.to_owned(), charset: charset.to_owned(), collation: String::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> SqlType {
        let (name, charset) = text.split_once('/').unwrap_or((text, ""));
        named(name, charset)
    }

    /// What the backup has, what the feed has now, and what the backup becomes.
    const CASES: [(&str, &str, Option<&str>); 15] = [
        ("int(11)", "int(10)", None),
        ("int", "bigint", Some("bigint")),
        ("bigint", "tinyint", None),
        ("int unsigned", "int", Some("bigint")),
        ("bigint unsigned", "bigint", Some("decimal(20,0)")),
        ("decimal(5,2)", "decimal(5,3)", Some("double")),
        ("float", "double", Some("double")),
        ("timestamp", "datetime", Some("datetime")),
        ("date", "timestamp", Some("datetime(6)")),
        ("varchar(50)/latin1", "varchar(50)/utf8mb4", Some("varchar(50)/utf8mb4")),
        ("varchar(90)/latin1", "varchar(50)/utf8mb4", Some("varchar(255)/utf8mb4")),
        ("text/latin1", "text/utf8mb4", Some("longtext/utf8mb4")),
        ("varchar(1000)/utf8mb4", "int", None),
        ("int", "varchar(20)/utf8mb4", Some("varchar(255)/utf8mb4")),
        ("blob", "text/utf8mb4", Some("longblob")),
    ];

    #[test]
    fn a_column_grows_to_hold_both_its_old_and_its_new_values() {
        for (backup, feed, expected) in CASES {
            let widened = parse(backup).widened_for(&parse(feed));
            assert_eq!(widened, expected.map(parse), "{backup} for {feed}");
        }
    }

    #[test]
    fn one_widening_is_always_enough() {
        let types: Vec<_> = CASES.iter().flat_map(|case| [case.0, case.1]).map(parse).collect();
        for backup in &types {
            for feed in &types {
                let widened = backup.widened_for(feed).unwrap_or_else(|| backup.clone());
                assert!(widened.holds(backup) && widened.holds(feed), "{backup:?} for {feed:?}");
            }
        }
    }
}
