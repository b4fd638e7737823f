//! Turns a file's bytes into UTF-8 with `\n` line ends, in the encoding that the file names.
//!
//! quick-xml's own decoder discards the text before a bad byte, and with it the byte's line.

use std::io::{self, BufRead, BufReader, Chain, Cursor, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use quick_xml::events::Event;

use super::unpack::Unpacked;
use super::{Fault, ReadError};

/// Holds a usual push whole, and is still cheap to allocate for each file.
const BUFFER_BYTES: usize = 16 << 10;
/// How far blank lines may push the declaration from the start of the file.
const HEAD_BYTES: u64 = 64 << 10;
/// How far to search for a feed in a file that does not start as one.
const SEARCHED_BYTES: usize = 8 << 20;
const REPLACEMENT: &[u8] = "\u{fffd}".as_bytes();

#[derive(Clone, Copy, PartialEq)]
pub enum BadBytes {
    Refuse,
    /// For showing or examining a file, never for loading one.
    Replace,
}

pub struct Decoded<R> {
    bytes: Chain<Cursor<Vec<u8>>, BufReader<Unpacked<R>>>,
    decoder: Decoder,
    bad_bytes: BadBytes,
    text: Vec<u8>,
    unread: std::ops::Range<usize>,
    after_carriage_return: bool,
    ended: bool,
    replaced: u64,
    /// Held back until the text before it has been read.
    fault: Option<Fault>,
}

impl<R: Read> Decoded<R> {
    pub fn open(source: R, max_size: Option<u64>, bad_bytes: BadBytes) -> io::Result<Self> {
        let mut bytes = BufReader::with_capacity(BUFFER_BYTES, Unpacked::open(source, max_size)?);
        let mut head = Vec::new();
        bytes.by_ref().take(HEAD_BYTES).read_until(b'>', &mut head)?;
        let encoding = match named_encoding(&head) {
            Err(_) if bad_bytes == BadBytes::Replace => UTF_8,
            named => named?,
        };
        Ok(Self {
            bytes: Cursor::new(head).chain(bytes),
            // This decoder lets a byte order mark overrule the declaration, and removes it.
            decoder: encoding.new_decoder(),
            bad_bytes,
            text: vec![0; BUFFER_BYTES + REPLACEMENT.len()],
            unread: 0..0,
            after_carriage_return: false,
            ended: false,
            replaced: 0,
            fault: None,
        })
    }

    /// Overrules the file's own encoding, before anything is read.
    pub fn in_encoding(self, encoding: &'static Encoding) -> Self {
        Self { decoder: encoding.new_decoder(), ..self }
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.decoder.encoding()
    }

    /// The bytes up to the end of the first tag.
    pub fn head(&self) -> &[u8] {
        self.bytes.get_ref().0.get_ref()
    }

    /// How many bad byte sequences there have been.
    pub fn replaced(&self) -> u64 {
        self.replaced
    }

    /// Searches the rest for a feed, and says what it is wrapped in. This consumes the text.
    pub fn find_wrapped_feed(&mut self) -> io::Result<Option<Fault>> {
        let bytes = self.bytes.get_mut().1.get_mut();
        let (mut buffer, mut searched) = (vec![0; BUFFER_BYTES], 0);
        // At least once, so that the head is complete however the bytes arrive.
        while searched < BUFFER_BYTES || (searched < SEARCHED_BYTES && !bytes.wrapping.holds_feed) {
            match bytes.read(&mut buffer).map_err(ReadError::from) {
                Ok(0) | Err(ReadError::Fault(_)) => break,
                Ok(count) => searched += count,
                Err(failure) => return Err(io::Error::other(failure)),
            }
        }
        Ok(bytes.wrapping.fault())
    }

    /// See [`Unpacked::find_damage`]. This consumes the text.
    pub fn find_damage(&mut self) -> Option<Fault> {
        self.bytes.get_mut().1.get_mut().find_damage()
    }

    /// The text that `fill_buf` last returned, less what has been consumed.
    pub fn buffered(&self) -> &[u8] {
        &self.text[self.unread.clone()]
    }

    fn decode_more(&mut self) -> io::Result<()> {
        let bytes = self.bytes.fill_buf()?;
        let last = bytes.is_empty();
        let room = &mut self.text[..BUFFER_BYTES];
        let (result, read, mut written) =
            self.decoder.decode_to_utf8_without_replacement(bytes, room, last);
        self.bytes.consume(read);
        self.ended = last;
        if let DecoderResult::Malformed(..) = result {
            self.text[written..][..REPLACEMENT.len()].copy_from_slice(REPLACEMENT);
            written += REPLACEMENT.len();
            self.replaced += 1;
            if self.bad_bytes == BadBytes::Refuse {
                self.fault = Some(not_in_encoding(self.decoder.encoding(), last));
            }
        }
        self.unread = 0..self.normalize_line_ends(written);
        Ok(())
    }

    /// Rewrites CRLF and CR as LF, as XML prescribes, and returns the text's new length.
    fn normalize_line_ends(&mut self, length: usize) -> usize {
        if !self.after_carriage_return && memchr::memchr(b'\r', &self.text[..length]).is_none() {
            return length;
        }
        let mut kept = 0;
        for index in 0..length {
            let byte = self.text[index];
            if !(byte == b'\n' && self.after_carriage_return) {
                self.text[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += 1;
            }
            self.after_carriage_return = byte == b'\r';
        }
        kept
    }

    /// Like [`BufRead::fill_buf`].
    pub fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.unread.is_empty() {
            if let Some(fault) = &self.fault {
                return Err(fault.clone().into());
            }
            if self.ended {
                break;
            }
            self.decode_more()?;
        }
        Ok(self.buffered())
    }

    pub fn consume(&mut self, count: usize) {
        self.unread.start += count;
    }
}

impl<R: Read> Read for Decoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

/// The encoding that the first bytes or the declaration name. XML's default is UTF-8.
fn named_encoding(head: &[u8]) -> Result<&'static Encoding, Fault> {
    let marked = quick_xml::encoding::detect_encoding(head);
    if let Some(marked) = marked.filter(|_| !head.starts_with(b"<?xm")) {
        return Ok(marked.encoding());
    }
    let mut xml = quick_xml::Reader::from_reader(head.trim_ascii_start());
    let Ok(Event::Decl(declaration)) = xml.read_event() else { return Ok(UTF_8) };
    let Some(Ok(label)) = declaration.encoding() else { return Ok(UTF_8) };
    // The web's tables read this label as Windows-1252, which accepts and garbles any byte.
    if label.to_ascii_lowercase().ends_with("ascii") {
        return Ok(UTF_8);
    }
    // A declaration that was legible as ASCII is not in UTF-16, whatever it says.
    let known = Encoding::for_label_no_replacement(label.as_bytes()).map(Encoding::output_encoding);
    known.ok_or_else(|| {
        let advice = "Save the file as UTF-8, declare that in its first line, and retry it.";
        let line = head.split(|byte| *byte == b'\n').count() as u64;
        Fault::new("the declared encoding is unknown", advice).at_line(line).with_value(&label)
    })
}

fn not_in_encoding(encoding: &'static Encoding, at_end: bool) -> Fault {
    if at_end {
        return super::malformed::cut_short("a character");
    }
    Fault::new(
        format!("the bytes are not valid {}, the file's encoding", encoding.name()),
        "Declare the real encoding in the first line, as in <?xml version=\"1.0\" \
         encoding=\"ISO-8859-1\"?>, or save the file as UTF-8, and retry it.",
    )
}
