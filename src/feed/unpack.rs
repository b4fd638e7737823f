//! Undoes gzip and enforces the size limit, keeping the source's failures apart from the file's.

use std::fs::File;
use std::io::{self, Chain, Cursor, Read};
use std::path::Path;

use bytesize::ByteSize;

use super::gzip::{GZIP_MAGIC, Gzip};
use super::malformed::RESEND_ADVICE;
use super::wrapping::{self, WrappingDetector};
use super::{Fault, ReadError};

/// Deflate cannot shrink anything by more than this.
const MAX_COMPRESSION_RATIO: u64 = 1032;
/// Enough compressed bytes to hold the first header of a tar archive.
const PEEKED_BYTES: u64 = 4096;
/// How far past a fault gzip data is checked for damage.
const CHECKED_BYTES: u64 = 64 << 20;

/// Fails only if the file is too large. The parser reports any other fault, with its line.
pub fn check_size(path: &Path, max_size: u64) -> Result<(), Fault> {
    let is_too_large = || {
        let file = File::open(path)?;
        let stored = file.metadata()?.len();
        if stored > max_size || stored <= max_size / MAX_COMPRESSION_RATIO {
            return Ok(stored > max_size);
        }
        let unpacked = Unpacked::open(file, None)?;
        let is_gzip = matches!(unpacked.compression, Compression::Gzip(_));
        let mut excess = unpacked.take(max_size.saturating_add(1));
        io::Result::Ok(is_gzip && io::copy(&mut excess, &mut io::sink())? > max_size)
    };
    if is_too_large().unwrap_or(false) { Err(too_large(max_size)) } else { Ok(()) }
}

/// Whether the source is a tar archive, plain or gzip, and a reader of the whole source.
pub fn peek_for_tar<R: Read>(mut source: R) -> io::Result<(bool, impl Read + use<R>)> {
    let (mut head, mut header) = (Vec::new(), [0; 512]);
    source.by_ref().take(PEEKED_BYTES).read_to_end(&mut head)?;
    let has_header = Unpacked::open(&head[..], None)?.read_exact(&mut header).is_ok();
    Ok((has_header && wrapping::is_tar(&header), Cursor::new(head).chain(source)))
}

/// Every error that this returns holds a [`ReadError`].
pub struct Unpacked<R> {
    compression: Compression<Chain<Cursor<Vec<u8>>, TaggedErrors<R>>>,
    size: u64,
    max_size: Option<u64>,
    pub(super) wrapping: WrappingDetector,
}

enum Compression<R> {
    Plain(R),
    Gzip(Box<Gzip<R>>),
}

impl<R: Read> Unpacked<R> {
    pub fn open(source: R, max_size: Option<u64>) -> io::Result<Self> {
        let mut source = TaggedErrors(source);
        let mut magic = Vec::new();
        source.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut magic)?;
        let is_gzip = magic == GZIP_MAGIC;
        let whole = Cursor::new(magic).chain(source);
        let compression = match is_gzip {
            true => Compression::Gzip(Box::new(Gzip::new(whole))),
            false => Compression::Plain(whole),
        };
        Ok(Self { compression, size: 0, max_size, wrapping: WrappingDetector::default() })
    }

    /// Reads on, to see whether the gzip data is cut short or fails its checksum.
    pub(super) fn find_damage(&mut self) -> Option<Fault> {
        let Compression::Gzip(rest) = &mut self.compression else { return None };
        let error = io::copy(&mut rest.take(CHECKED_BYTES), &mut io::sink()).err()?;
        match error.into() {
            ReadError::Fault(fault) if fault.advice == RESEND_ADVICE => Some(fault),
            // The fault that is known already stands.
            _ => None,
        }
    }
}

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &mut self.compression {
            Compression::Plain(bytes) => bytes.read(buffer)?,
            Compression::Gzip(bytes) => bytes.read(buffer)?,
        };
        self.wrapping.watch(&buffer[..count]);
        self.size += count as u64;
        match self.max_size {
            Some(max_size) if self.size > max_size => Err(too_large(max_size).into()),
            _ => Ok(count),
        }
    }
}

/// Marks the source's errors, which would otherwise look like the decompressor's.
struct TaggedErrors<R>(R);

impl<R: Read> Read for TaggedErrors<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result.map_err(|error| io::Error::other(ReadError::Io(error))),
            }
        }
    }
}

fn too_large(max_size: u64) -> Fault {
    Fault::new(
        format!("the file is larger than push.max_size ({}) once unpacked", ByteSize(max_size)),
        "Load it with `feedkeeper import`, which has no size limit, or raise push.max_size and \
         retry the file.",
    )
}
