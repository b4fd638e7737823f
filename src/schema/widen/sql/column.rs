//! Decides whether a column is narrower than the catalog's, and what it should become.

use serde::Serialize;

use crate::catalog::{Column, Kind, Limit};
use crate::db::ddl;
use crate::db::live_schema::LiveColumn;

/// A wider VARCHAR in utf8mb4 would take a quarter of the 64 KB that a row may have.
const WIDEST_VARCHAR: usize = 4000;
/// For an ENUM where the catalog expects a number.
const CODE_CHARACTERS: usize = 255;

/// How a column will one day refuse what the provider sends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Weakness {
    Enum,
    CharacterSet,
    NarrowText,
    SmallInteger,
    FewDecimals,
    Timestamp,
}

#[derive(Debug, Clone, Serialize)]
pub struct Widening {
    pub column: String,
    pub from: String,
    pub to: String,
    pub weaknesses: Vec<Weakness>,
    /// In characters, if it becomes text; `usize::MAX` for a TEXT type.
    #[serde(skip)]
    pub width: Option<usize>,
}

pub fn widening(live: &LiveColumn, wanted: &Column) -> Option<Widening> {
    let (base, actual) = (live.base_type(), live.to_column());
    let mut width = None;
    let (to, weaknesses) = match (actual.kind, wanted.kind) {
        _ if live.is_generated() => return None,
        (Kind::Text, _) if live.charset.is_empty() => return None,
        (Kind::Text, _) | (Kind::Integer, Kind::Text) => {
            let (characters, weaknesses) = wider_text(live, &actual, wanted);
            let sql_type = match characters {
                _ if base == "longtext" => "LONGTEXT".to_owned(),
                ..=WIDEST_VARCHAR => format!("VARCHAR({characters})"),
                _ => "MEDIUMTEXT".to_owned(),
            };
            width = Some(if characters > WIDEST_VARCHAR { usize::MAX } else { characters });
            let collation = utf8mb4_equivalent(&live.collation);
            (format!("{sql_type} CHARACTER SET utf8mb4 COLLATE {collation}"), weaknesses)
        }
        (Kind::Integer, Kind::Integer) if base != "bigint" => {
            let padded = live.sql_type.contains("zerofill");
            let size = live.sql_type.find('(').filter(|_| padded).map(|at| &live.sql_type[at..]);
            (format!("BIGINT{}", size.unwrap_or("")), vec![Weakness::SmallInteger])
        }
        // A FLOAT stays: as a DOUBLE, its stored 2.1 would read 2.0999999046325684.
        (Kind::Integer | Kind::Decimal, Kind::Decimal)
            if base != "float" && (actual.kind == Kind::Integer || actual.limit != Limit::None) =>
        {
            ("DOUBLE".to_owned(), vec![Weakness::FewDecimals])
        }
        (Kind::DateTime, _) if base == "timestamp" => {
            (live.sql_type.replacen("timestamp", "DATETIME", 1), vec![Weakness::Timestamp])
        }
        _ => return None,
    };
    let from = match (base.as_str(), live.charset.as_str()) {
        ("enum" | "set", charset) => format!("{base} {charset}"),
        (_, "") => live.sql_type.clone(),
        (_, charset) => format!("{} {charset}", live.sql_type),
    };
    (!weaknesses.is_empty()).then(|| Widening {
        column: live.name.clone(),
        from,
        to,
        weaknesses,
        width,
    })
}

/// The width that the column should have, and its current weaknesses.
fn wider_text(live: &LiveColumn, actual: &Column, wanted: &Column) -> (usize, Vec<Weakness>) {
    let needed = match (wanted.kind, &wanted.limit) {
        (_, Limit::Characters(max)) => *max,
        (Kind::Text, _) => usize::MAX,
        _ => CODE_CHARACTERS,
    };
    let base = live.base_type();
    let is_list = ["enum", "set"].contains(&base.as_str());
    let (has, keeps) = match (base.as_str(), &actual.limit) {
        (_, Limit::Characters(max)) => (*max, *max),
        ("mediumtext" | "longtext", _) => (usize::MAX, usize::MAX),
        ("text", _) => (65_535 / 4, usize::MAX),
        _ => (0, 0),
    };
    let found = [
        (is_list, Weakness::Enum),
        (!is_list && !["utf8mb4", ""].contains(&live.charset.as_str()), Weakness::CharacterSet),
        (!is_list && has < needed, Weakness::NarrowText),
    ];
    let weaknesses =
        found.into_iter().filter_map(|(applies, weakness)| applies.then_some(weakness));
    (needed.max(keeps), weaknesses.collect())
}

/// The collation that sorts and compares most like the old one.
fn utf8mb4_equivalent(collation: &str) -> String {
    let (charset, rules) = collation.split_once('_').unwrap_or_default();
    let rules = match (charset, rules) {
        ("utf8mb4", _) => rules,
        (_, "general_mysql500_ci" | "tolower_ci") => "general_ci",
        ("utf8" | "utf8mb3", _) => rules,
        _ if rules.ends_with("bin") || rules.ends_with("_cs") => "bin",
        _ => "general_ci",
    };
    format!("utf8mb4_{rules}")
}

impl Widening {
    /// Takes what SHOW CREATE TABLE prints after the column's name.
    pub(super) fn definition(&self, live: &LiveColumn, shown: &str) -> String {
        ddl::retyped(live, shown, &self.to, self.width == Some(usize::MAX))
    }
}
