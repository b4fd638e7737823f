//! Makes feed text safe to show in a terminal, a log or a reason.

/// Escapes control characters and direction overrides, so that the text stays one inert line.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let steers = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || steers {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// The first `limit` characters, with an ellipsis if there were more.
pub fn shortened(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_line_breaks_are_shown_and_not_obeyed() {
        assert_eq!(printable("Malmö\x1b[2J\n\u{202e}"), "Malmö\\u{1b}[2J\\n\\u{202e}");
    }

    #[test]
    fn text_is_shortened_between_characters() {
        assert_eq!(shortened("ååå", 2), "åå…");
        assert_eq!(shortened("åå", 2), "åå");
    }
}
