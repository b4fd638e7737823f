//! Reads a customer's SQL file into statements, and refuses those that would end the transaction.

use std::path::{Path, PathBuf};

use super::Engine;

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
const TELLING_WORDS: usize = 4;

/// The statements of a file, whatever they do.
pub fn read(path: &Path, engine: Engine) -> Result<Vec<Statement>, ScriptError> {
    let text = std::fs::read_to_string(path)
        .map_err(|source| ScriptError::Unreadable { path: path.to_owned(), source })?;
    Ok(split(text.trim_start_matches('\u{feff}'), engine))
}

/// The statements of a file that must run as one transaction.
pub fn read_transactional(path: &Path, engine: Engine) -> Result<Vec<Statement>, ScriptError> {
    let statements = read(path, engine)?;
    let objection = statements.iter().find_map(|it| Some((it.line, it.objection()?)));
    match objection {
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

    /// Whether it runs code that we cannot see.
    pub fn may_commit(&self) -> bool {
        ["CALL", "EXECUTE"].contains(&self.first_word())
    }

    fn objection(&self) -> Option<String> {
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
                "Remove it: the script already runs as one transaction, with the feed held still"
            }
            "SET" if has("AUTOCOMMIT") => "Remove it: the script already runs as one transaction",
            "ANALYZE" | "OPTIMIZE" | "REPAIR" | "CHECK" | "FLUSH" | "RESET" | "GRANT"
            | "REVOKE" | "VACUUM" => "Run it from a scheduled job of its own",
            _ => return None,
        };
        Some(format!("{} would end the script's transaction. {advice}", self.first_word()))
    }
}

/// Cuts at each semicolon outside quotes and comments.
fn split(text: &str, engine: Engine) -> Vec<Statement> {
    let mut statements = Vec::new();
    let (mut start, mut words, mut at) = (None, Vec::new(), 0);
    while at <= text.len() {
        let rest = &text[at..];
        let (length, token) = next_token(rest, engine, start.is_none());
        match token {
            Token::End => statements.extend(start.take().map(|start| Statement {
                line: 1 + text[..start].matches('\n').count(),
                sql: text[start..at].trim_end().to_owned(),
                words: std::mem::take(&mut words),
            })),
            Token::Blank => {}
            Token::Word | Token::Other => start = start.or(Some(at)),
        }
        if token == Token::Word && words.len() < TELLING_WORDS {
            words.push(rest[..length].to_ascii_uppercase());
        }
        at += length;
    }
    statements
}

#[derive(Clone, Copy, PartialEq)]
enum Token {
    End,
    Blank,
    Word,
    Other,
}

fn next_token(rest: &str, engine: Engine, is_first: bool) -> (usize, Token) {
    let is_mysql = engine == Engine::MySql;
    let through = |end: &str, from: usize| {
        rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len())
    };
    // To MySQL, `1--1` is a subtraction. Its client takes `--note` before a statement as a comment.
    let dashes = rest.strip_prefix("--").is_some_and(|after| {
        !is_mysql
            || is_first
            || after.chars().next().is_none_or(|next| next.is_whitespace() || next == '-')
    });
    match rest.chars().next() {
        None | Some(';') => (1, Token::End),
        Some(first) if dashes || (is_mysql && first == '#') => (through("\n", 0), Token::Blank),
        // MySQL runs what stands in such a comment, so it is read as code.
        _ if is_mysql && (rest.starts_with("/*!") || rest.starts_with("/*M!")) => (3, Token::Other),
        _ if rest.starts_with("/*") => (through("*/", 2), Token::Blank),
        Some(quote @ ('\'' | '"')) if is_mysql => {
            let mut escaped = false;
            let closes = |it: char| {
                let closes = it == quote && !escaped;
                escaped = it == '\\' && !escaped;
                closes
            };
            (rest[1..].find(closes).map_or(rest.len(), |at| at + 2), Token::Other)
        }
        Some('\'' | '"' | '`') => (through(&rest[..1], 1), Token::Other),
        Some(first) if first.is_ascii_alphabetic() => {
            let end = rest.find(|it: char| !it.is_ascii_alphanumeric() && it != '_');
            (end.unwrap_or(rest.len()), Token::Word)
        }
        Some(first) => {
            (first.len_utf8(), if first.is_whitespace() { Token::Blank } else { Token::Other })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_semicolon_in_quotes_or_comments_ends_nothing() {
        let text = "-- it's; over\r\nSELECT ';', 'a\\';', `;`;;\r\n/* ; */ # don't;\nCALL p(1--1)\n-- the end";
        let statements = split(text, Engine::MySql);
        let found: Vec<_> = statements.iter().map(|it| (it.line, it.sql.as_str())).collect();
        assert_eq!(found, [(2, "SELECT ';', 'a\\';', `;`"), (4, "CALL p(1--1)\n-- the end")]);
        assert_eq!(split("SELECT '\\'; --x;\nSELECT 2", Engine::Sqlite).len(), 2);
        assert_eq!(split("--TRUNCATE t;\n--it's off\nDO 1", Engine::MySql)[0].sql, "DO 1");
    }

    #[test]
    fn what_would_commit_is_refused_with_what_to_write_instead() {
        let objection = |sql| split(sql, Engine::MySql)[0].objection().unwrap_or_default();
        assert!(objection("/* x */ truncate t").contains("DELETE FROM"));
        assert!(objection("DELIMITER //\nCREATE PROCEDURE p() BEGIN END //").contains("CALL"));
        for sql in [
            "/*!40000 ALTER TABLE t DISABLE KEYS */",
            "COMMIT",
            "SET @@autocommit=1",
            "DROP TABLE t",
        ] {
            assert!(objection(sql).contains("transaction"), "{sql}");
        }
        for sql in ["CREATE TEMPORARY TABLE t (a INT)", "SELECT TRUNCATE(1.5, 0)", "ROLLBACK TO s"]
        {
            assert_eq!(objection(sql), "", "{sql}");
        }
    }
}
