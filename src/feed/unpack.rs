//! Undoes gzip and enforces the size limit, keeping the source's failures apart from the file's.

use std::fs::File;
use std::io::{self, Chain, Cursor, Read};
use std::path::Path;

use bytesize::ByteSize;
use flate2::read::MultiGzDecoder;

use super::malformed::RESEND;
use super::{Fault, ReadError};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Deflate cannot shrink anything by more than this.
const BEST_COMPRESSION: u64 = 1032;

/// Fails only if the file is too large. Any other trouble is for the parser to find and place.
pub fn check_size(path: &Path, max_size: u64) -> Result<(), Fault> {
    let is_too_large = || {
        let file = File::open(path)?;
        let stored = file.metadata()?.len();
        if stored > max_size || stored <= max_size / BEST_COMPRESSION {
            return Ok(stored > max_size);
        }
        let unpacked = Unpacked::open(file, None)?;
        let is_gzip = matches!(unpacked.packing, Packing::Gzip(_));
        let mut excess = unpacked.take(max_size.saturating_add(1));
        io::Result::Ok(is_gzip && io::copy(&mut excess, &mut io::sink())? > max_size)
    };
    if is_too_large().unwrap_or(false) { Err(too_large(max_size)) } else { Ok(()) }
}

/// Every error that this returns holds a [`ReadError`].
pub struct Unpacked<R> {
    packing: Packing<Chain<Cursor<Vec<u8>>, Source<R>>>,
    size: u64,
    max_size: Option<u64>,
}

enum Packing<R> {
    Plain(R),
    Gzip(Box<MultiGzDecoder<R>>),
}

impl<R: Read> Unpacked<R> {
    pub fn open(source: R, max_size: Option<u64>) -> io::Result<Self> {
        let mut source = Source(source);
        let mut magic = Vec::new();
        source.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut magic)?;
        let is_gzip = magic == GZIP_MAGIC;
        let whole = Cursor::new(magic).chain(source);
        let packing = match is_gzip {
            true => Packing::Gzip(Box::new(MultiGzDecoder::new(whole))),
            false => Packing::Plain(whole),
        };
        Ok(Self { packing, size: 0, max_size })
    }
}

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &mut self.packing {
            Packing::Plain(bytes) => bytes.read(buffer)?,
            Packing::Gzip(bytes) => bytes.read(buffer).map_err(blame_gzip)?,
        };
        self.size += count as u64;
        match self.max_size {
            Some(max_size) if self.size > max_size => Err(too_large(max_size).into()),
            _ => Ok(count),
        }
    }
}

/// Marks the source's errors, which would otherwise look like the decompressor's.
struct Source<R>(R);

impl<R: Read> Read for Source<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result.map_err(|error| io::Error::other(ReadError::Io(error))),
            }
        }
    }
}

fn blame_gzip(error: io::Error) -> io::Error {
    if error.get_ref().is_some_and(|inner| inner.is::<ReadError>()) {
        return error;
    }
    let cause = match error.kind() {
        io::ErrorKind::UnexpectedEof => "the gzip data is cut short".to_owned(),
        _ => format!("the gzip data is damaged ({error})"),
    };
    Fault::new(cause, RESEND).into()
}

fn too_large(max_size: u64) -> Fault {
    Fault::new(
        format!("the file is larger than push.max_size ({}) once unpacked", ByteSize(max_size)),
        "Load it with `feedkeeper import`, which has no size limit, or raise push.max_size and \
         retry the file.",
    )
}
