//! Reads just enough SQL to tell where a statement ends.

use std::ops::Range;

use super::Engine;

/// The lexical rules of a session.
#[derive(Debug, Clone, Copy)]
pub struct Syntax {
    engine: Engine,
    /// The quote characters inside which a backslash is an escape.
    escaping: &'static str,
}

impl Syntax {
    pub(super) fn of(engine: Engine, sql_mode: &str) -> Self {
        let escaping = match engine {
            Engine::Sqlite => "",
            Engine::MySql if sql_mode.contains("NO_BACKSLASH_ESCAPES") => "",
            Engine::MySql if sql_mode.contains("ANSI_QUOTES") => "'",
            Engine::MySql => "'\"",
        };
        Self { engine, escaping }
    }

    /// With the engine's default settings.
    pub fn default_for(engine: Engine) -> Self {
        Self::of(engine, "")
    }
}

/// The byte range of each statement. A statement ends at a semicolon outside quotes and comments.
pub(super) fn statements(sql: &str, syntax: Syntax) -> Vec<Range<usize>> {
    let (mut statements, mut start, mut at) = (Vec::new(), None, 0);
    while at <= sql.len() {
        let (length, token) = next_token(&sql[at..], syntax, start.is_none());
        match token {
            Token::End => {
                statements.extend(start.take().map(|start| start..sql[..at].trim_end().len()))
            }
            Token::Blank => {}
            Token::Word | Token::Other => start = start.or(Some(at)),
        }
        at += length;
    }
    statements
}

/// One statement's words outside quotes and comments.
pub(super) fn words(mut rest: &str, syntax: Syntax) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        loop {
            let (length, token) = next_token(rest, syntax, false);
            let (text, after) = rest.split_at_checked(length)?;
            rest = after;
            if token == Token::Word {
                return Some(text);
            }
        }
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Token {
    End,
    Blank,
    Word,
    Other,
}

/// The length and kind of the token that `rest` begins with.
fn next_token(rest: &str, syntax: Syntax, is_first: bool) -> (usize, Token) {
    let is_mysql = syntax.engine == Engine::MySql;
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
        // MySQL executes the text in such a comment, so it is read as code.
        _ if is_mysql && (rest.starts_with("/*!") || rest.starts_with("/*M!")) => (3, Token::Other),
        _ if rest.starts_with("/*") => (through("*/", 2), Token::Blank),
        Some(quote) if syntax.escaping.contains(quote) => {
            let mut escaped = false;
            let closes = |character: char| {
                let closes = character == quote && !escaped;
                escaped = character == '\\' && !escaped;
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
    use crate::db::dialect::name;

    fn split<'a>(sql: &'a str, sql_mode: &str) -> Vec<&'a str> {
        let syntax = Syntax::of(Engine::MySql, sql_mode);
        statements(sql, syntax).into_iter().map(|at| &sql[at]).collect()
    }

    #[test]
    fn no_feed_text_or_name_ends_a_statement_or_hides_its_end() {
        let pieces = [";", "'", "\"", "`", "\\", "\0", "-- ", "#", "/*", "*/", "/*!", "\n", "é"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: String =
                (0..random.u8(..6)).map(|_| random.choice(pieces).unwrap()).collect();
            let update = format!("UPDATE t SET {} = {}", name(&text), Engine::MySql.text(&text));
            let sql = format!("START TRANSACTION; {update};; {update}; COMMIT");
            let expected = ["START TRANSACTION", &update, &update, "COMMIT"];
            for sql_mode in ["", "ANSI_QUOTES", "NO_BACKSLASH_ESCAPES"] {
                assert_eq!(split(&sql, sql_mode), expected);
            }
        }
    }

    #[test]
    fn the_sql_mode_says_where_a_backslash_escapes() {
        let counts = |sql| {
            ["", "ANSI_QUOTES,ANSI", "ANSI_QUOTES,NO_BACKSLASH_ESCAPES"]
                .map(|sql_mode| split(sql, sql_mode).len())
        };
        assert_eq!(counts(r"DO '\'; DO 1"), [1, 1, 2]);
        assert_eq!(counts(r#"DO "\"; DO 1"#), [1, 2, 2]);
    }
}
