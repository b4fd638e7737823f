//! Gets at the bytes of packed files, in any order.
//!
//! gzip can only be read forwards, and the loader may open a file several times. So a group of
//! members at a time is copied into one temporary file without a name, and each is a range of it.
//! An archive that is in arrival order is read once for all its groups.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::members::{Packed, uncompressed};
use super::pace::{Pace, Paced};
use super::{ArchivedFile, IoContext, SpoolError};
use crate::feed::{ReadError, Unpacked};

/// The reader waits for the first group, so it is small.
const FIRST_GROUP_BYTES: u64 = 8 << 20;
/// An archive in another order is read again for each group, so they grow quickly.
const GROWTH: u64 = 8;
const MAX_GROUP_BYTES: u64 = 128 << 20;
const BUFFER_BYTES: usize = 256 << 10;
const COPY: &str = "copy an archive's members to the temporary folder (TMPDIR)";

/// Reads a part of an open file. Each clone has its own position.
#[derive(Debug, Clone)]
pub struct FileRange {
    file: Arc<File>,
    start: u64,
    end: u64,
}

impl FileRange {
    pub(super) fn whole(file: &Arc<File>) -> Self {
        Self { file: Arc::clone(file), start: 0, end: u64::MAX }
    }

    pub fn size(&self) -> u64 {
        self.end - self.start
    }
}

impl Read for FileRange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.size().min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let count = self.file.read_at(&mut buffer[..wanted], self.start)?;
        self.start += count as u64;
        Ok(count)
    }
}

#[derive(Default)]
pub struct Extractor {
    /// The limit of the previous group.
    space: u64,
    stream: Option<Stream>,
}

/// An uncompressed archive, and how far it has been read.
struct Stream {
    archive: Arc<File>,
    bytes: BufReader<Unpacked<FileRange>>,
    position: u64,
}

impl Extractor {
    /// Extracts a group from the start of `files`, of at least one. Returns an item for each file
    /// of the group, which is `None` if the file is not packed.
    pub fn next_group(
        &mut self,
        files: &[ArchivedFile],
        pace: Pace,
    ) -> Result<Vec<Option<FileRange>>, SpoolError> {
        self.space = (self.space * GROWTH).clamp(FIRST_GROUP_BYTES, MAX_GROUP_BYTES);
        let group = &files[..group_length(files, self.space)];
        let mut ranges = vec![None; group.len()];
        let members = group.iter().zip(&mut ranges);
        let mut members: Vec<_> = members
            .filter_map(|(file, range)| Some((file, file.packed.as_ref()?, range)))
            .collect();
        if members.is_empty() {
            return Ok(ranges);
        }
        members.sort_by_key(|(file, packed, _)| (&file.path, packed.offset));
        let folder = tempfile::env::temp_dir();
        let copies = Arc::new(tempfile::tempfile().context(COPY, &folder)?);
        let (mut out, mut start) = (BufWriter::with_capacity(BUFFER_BYTES, &*copies), 0);
        for (file, packed, range) in members {
            self.copy(packed, file.size, &mut out, pace).map_err(|error| {
                match error.downcast() {
                    Ok(reading) => SpoolError::from_archive(&file.path, reading),
                    Err(writing) => SpoolError::io(COPY, &folder, writing),
                }
            })?;
            *range = Some(FileRange { file: Arc::clone(&copies), start, end: start + file.size });
            start += file.size;
        }
        out.flush().context(COPY, &folder)?;
        Ok(ranges)
    }

    fn copy(
        &mut self,
        packed: &Packed,
        size: u64,
        out: &mut impl Write,
        pace: Pace,
    ) -> io::Result<()> {
        let Packed { archive, offset, .. } = packed;
        let is_before = |it: &Stream| Arc::ptr_eq(&it.archive, archive) && it.position <= *offset;
        let mut stream = match self.stream.take().filter(is_before) {
            Some(stream) => stream,
            None => {
                let bytes = uncompressed(FileRange::whole(archive))?;
                Stream { archive: Arc::clone(archive), bytes, position: 0 }
            }
        };
        let mut bytes = Paced(&mut stream.bytes, pace);
        io::copy(&mut bytes.by_ref().take(offset - stream.position), &mut io::sink())?;
        if io::copy(&mut bytes.take(size), out)? < size {
            return Err(io::Error::other(ReadError::Io(ErrorKind::UnexpectedEof.into())));
        }
        self.stream = Some(Stream { position: offset + size, ..stream });
        Ok(())
    }
}

/// How many of the first files fit into `space`. Only packed files take any.
fn group_length(files: &[ArchivedFile], space: u64) -> usize {
    let fitting = files.iter().scan(space, |space, file| {
        *space = space.checked_sub(if file.packed.is_some() { file.size } else { 0 })?;
        Some(())
    });
    fitting.count().max(1).min(files.len())
}
