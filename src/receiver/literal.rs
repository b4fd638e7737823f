//! Scans a form field that starts with a literal `<`, which an encoder would have escaped.
//!
//! Such a value was usually never encoded, so its `&`, `+` and `%` are the feed's own.

const ROOT: &[u8] = b"spocosy";
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    /// A `+` or `%` came before any white space, which XML rules out. The value is encoded after
    /// all.
    Encoded,
    /// An `&` came after the feed's last tag, and starts the next field.
    End,
}

#[derive(Debug, Default)]
pub(super) struct Literal {
    previous: [u8; 3],
    /// The start of the tag that is being read, in lower case.
    tag: Option<Vec<u8>>,
    is_past_root: bool,
    has_space: bool,
    /// Whether the value has an `&`, or a `%` that starts no escape. No encoder leaves either.
    is_unencoded: bool,
    has_escape: bool,
}

impl Literal {
    /// Where in these bytes the literal value stops, if it does.
    pub fn scan(&mut self, bytes: &[u8]) -> Option<(usize, Stop)> {
        bytes.iter().enumerate().find_map(|(at, byte)| Some((at, self.step(*byte)?)))
    }

    /// Whether the value may have been escaped, so that it is unclear whether to decode it.
    pub fn has_escapes(&self) -> bool {
        self.has_escape && !self.is_unencoded
    }

    fn step(&mut self, byte: u8) -> Option<Stop> {
        let [first, before, last] = self.previous;
        self.previous = [before, last, byte];
        self.has_space |= byte.is_ascii_whitespace();
        self.has_escape |= is_required_escape([first, before, last, byte]);
        self.is_unencoded |= (before == b'%' || last == b'%') && !byte.is_ascii_hexdigit();
        match (byte, &mut self.tag) {
            (b'+' | b'%', _) if !self.has_space && !self.is_unencoded => {
                return Some(Stop::Encoded);
            }
            (b'&', None) if self.is_past_root => return Some(Stop::End),
            (b'&', _) => self.is_unencoded = true,
            (b'<', _) => self.tag = Some(Vec::new()),
            (b'>', Some(tag)) => {
                self.is_past_root = match &tag[..] {
                    [b'!', ..] => self.is_past_root,
                    [b'/', name @ ..] => name.starts_with(ROOT),
                    name => name.starts_with(ROOT) && last == b'/',
                };
                self.tag = None;
            }
            (_, Some(tag)) if tag.len() <= ROOT.len() => tag.push(byte.to_ascii_lowercase()),
            _ => {}
        }
        None
    }
}

/// Whether the bytes end in the escape of `%`, `&` or `+`, or start those of a UTF-8 character. A
/// sender that leaves spaces and quotes as they are writes no others, such as a URL's `%20`.
fn is_required_escape(bytes: [u8; 4]) -> bool {
    matches!(
        bytes.map(|byte| byte.to_ascii_uppercase()),
        [_, b'%', b'2', b'5' | b'6' | b'B'] | [b'%', b'C'..=b'F', _, b'%']
    )
}
