//! Chooses between the charset in a request's header and the file's own encoding.
//!
//! Both are often wrong: senders' libraries add a default charset, and templates keep an old
//! declaration. So the bytes decide, since other text is hardly ever valid UTF-8 by chance.

use std::io::{self, Read};

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use sha2::{Digest, Sha256};

use super::decode::{BadBytes, Decoded};
use super::{Fault, ReadError};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const LATIN_1: &str = "ISO-8859-1";

pub enum Charset {
    /// The file reads right as it is, or has a fault that the parser will name.
    AsSent,
    /// The header is right. This is the text in UTF-8. Its byte order mark overrides the XML
    /// declaration, so the file reads the same without the request.
    Recoded(Box<dyn Read + Send>),
    Ambiguous(Fault),
}

/// The result of decoding the whole file in one encoding.
struct Decoding {
    digest: [u8; 32],
    is_valid: bool,
    /// Whether any character beyond ASCII was valid.
    has_non_ascii: bool,
    is_binary: bool,
}

/// `open` reads the file from its start. Fails only if the source does.
pub fn resolve_charset<R: Read + Send + 'static>(
    open: impl Fn() -> io::Result<R>,
    label: &str,
    max_size: u64,
) -> io::Result<Charset> {
    let resolved = resolve(|| Decoded::open(open()?, Some(max_size), BadBytes::Replace), label);
    match resolved.map_err(ReadError::from) {
        Ok(charset) => Ok(charset),
        Err(ReadError::Fault(_)) => Ok(Charset::AsSent),
        Err(ReadError::Io(error)) => Err(error),
    }
}

fn resolve<R: Read + Send + 'static>(
    open: impl Fn() -> io::Result<Decoded<R>>,
    label: &str,
) -> io::Result<Charset> {
    let Some(header) = Encoding::for_label_no_replacement(label.as_bytes()) else {
        return Ok(Charset::AsSent);
    };
    let file = open()?;
    let declared = file.encoding();
    // A byte order mark decides. A file that does not start with a tag is left as it is.
    let first = file.head().iter().find(|byte| **byte != 0 && !byte.is_ascii_whitespace());
    let is_ascii = label.to_ascii_lowercase().ends_with("ascii");
    if header == declared || is_ascii || !declared.is_ascii_compatible() || first != Some(&b'<') {
        return Ok(Charset::AsSent);
    }
    let read_as = |encoding| Decoding::read(open()?.in_encoding(encoding));
    let recoded = || {
        let text = open()?.in_encoding(header);
        io::Result::Ok(Charset::Recoded(Box::new(BYTE_ORDER_MARK.chain(text))))
    };
    if !header.is_ascii_compatible() && file.head().contains(&0) {
        return if read_as(header)?.is_valid { recoded() } else { Ok(Charset::AsSent) };
    }
    // Many HTTP clients send ISO-8859-1 by default, so it is no evidence against a declaration.
    let header_name = display_name(header, label.as_bytes());
    if !header.is_ascii_compatible() || (header_name == LATIN_1 && declared != UTF_8) {
        return Ok(Charset::AsSent);
    }
    let as_declared = read_as(declared)?;
    if as_declared.is_binary || (declared == UTF_8 && as_declared.is_valid) {
        return Ok(Charset::AsSent);
    }
    let as_header = read_as(header)?;
    if !as_header.is_valid || as_header.digest == as_declared.digest {
        return Ok(Charset::AsSent);
    }
    // Partly valid UTF-8 may be UTF-8 with damage, which any other charset would garble.
    let is_ruled_out = !as_declared.is_valid && (declared != UTF_8 || !as_declared.has_non_ascii);
    if header == UTF_8 || is_ruled_out {
        return recoded();
    }
    Ok(Charset::Ambiguous(Fault::new(
        format!(
            "the Content-Type header names the charset {}, but the file's own encoding is {}, \
             and the bytes do not show which is right",
            header_name,
            display_name(declared, file.head())
        ),
        "Make the declaration in the file's first line name the real encoding, and retry it. \
         Have the sender name the same charset in both.",
    )))
}

/// `encoding_rs` reads ISO-8859-1 as windows-1252, so only the label tells the two apart.
fn display_name(encoding: &'static Encoding, label: &[u8]) -> &'static str {
    let is_latin_1 = encoding == WINDOWS_1252 && memchr::memmem::find(label, b"1252").is_none();
    if is_latin_1 { LATIN_1 } else { encoding.name() }
}

impl Decoding {
    fn read(mut text: Decoded<impl Read>) -> io::Result<Self> {
        let (mut digest, mut non_ascii, mut is_binary) = (Sha256::new(), 0, false);
        while let bytes @ [_, ..] = text.fill_buf()? {
            digest.update(bytes);
            // The first byte of each character that has several.
            non_ascii += bytes.iter().filter(|byte| **byte >= 0xc0).count() as u64;
            is_binary |= super::malformed::has_control_character(bytes);
            let length = bytes.len();
            text.consume(length);
        }
        Ok(Self {
            digest: digest.finalize().into(),
            is_valid: text.replaced() == 0,
            has_non_ascii: non_ascii > text.replaced(),
            is_binary,
        })
    }
}
