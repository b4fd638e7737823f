//! Makes feed text safe to show in a terminal, a log or a reason.

/// Escapes control characters and direction overrides, so that the text stays one inert line.
pub fn printable(text: &str) -> String {
    escaped(text, steers_a_terminal, |character| character.escape_default().to_string())
}

/// The same JSON, with the characters escaped that JSON allows in a string but a terminal obeys.
pub fn printable_json(json: &str) -> String {
    let is_left_raw = |character| character > '~' && steers_a_terminal(character);
    escaped(json, is_left_raw, |character| format!("\\u{:04x}", u32::from(character)))
}

fn steers_a_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str, is_active: fn(char) -> bool, escape: fn(char) -> String) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_active(character) {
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
