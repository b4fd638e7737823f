//! Reads gzip of one or more members, which senders and tape tools may pad.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

use super::malformed::RESEND_ADVICE;
use super::{Fault, ReadError};

pub const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// `None` after the last member.
pub struct Gzip<R>(Option<GzDecoder<BufReader<R>>>);

impl<R: Read> Gzip<R> {
    pub fn new(source: R) -> Self {
        Self(Some(GzDecoder::new(BufReader::new(source))))
    }
}

impl<R: Read> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer).map_err(gzip_fault)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let next = skip_padding(member.get_mut())?;
            if next.is_some_and(|byte| byte != GZIP_MAGIC[0]) {
                let advice = "Unpack it with gunzip, which ignores what follows, and retry it.";
                return Err(Fault::new("there is other data after the gzip data", advice).into());
            }
            self.0 = next.and(self.0.take()).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

/// Skips zeros and white space, and returns the byte after them without consuming it.
pub fn skip_padding(source: &mut impl BufRead) -> io::Result<Option<u8>> {
    loop {
        let bytes = source.fill_buf()?;
        match bytes.iter().take_while(|byte| **byte == 0 || byte.is_ascii_whitespace()).count() {
            0 => return Ok(bytes.first().copied()),
            padding => source.consume(padding),
        }
    }
}

fn gzip_fault(error: io::Error) -> io::Error {
    if error.get_ref().is_some_and(|inner| inner.is::<ReadError>()) {
        return error;
    }
    let cause = match error.kind() {
        io::ErrorKind::UnexpectedEof => "the gzip data is cut short".to_owned(),
        _ => format!("the gzip data is damaged ({error})"),
    };
    Fault::new(cause, RESEND_ADVICE).into()
}
