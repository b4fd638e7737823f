//! Lists the members of a tar archive: a day's pack, or what `import` and `inspect` are given.

use std::cell::Cell;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use super::pace::{Pace, Paced};
use super::{ArchivedFile, FileRange, Fingerprint, InboxFile, names};
use crate::feed::{Fault, ReadError, Unpacked};
use crate::util::text::shortened;

/// Longer than any real member's path.
const PATH_CHARACTERS: usize = 1000;
/// tar reads a header at a time, and inflating is much faster in large steps.
const BUFFER_BYTES: usize = 128 << 10;

pub struct Member {
    /// Its path in the archive, used only in messages.
    pub name: String,
    /// `None` unless it is a regular file with a feed file's name.
    pub feed_file: Option<InboxFile>,
    offset: u64,
    size: u64,
}

/// Where a feed file is in an archive.
#[derive(Debug, Clone)]
pub struct Packed {
    /// Its path in the archive, used only in messages.
    pub member: String,
    /// Held open, so that it can still be read once retention has replaced it.
    pub(super) archive: Arc<File>,
    /// In the uncompressed archive.
    pub(super) offset: u64,
}

/// An archive that has been read to its end without a fault.
pub struct Archive {
    pub files: Vec<ArchivedFile>,
    /// The members that are neither feed files nor folders.
    pub others: Vec<String>,
    pub(super) file: Arc<File>,
    pub(super) fingerprint: Fingerprint,
    /// Where the last member's bytes end in the uncompressed archive.
    pub(super) end: u64,
}

impl Archive {
    /// With its files in arrival order. `tar` stores a folder in any order, but a tie between
    /// versions goes to the later arrival.
    pub fn list(path: &Path, pace: Pace) -> Result<Self, ReadError> {
        let mut archive = Self::read(path, pace, |_, _| {})?;
        archive.files.sort_by(|a, b| a.arrival_order(b).then_with(|| a.label().cmp(&b.label())));
        Ok(archive)
    }

    /// Shows `visit` each feed file with its bytes, and keeps them in the archive's order.
    pub fn read(
        path: &Path,
        pace: Pace,
        mut visit: impl FnMut(&ArchivedFile, &mut dyn Read),
    ) -> Result<Self, ReadError> {
        // Opening a pipe could block for ever.
        if !fs::metadata(path)?.is_file() {
            return Err(Fault::new("it is not a regular file", "Move it elsewhere.").into());
        }
        let file = Arc::new(File::open(path)?);
        let fingerprint = Fingerprint::of(&file.metadata()?);
        let (mut files, mut others) = (Vec::new(), Vec::new());
        let end = for_each_member(Paced(FileRange::whole(&file), pace), |member, content| {
            let Member { name: member, feed_file, offset, size } = member;
            if let Some(InboxFile { name, arrived }) = feed_file {
                let packed = Some(Packed { member, archive: Arc::clone(&file), offset });
                let name = names::without_gz(&name).to_owned();
                let found = ArchivedFile {
                    packed,
                    ..ArchivedFile::new(path.to_owned(), name, arrived, size)
                };
                visit(&found, content);
                files.push(found);
            } else {
                others.push(member);
            }
            ControlFlow::Continue(())
        })?;
        Ok(Self { files, others, file, fingerprint, end })
    }
}

/// How messages name a member of an archive.
pub fn member_label(archive: &Path, member: &str) -> String {
    format!("{}: {member}", archive.display())
}

