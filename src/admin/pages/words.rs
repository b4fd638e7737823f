//! Counts, times, sentences and links, as every page puts them.

use indicatif::HumanCount;
use jiff::Timestamp;
use maud::{Markup, html};

use crate::monitoring::{age, roughly};
use crate::text::printable;

/// `1 file`, `2,000 files`.
pub fn counted(count: impl TryInto<u64>, one: &str, many: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{} {}", HumanCount(count), if count == 1 { one } else { many })
}

pub fn files(count: impl TryInto<u64>) -> String {
    counted(count, "file", "files")
}

pub fn ago(then: Timestamp) -> Markup {
    html! {
        time datetime=(format!("{then:.0}")) title=(clock(then)) {
            (roughly(age(then, Timestamp::now()))) " ago"
        }
    }
}

pub fn clock(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// A message as a sentence, with what it has in backticks set as code.
pub fn sentence(message: &str) -> Markup {
    let text = capitalised(message.trim_end().trim_end_matches('.'));
    html! {
        @for (at, part) in text.split('`').enumerate() {
            @if at % 2 == 1 { code { (part) } } @else { (part) }
        }
        "."
    }
}

/// A first word that is a name or a path, such as `push.allow`, stays as it is spelled.
pub fn capitalised(text: &str) -> String {
    let mut text = printable(text);
    let is_word = text.split(' ').next().is_some_and(|word| !word.contains(['.', '_', '/']));
    if let Some(first) = text.get_mut(..1).filter(|_| is_word) {
        first.make_ascii_uppercase();
    }
    text
}

pub fn link(page: &str, query: &[(&str, &str)]) -> String {
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    format!("{page}?{query}")
}
