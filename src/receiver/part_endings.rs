//! Records how each part of a multipart body ends, to detect a truncated part.
//!
//! The parser believes a part's own `Content-Length`, and silently drops the rest of the line if
//! that is too small, as it is when a sender counts characters.

use std::collections::VecDeque;

use memchr::memmem;

const DELIMITER: &[u8] = b"\r\n--";
/// Longer than the closing tags of a feed.
const ENDING_BYTES: usize = 64;
/// The parser reads ahead of the field that it hands out, but forms have only a few.
const MAX_ENDINGS: usize = 256;

/// The last bytes of something that comes in chunks.
#[derive(Default)]
pub(super) struct Tail(Vec<u8>);

#[derive(Default)]
pub(super) struct PartEndings {
    tail: Vec<u8>,
    before_delimiters: VecDeque<Vec<u8>>,
}

impl Tail {
    pub fn extend(&mut self, chunk: &[u8]) {
        self.0.extend_from_slice(last(chunk, ENDING_BYTES));
        self.0.drain(..self.0.len().saturating_sub(ENDING_BYTES));
    }
}

impl PartEndings {
    pub fn watch(&mut self, chunk: &[u8]) {
        let searched = self.tail.len().saturating_sub(DELIMITER.len() - 1);
        self.tail.extend_from_slice(chunk);
        for at in memmem::find_iter(&self.tail[searched..], DELIMITER) {
            if self.before_delimiters.len() == MAX_ENDINGS {
                self.before_delimiters.pop_front();
            }
            self.before_delimiters
                .push_back(last(&self.tail[..searched + at], ENDING_BYTES).to_vec());
        }
        self.tail.drain(..self.tail.len().saturating_sub(ENDING_BYTES + DELIMITER.len()));
    }

    /// Whether a delimiter has followed these bytes.
    pub fn has_delimiter_after(&self, Tail(tail): &Tail) -> bool {
        self.before_delimiters.iter().any(|ending| ending.ends_with(tail))
    }

    /// Whether the body so far ends as a form's last line does.
    pub fn ends_with_final_boundary(&self) -> bool {
        self.tail.trim_ascii_end().ends_with(b"--")
    }
}

fn last(bytes: &[u8], count: usize) -> &[u8] {
    &bytes[bytes.len().saturating_sub(count)..]
}
