//! Picks the `xml` fields out of a URL-encoded form, a chunk at a time.
//!
//! The result does not depend on where the chunks are split, and at most two bytes of a value are
//! held back between them.

use percent_encoding::percent_decode;

use super::content_type::FEED_FIELD;
use super::literal::{Literal, Stop};

/// The field's name with every letter escaped, and one byte more to tell a longer name from it.
const MAX_NAME_LENGTH: usize = 3 * FEED_FIELD.len() + 1;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Piece {
    /// An `xml` field starts.
    Begin,
    Bytes(Vec<u8>),
    /// The field that has just ended was not decoded, but has what may be escapes.
    Escapes,
}

#[derive(Debug, Default)]
pub(super) struct Decoder {
    state: State,
    /// The name so far, or the start of an escape that a chunk's end has cut.
    pending: Vec<u8>,
    literal: Literal,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
enum State {
    #[default]
    Start,
    NotAForm,
    Name,
    OtherValue,
    ValueStart,
    Value,
    /// After `xml=<`.
    Literal,
}

fn is_space_or_bom(byte: u8) -> bool {
    byte.is_ascii_whitespace() || "\u{feff}".as_bytes().contains(&byte)
}

impl Decoder {
    /// Whether the body starts like XML or gzip, and not with a field's name.
    pub fn is_not_a_form(&self) -> bool {
        self.state == State::NotAForm
    }

    /// Decodes the next chunk; `None` is the end of the body.
    pub fn decode(&mut self, chunk: Option<&[u8]>) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let Some(mut rest) = chunk else {
            pieces.extend((self.state == State::Value).then(|| self.value(&[], true)));
            pieces.extend(self.literal.has_escapes().then_some(Piece::Escapes));
            return pieces;
        };
        while let Some(&first) = rest.first() {
            self.state = match self.state {
                State::Start if first.is_ascii_graphic() && first != b'<' => State::Name,
                State::Start | State::NotAForm => {
                    rest = &[];
                    State::NotAForm
                }
                State::Name => {
                    rest = &rest[1..];
                    let next = self.name(first);
                    pieces.extend((next == State::ValueStart).then_some(Piece::Begin));
                    next
                }
                State::ValueStart if first == b'<' => State::Literal,
                // Blank lines or a byte order mark may come first, and decide nothing.
                State::ValueStart if is_space_or_bom(first) => {
                    let length = rest.iter().take_while(|byte| is_space_or_bom(**byte)).count();
                    pieces.push(Piece::Bytes(rest[..length].to_vec()));
                    rest = &rest[length..];
                    State::ValueStart
                }
                State::ValueStart => State::Value,
                State::Literal => {
                    let stop = self.literal.scan(rest);
                    let (value, after) = rest.split_at(stop.map_or(rest.len(), |(at, _)| at));
                    pieces.push(Piece::Bytes(value.to_vec()));
                    rest = after;
                    match stop.map(|(_, stop)| (stop, std::mem::take(&mut self.literal))) {
                        None => State::Literal,
                        Some((Stop::Encoded, _)) => State::Value,
                        Some((Stop::End, literal)) => {
                            pieces.extend(literal.has_escapes().then_some(Piece::Escapes));
                            State::Name
                        }
                    }
                }
                state @ (State::Value | State::OtherValue) => {
                    let end = memchr::memchr(b'&', rest);
                    if state == State::Value {
                        pieces.push(self.value(&rest[..end.unwrap_or(rest.len())], end.is_some()));
                    }
                    rest = end.map_or(&[], |end| &rest[end + 1..]);
                    end.map_or(state, |_| State::Name)
                }
            };
        }
        pieces
    }

    fn name(&mut self, byte: u8) -> State {
        if byte != b'=' && byte != b'&' {
            self.pending.push(byte);
            self.pending.truncate(MAX_NAME_LENGTH);
            return State::Name;
        }
        let name: Vec<_> = percent_decode(&std::mem::take(&mut self.pending)).collect();
        match byte {
            b'&' => State::Name,
            _ if name.eq_ignore_ascii_case(FEED_FIELD.as_bytes()) => State::ValueStart,
            _ => State::OtherValue,
        }
    }

    fn value(&mut self, bytes: &[u8], is_last: bool) -> Piece {
        let mut text = std::mem::take(&mut self.pending);
        text.extend(bytes.iter().map(|byte| if *byte == b'+' { b' ' } else { *byte }));
        let tail = text.len().saturating_sub(2);
        if !is_last && let Some(escape) = memchr::memchr(b'%', &text[tail..]) {
            self.pending = text.split_off(tail + escape);
        }
        Piece::Bytes(percent_decode(&text).collect())
    }
}
