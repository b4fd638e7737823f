//! Reads just enough SQL to tell where a statement ends.

use std::ops::Range;

use super::Engine;

/// Where each statement stands. They end at a semicolon outside quotes and comments.
pub(super) fn statements(sql: &str, engine: Engine) -> Vec<Range<usize>> {
    let (mut statements, mut start, mut at) = (Vec::new(), None, 0);
    while at <= sql.len() {
        let (length, token) = next_token(&sql[at..], engine, start.is_none());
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
pub(super) fn words(mut rest: &str, engine: Engine) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        loop {
            let (length, token) = next_token(rest, engine, false);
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
    use crate::db::dialect::name;

    #[test]
    fn no_feed_text_or_name_ends_a_statement_or_hides_its_end() {
        let pieces = [";", "'", "\"", "`", "\\", "\0", "-- ", "#", "/*", "*/", "/*!", "\n", "é"];
        let mut chance = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: String =
                (0..chance.u8(..6)).map(|_| chance.choice(pieces).unwrap()).collect();
            let update = format!("UPDATE t SET {} = {}", name(&text), Engine::MySql.text(&text));
            let sql = format!("START TRANSACTION; {update};; {update}; COMMIT");
            let expected = ["START TRANSACTION", &update, &update, "COMMIT"];
            let found = statements(&sql, Engine::MySql).into_iter().map(|at| &sql[at]);
            assert_eq!(found.collect::<Vec<_>>(), expected);
        }
    }
}
