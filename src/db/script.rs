//! Reads a customer's SQL file into statements, and refuses those that would end the transaction.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{Syntax, tokens};

#[derive(Debug, thiserror::Error)]
pub enum ScriptError {
    #[error("cannot read {}: {source}. Check that it exists, is readable and is saved as UTF-8", path.display())]
    Unreadable { path: PathBuf, source: std::io::Error },
    #[error("{}, line {line}: {problem}", path.display())]
    Unsuitable { path: PathBuf, line: usize, problem: String },
}

#[derive(Debug, PartialEq)]
pub struct Statement {
    pub line: usize,
    pub sql: String,
    /// Its first words, in upper case and without comments.
    words: Vec<String>,
}

/// Enough to read `CREATE OR REPLACE TEMPORARY`.
const LEADING_WORDS: usize = 4;

/// The statements of a file, whatever they do.
pub fn read(path: &Path, syntax: Syntax) -> Result<Vec<Statement>, ScriptError> {
    let text = std::fs::read_to_string(path)
        .map_err(|source| ScriptError::Unreadable { path: path.to_owned(), source })?;
    Ok(split(text.trim_start_matches('\u{feff}'), syntax))
}

/// The statements of a file that must run as one transaction.
pub fn read_transactional(path: &Path, syntax: Syntax) -> Result<Vec<Statement>, ScriptError> {
    let statements = read(path, syntax)?;
    let refusal =
        statements.iter().find_map(|statement| Some((statement.line, statement.refusal()?)));
    match refusal {
        Some((line, problem)) => {
            Err(ScriptError::Unsuitable { path: path.to_owned(), line, problem })
        }
        None => Ok(statements),
    }
}

impl Statement {
    pub fn new(line: usize, sql: String) -> Self {
        Self { line, sql, words: Vec::new() }
    }

    pub fn first_word(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    /// Whether the statement runs code that we cannot inspect.
    pub fn may_commit(&self) -> bool {
        ["CALL", "EXECUTE"].contains(&self.first_word())
    }

    /// Whether the statement changes only session state, which later statements may rely on.
    pub fn changes_session(&self) -> bool {
        let words: Vec<_> = self.words.iter().map(String::as_str).collect();
        matches!(
            words[..],
            ["USE", ..]
                | ["CREATE" | "DROP", "TEMPORARY" | "TEMP", ..]
                | ["CREATE", "OR", "REPLACE", "TEMPORARY"]
                | ["SET", "SQL_MODE", ..]
                | ["SET", "SESSION", "SQL_MODE", ..]
        )
    }

    /// The name after CALL, as it is written.
    pub fn procedure(&self) -> Option<&str> {
        let (call, rest) = self.sql.split_at_checked("CALL".len())?;
        rest.split('(').next().filter(|_| call.eq_ignore_ascii_case("CALL"))
    }

    fn refusal(&self) -> Option<String> {
        let has = |word: &str| self.words.iter().any(|it| it == word);
        let second = self.words.get(1).map_or("", String::as_str);
        let advice = match self.first_word() {
            "DELIMITER" => {
                return Some(
                    "DELIMITER is a command of the mysql client, not SQL. Create the procedure once \
                     with that client, and write CALL name(); here"
                        .into(),
                );
            }
            "TRUNCATE" => "Write DELETE FROM the table instead",
            "CREATE" | "DROP" if has("TEMPORARY") || ["TEMP", "PREPARE"].contains(&second) => {
                return None;
            }
            "CREATE" | "DROP" | "ALTER" | "RENAME" => {
                "Run it once by hand, and fill the table here with DELETE and INSERT. \
                 CREATE TEMPORARY TABLE is allowed"
            }
            "ROLLBACK" if has("TO") => return None,
            "BEGIN" if second == "NOT" => {
                "Put the block into a procedure, and write CALL name(); here"
            }
            "BEGIN" | "START" | "COMMIT" | "END" | "ROLLBACK" | "XA" | "LOCK" | "UNLOCK" => {
                "Remove it: the script already runs as one transaction, during which the feed waits"
            }
            "SET" if has("AUTOCOMMIT") => "Remove it: the script already runs as one transaction",
            "ANALYZE" | "OPTIMIZE" | "REPAIR" | "CHECK" | "FLUSH" | "RESET" | "GRANT"
            | "REVOKE" | "VACUUM" => "Run it from a scheduled job of its own",
            _ => return None,
        };
        Some(format!("{} would end the script's transaction. {advice}", self.first_word()))
    }
}

fn split(text: &str, syntax: Syntax) -> Vec<Statement> {
    let statement = |range: Range<usize>| Statement {
        line: 1 + text[..range.start].matches('\n').count(),
        words: tokens::words(&text[range.clone()], syntax)
            .take(LEADING_WORDS)
            .map(str::to_ascii_uppercase)
            .collect(),
        sql: text[range].to_owned(),
    };
    tokens::statements(text, syntax).into_iter().map(statement).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::Engine;

    #[test]
    fn a_semicolon_in_quotes_or_comments_ends_nothing() {
        let text = "-- it's; over\r\nSELECT ';', 'a\\';', `;`;;\r\n/* ; */ # don't;\nCALL p(1--1)\n-- the end";
        let statements = split(text, Syntax::default_for(Engine::MySql));
        let found: Vec<_> = statements.iter().map(|it| (it.line, it.sql.as_str())).collect();
        assert_eq!(found, [(2, "SELECT ';', 'a\\';', `;`"), (4, "CALL p(1--1)\n-- the end")]);
        assert_eq!(
            split("SELECT '\\'; --x;\nSELECT 2", Syntax::default_for(Engine::Sqlite)).len(),
            2
        );
        assert_eq!(
            split("--TRUNCATE t;\n--it's off\nDO 1", Syntax::default_for(Engine::MySql))[0].sql,
            "DO 1"
        );
    }

    #[test]
    fn what_would_commit_is_refused_with_what_to_write_instead() {
        let refusal =
            |sql| split(sql, Syntax::default_for(Engine::MySql))[0].refusal().unwrap_or_default();
        assert!(refusal("/* x */ truncate t").contains("DELETE FROM"));
        assert!(refusal("DELIMITER //\nCREATE PROCEDURE p() BEGIN END //").contains("CALL"));
        for sql in [
            "/*!40000 ALTER TABLE t DISABLE KEYS */",
            "COMMIT",
            "SET @@autocommit=1",
            "DROP TABLE t",
        ] {
            assert!(refusal(sql).contains("transaction"), "{sql}");
        }
        for sql in ["CREATE TEMPORARY TABLE t (a INT)", "SELECT TRUNCATE(1.5, 0)", "ROLLBACK TO s"]
        {
            assert_eq!(refusal(sql), "", "{sql}");
        }
    }
}
