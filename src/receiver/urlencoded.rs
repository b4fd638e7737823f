//! Picks the `xml` fields out of a URL-encoded form, a chunk at a time.
//!
//! The result does not depend on where the chunks are split, and at most two bytes of a value are
//! held back between them.

use percent_encoding::percent_decode;

use super::form::FIELD;

/// The field's name with every letter escaped, and one byte more to tell a longer name from it.
const LONGEST_NAME: usize = 3 * FIELD.len() + 1;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Piece {
    /// An `xml` field starts.
    Begin,
    Bytes(Vec<u8>),
}

#[derive(Debug, Default)]
pub(super) struct Decoder {
    place: Place,
    /// The name so far, or the start of an escape that a chunk's end has cut.
    held: Vec<u8>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
enum Place {
    #[default]
    Start,
    NoForm,
    Name,
    OtherValue,
    ValueStart,
    Value,
    /// After `xml=<`. An encoder would have escaped the `<`, so `&`, `+` and `%` are the feed's own.
    Unencoded,
}

fn is_prelude(byte: u8) -> bool {
    byte.is_ascii_whitespace() || "\u{feff}".as_bytes().contains(&byte)
}

impl Decoder {
    /// Whether the body opened as XML or gzip does, and not with a field's name.
    pub fn is_no_form(&self) -> bool {
        self.place == Place::NoForm
    }

    /// Decodes the next chunk; `None` is the end of the body.
    pub fn decode(&mut self, chunk: Option<&[u8]>) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let Some(mut rest) = chunk else {
            pieces.extend((self.place == Place::Value).then(|| self.value(&[], true)));
            return pieces;
        };
        while let Some(&first) = rest.first() {
            self.place = match self.place {
                Place::Start if first.is_ascii_graphic() && first != b'<' => Place::Name,
                Place::Start | Place::NoForm => {
                    rest = &[];
                    Place::NoForm
                }
                Place::Name => {
                    rest = &rest[1..];
                    let next = self.name(first);
                    pieces.extend((next == Place::ValueStart).then_some(Piece::Begin));
                    next
                }
                Place::ValueStart if first == b'<' => Place::Unencoded,
                // Blank lines or a byte order mark may come first, and decide nothing.
                Place::ValueStart if is_prelude(first) => {
                    let length = rest.iter().take_while(|byte| is_prelude(**byte)).count();
                    pieces.push(Piece::Bytes(rest[..length].to_vec()));
                    rest = &rest[length..];
                    Place::ValueStart
                }
                Place::ValueStart => Place::Value,
                Place::Unencoded => {
                    pieces.push(Piece::Bytes(std::mem::take(&mut rest).to_vec()));
                    Place::Unencoded
                }
                place @ (Place::Value | Place::OtherValue) => {
                    let end = memchr::memchr(b'&', rest);
                    if place == Place::Value {
                        pieces.push(self.value(&rest[..end.unwrap_or(rest.len())], end.is_some()));
                    }
                    rest = end.map_or(&[], |end| &rest[end + 1..]);
                    end.map_or(place, |_| Place::Name)
                }
            };
        }
        pieces
    }

    fn name(&mut self, byte: u8) -> Place {
        if byte != b'=' && byte != b'&' {
            self.held.push(byte);
            self.held.truncate(LONGEST_NAME);
            return Place::Name;
        }
        let name: Vec<_> = percent_decode(&std::mem::take(&mut self.held)).collect();
        match byte {
            b'&' => Place::Name,
            _ if name.eq_ignore_ascii_case(FIELD.as_bytes()) => Place::ValueStart,
            _ => Place::OtherValue,
        }
    }

    fn value(&mut self, bytes: &[u8], is_last: bool) -> Piece {
        let mut text = std::mem::take(&mut self.held);
        text.extend(bytes.iter().map(|byte| if *byte == b'+' { b' ' } else { *byte }));
        let tail = text.len().saturating_sub(2);
        if !is_last && let Some(escape) = memchr::memchr(b'%', &text[tail..]) {
            self.held = text.split_off(tail + escape);
        }
        Piece::Bytes(percent_decode(&text).collect())
    }
}
