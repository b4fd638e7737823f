//! Finds the cause for a file that does not start as a feed, but may hold one.
//!
//! Such a file must not share a cause with junk, because files are discarded by their cause.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::bufread::DeflateDecoder;
use memchr::memmem;

use super::Fault;

/// Holds a tar header, or a form's first fields.
const HEAD_BYTES: usize = 4096;
/// In lower case. A feed has one of these, however it is wrapped or escaped. The envelope's name
/// alone is not enough: error pages quote it as part of a path.
const FEED_MARKERS: [&[u8]; 9] = [
    b"<spocosy",
    b"&lt;spocosy",
    b"3cspocosy",
    b"subscription-update",
    b"query-response",
    b" ut=\"",
    b" ut='",
    b"+ut%3d%22",
    b"\x1f\x8b\x08",
];
/// Enough of one buffer to find a marker that ends in the next.
const OVERLAP: usize = 32;
const COMPRESSIONS: [(&[u8], &str); 9] = [
    (b"\x1f\x9d", "compress"),
    (b"BZh", "bzip2"),
    (b"\xfd7zXZ", "xz"),
    (b"\x5d\0\0", "lzma"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"\x04\x22\x4d\x18", "lz4"),
    (b"LZIP", "lzip"),
    (b"7z\xbc\xaf", "7-Zip"),
    (b"Rar!\x1a", "RAR"),
];
pub const UNPACK_ADVICE: &str = "Unpack it, replace the file by the feed, and retry it. \
    Have the sender use gzip once, or no compression.";
const EXTRACT_ADVICE: &str = "Replace the file by the feed inside it, and retry it.";

/// Searches a file's unpacked bytes for a feed marker. A real feed has one in its first buffer,
/// so the search costs it almost nothing.
#[derive(Default)]
pub struct WrappingDetector {
    head: Vec<u8>,
    tail: Vec<u8>,
    pub holds_feed: bool,
}

impl WrappingDetector {
    pub fn watch(&mut self, bytes: &[u8]) {
        let room = HEAD_BYTES - self.head.len();
        self.head.extend_from_slice(&bytes[..room.min(bytes.len())]);
        for part in bytes.chunks(256) {
            if self.holds_feed {
                break;
            }
            // Without its zeros, UTF-16 reads as ASCII.
            self.tail.extend(part.iter().filter(|byte| **byte != 0).map(u8::to_ascii_lowercase));
            self.holds_feed = FEED_MARKERS.iter().any(|marker| contains(&self.tail, marker));
            self.tail.drain(..self.tail.len().saturating_sub(OVERLAP));
        }
    }

    /// `None` if nothing shows that the file is more than junk.
    pub fn fault(&self) -> Option<Fault> {
        encoding_fault(&self.head).or_else(|| {
            let head = self.head.trim_ascii_start().to_ascii_lowercase();
            form_fault(&head, self.holds_feed).or_else(|| {
                let cause = "something else comes before the feed, such as a PHP warning";
                let advice = "Remove what surrounds the feed, and retry the file. Tell the sender.";
                self.holds_feed.then(|| Fault::new(cause, advice))
            })
        })
    }
}

pub fn is_tar(head: &[u8]) -> bool {
    matches!(head.get(257..263), Some(b"ustar\0" | b"ustar "))
}

/// Whether deflate data starts with zlib's header, as it should, or is raw.
pub fn is_zlib(head: &[u8]) -> bool {
    matches!(*head, [method, flags, ..]
        if method & 0x8f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31))
}

fn encoding_fault(head: &[u8]) -> Option<Fault> {
    let compressed = |name| {
        Fault::new(format!("the file is compressed with {name}, which is not read"), UNPACK_ADVICE)
    };
    Some(match head {
        _ if is_tar(head) => {
            Fault::new("the file is a tar archive", "Load it with `feedkeeper import`.")
        }
        [0x1f, 0x8b, ..] => Fault::new("the file is compressed with gzip twice", UNPACK_ADVICE),
        [b'P', b'K', 3, 4, ..] => Fault::new(
            "the file is a ZIP archive, not XML",
            "Unpack it, and load the XML files inside. Only gzip is read directly.",
        ),
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            Fault::new("the file is in UTF-32, which is not read", "Save it as UTF-8 and retry it.")
        }
        [b'x', ..] if is_zlib(head) && !head.is_ascii() => compressed("zlib (deflate)"),
        _ if is_raw_deflate(head) => compressed("raw deflate"),
        _ if is_base64(head) => Fault::new(
            "the file is encoded in base64, which is not read",
            "Decode it, replace the file by the feed, and retry it. Have the sender send the XML \
             as it is.",
        ),
        _ => compressed(COMPRESSIONS.iter().find(|(magic, _)| head.starts_with(magic))?.1),
    })
}

/// Raw deflate has no signature, so only inflating it shows what it is.
fn is_raw_deflate(head: &[u8]) -> bool {
    let mut inflated = Vec::new();
    // The head may end in mid-stream, and what was inflated before that error still counts.
    let _ = DeflateDecoder::new(head).take(HEAD_BYTES as u64).read_to_end(&mut inflated);
    looks_like_feed(&inflated)
}

fn is_base64(head: &[u8]) -> bool {
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    let digits = head.trim_ascii_start().split(|byte| !is_digit(byte)).next().unwrap_or_default();
    BASE64_STANDARD
        .decode(&digits[..digits.len() / 4 * 4])
        .is_ok_and(|bytes| looks_like_feed(&bytes))
}

fn looks_like_feed(start: &[u8]) -> bool {
    let start = start.to_ascii_lowercase();
    contains(&start, b"<?xml") || FEED_MARKERS.iter().any(|marker| contains(&start, marker))
}

/// Quotes nothing, since a form's other fields may hold a token.
fn form_fault(head: &[u8], holds_feed: bool) -> Option<Fault> {
    let first_line = head.split_inclusive(|byte| *byte == b'\n').next()?;
    let is_multipart = contains(head, b"form-data");
    let is_urlencoded = starts_with_field(first_line);
    let has_field = [&b" name=\"xml\""[..], b" name=xml"].iter().any(|bytes| contains(head, bytes));
    let (cause, remedy) = if is_multipart && has_field && !first_line.ends_with(b"\r\n") {
        ("the multipart form's lines end in bare line feeds", "end the form's lines with CRLF")
    } else if is_multipart && has_field {
        (
            "the multipart form does not match its Content-Type or the boundary named there",
            "send Content-Type: multipart/form-data with the boundary that the body uses",
        )
    } else if is_urlencoded && (head.starts_with(b"xml=") || contains(first_line, b"&xml=")) {
        (
            "the feed is still inside a URL-encoded form, as happens under a wrong Content-Type",
            "encode the field, and send Content-Type: application/x-www-form-urlencoded",
        )
    } else if holds_feed && (is_multipart || is_urlencoded) {
        ("the feed is in a web form, but not in a field named xml", "name the field xml")
    } else if holds_feed && head.starts_with(b"%") {
        ("the feed is URL-encoded once too often", "encode it once, as a form field named xml")
    } else {
        return None;
    };
    Some(Fault::new(cause, format!("{EXTRACT_ADVICE} Have the sender {remedy}.")))
}

/// Whether the bytes start as a URL-encoded form does.
pub fn starts_with_field(bytes: &[u8]) -> bool {
    let name =
        bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(byte));
    matches!(name.count(), length @ 1.. if bytes.get(length) == Some(&b'='))
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    memmem::find(bytes, part).is_some()
}
