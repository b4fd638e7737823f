//! Formats times, sentences and links for the pages.

use jiff::Timestamp;
use maud::{Markup, html};

use crate::status::Status;
use crate::util::text::printable;
use crate::util::wording::{age, roughly};

pub fn ago(then: Timestamp) -> Markup {
    html! {
        time datetime=(format!("{then:.0}")) title=(clock(then)) {
            (roughly(age(then, Timestamp::now()))) " ago"
        }
    }
}

fn clock(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// Capitalises a message, ends it with a full stop, and sets text in backticks as code.
pub fn sentence(message: &str) -> Markup {
    let text = capitalised(message.trim_end().trim_end_matches('.'));
    html! {
        @for (at, part) in text.split('`').enumerate() {
            @if at % 2 == 1 { code { (part) } } @else { (part) }
        }
        "."
    }
}

/// Like [`sentence`], but only points to the overview's alert if one has said it already.
pub fn unless_alerted(status: &Status, message: &str) -> Markup {
    match status.alerts.iter().find(|alert| alert.cause.contains(message)) {
        Some(alert) => html! { "See " a href="#alerts" { (printable(&alert.title)) } " above." },
        None => sentence(message),
    }
}

/// Leaves a first word unchanged if it is a name or a path, such as `push.allow`.
pub fn capitalised(text: &str) -> String {
    let mut text = printable(text);
    let is_of_name = |it: char| it.is_ascii_digit() || "._/-".contains(it);
    let is_word = text.split(' ').next().is_some_and(|word| !word.contains(is_of_name));
    if let Some(first) = text.get_mut(..1).filter(|_| is_word) {
        first.make_ascii_uppercase();
    }
    text
}

pub fn link(page: &str, query: &[(&str, &str)]) -> String {
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    format!("{page}?{query}")
}
