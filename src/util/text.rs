//! Makes feed text safe to show in a terminal, a log or a reason.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};

/// Escapes control characters and direction overrides, so that the text stays one harmless line.
pub fn printable(text: &str) -> String {
    escaped(text, controls_terminal, |character| character.escape_default().to_string())
}

/// Escapes the characters that JSON allows in a string but a terminal obeys. The value is
/// unchanged.
pub fn printable_json(json: &str) -> String {
    let is_left_raw = |character| character > '~' && controls_terminal(character);
    escaped(json, is_left_raw, |character| format!("\\u{:04x}", u32::from(character)))
}

fn controls_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str, needs_escape: fn(char) -> bool, escape: fn(char) -> String) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if needs_escape(character) {
            shown += &escape(character);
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

/// A hash of `content` that is safe in a header or a URL.
pub fn digest(content: &[u8]) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(content))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_line_breaks_are_shown_and_not_obeyed() {
        assert_eq!(printable("Malmö\x1b[2J\n\u{202e}"), "Malmö\\u{1b}[2J\\n\\u{202e}");
    }

    #[test]
    fn json_keeps_its_layout_and_its_meaning() {
        assert_eq!(printable_json("[\n\"ö\u{9b}\u{202e}\"]"), "[\n\"ö\\u009b\\u202e\"]");
    }

    #[test]
    fn text_is_shortened_between_characters() {
        assert_eq!(shortened("ååå", 2), "åå…");
        assert_eq!(shortened("åå", 2), "åå");
    }
}