/// Calls `visit` for every member except folders, in the archive's order. Returns where the last
/// member's bytes end in the uncompressed archive.
pub fn for_each_member(
    source: impl Read,
    mut visit: impl FnMut(Member, &mut dyn Read) -> ControlFlow<()>,
) -> Result<u64, ReadError> {
    let (position, mut end) = (Cell::new(0), 0);
    let stream = Counted { source: uncompressed(source)?, position: &position, has_failed: false };
    let mut archive = tar::Archive::new(stream);
    // Reads on to the very end, where gzip has its checksum.
    archive.set_ignore_zeros(true);
    for entry in archive.entries().map_err(tar_fault)? {
        let mut entry = entry.map_err(tar_fault)?;
        let (kind, offset) = (entry.header().entry_type(), position.get());
        let size = match kind.is_gnu_sparse() {
            true => entry.header().entry_size().map_err(tar_fault)?,
            false => entry.size(),
        };
        end = offset.saturating_add(size);
        if kind.is_dir() || kind.is_pax_global_extensions() {
            continue;
        }
        let modified = modified(&mut entry).unwrap_or_default();
        let path = entry.path_bytes();
        let file_name = path.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
        let feed_file = InboxFile::named(OsStr::from_bytes(file_name), modified);
        let name = shortened(&String::from_utf8_lossy(&path), PATH_CHARACTERS);
        let member = Member { name, feed_file: feed_file.filter(|_| kind.is_file()), offset, size };
        if visit(member, &mut entry).is_break() {
            break;
        }
    }
    // Even an archive without members has an end marker.
    if position.get() == 0 { Err(tar_fault(ErrorKind::UnexpectedEof.into())) } else { Ok(end) }
}

pub(super) fn uncompressed<R: Read>(source: R) -> io::Result<BufReader<Unpacked<R>>> {
    Ok(BufReader::with_capacity(BUFFER_BYTES, Unpacked::open(source, None)?))
}

/// A header holds whole seconds. The exact time is in a pax record, if there is one.
fn modified(entry: &mut tar::Entry<impl Read>) -> Option<Timestamp> {
    let exact = entry.pax_extensions().ok().flatten().and_then(|records| {
        parse_pax_time(records.flatten().find(|it| it.key_bytes() == b"mtime")?.value().ok()?)
    });
    exact.or_else(|| Timestamp::from_second(entry.header().mtime().ok()?.try_into().ok()?).ok())
}

fn parse_pax_time(text: &str) -> Option<Timestamp> {
    let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
    Timestamp::from_nanosecond(format!("{seconds}{fraction:0<9.9}").parse().ok()?).ok()
}

pub(super) fn format_pax_time(time: Timestamp) -> String {
    let sign = if time < Timestamp::UNIX_EPOCH { "-" } else { "" };
    format!("{sign}{}.{:09}", time.as_second().abs(), time.subsec_nanosecond().abs())
}

/// Errors of the source and of gzip are marked, so any other is tar's.
fn tar_fault(error: io::Error) -> ReadError {
    let damaged = |error: io::Error| {
        Fault::new("the tar archive is cut short or damaged", "").with_value(&error.to_string())
    };
    let fault = match error.downcast() {
        Ok(ReadError::Fault(fault)) => fault,
        Ok(failure) => return failure,
        Err(error) => damaged(error),
    };
    let advice = "Get a whole copy, or unpack what is left with tar and import the folder.";
    Fault { advice: advice.to_owned(), ..fault }.into()
}

struct Counted<'a, R> {
    source: R,
    position: &'a Cell<u64>,
    /// gzip reports a wrong checksum only once, and a visitor may be the one that hears of it.
    has_failed: bool,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.has_failed {
            return Err(io::Error::other("a member could not be read to its end"));
        }
        let count = self.source.read(buffer).inspect_err(|_| self.has_failed = true)?;
        self.position.set(self.position.get() + count as u64);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pax_time_is_exact_on_both_sides_of_1970() {
        for text in ["1710936000.000000007", "-0.500000000", "-3.250000000"] {
            assert_eq!(format_pax_time(parse_pax_time(text).unwrap()), text);
        }
        let nanoseconds = |text| parse_pax_time(text).map(Timestamp::as_nanosecond);
        assert_eq!(nanoseconds("2.5"), Some(2_500_000_000));
        assert_eq!(nanoseconds("2.0000000019"), Some(2_000_000_001));
        assert_eq!(["soon", "99999999999999999999"].map(nanoseconds), [None, None]);
    }
}
