//! Counts lines and bytes, and limits the size of a piece for quick-xml, which does not.

use std::io::{self, BufRead, Read};

use super::decode::Decoded;
use super::limits::MAX_PIECE_BYTES;
use super::malformed;

pub struct Metered<R> {
    text: Decoded<R>,
    line: u64,
    offset: u64,
    /// Bytes consumed since `begin_piece`.
    piece: usize,
}

impl<R: Read> Metered<R> {
    pub fn new(text: Decoded<R>) -> Self {
        Self { text, line: 1, offset: 0, piece: 0 }
    }

    /// The line of the next unread byte.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// The offset of the next unread byte.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn text(&mut self) -> &mut Decoded<R> {
        &mut self.text
    }

    pub fn begin_piece(&mut self) {
        self.piece = 0;
    }

    pub fn piece_is_too_large(&self) -> bool {
        self.piece > MAX_PIECE_BYTES
    }

    /// Skips any amount of white space, and returns the start of what follows.
    pub fn skip_whitespace(&mut self) -> io::Result<&[u8]> {
        loop {
            let text = self.text.fill_buf()?;
            let blanks =
                text.iter().take_while(|byte| matches!(byte, b' ' | b'\n' | b'\t')).count();
            if blanks == 0 {
                return Ok(self.text.buffered());
            }
            self.consume(blanks);
        }
    }
}

impl<R: Read> BufRead for Metered<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.piece_is_too_large() {
            return Err(malformed::piece_too_large().into());
        }
        self.text.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.line += memchr::memchr_iter(b'\n', &self.text.buffered()[..count]).count() as u64;
        self.offset += count as u64;
        self.piece = self.piece.saturating_add(count);
        self.text.consume(count);
    }
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
