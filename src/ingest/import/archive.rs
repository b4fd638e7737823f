//! Reads tar archives of feed files.
//!
//! `tar` stores a folder in any order, but a tie between versions goes to the later arrival. So an
//! import lists the archive first, and then copies out a group of members at a time, in arrival
//! order.
//! The copies are named by number: a member's own name never becomes a path.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::Import;
use crate::feed::{Fault, ReadError, Unpacked};
use crate::ingest::loader::{LoadError, Source};
use crate::spool::{InboxFile, SpoolError};
use crate::util::task::blocking;
use crate::util::text::shortened;

/// The temporary space for one group of members. Each group reads the archive again.
const GROUP_BYTES: u64 = 256 << 20;
/// The least that a file takes on disk.
const BLOCK_BYTES: u64 = 4096;
/// Longer than any real member's path.
const NAME_CHARACTERS: usize = 300;

pub struct Member {
    /// Its position in the archive, from 1.
    number: u64,
    /// Its path in the archive, used only in messages.
    pub name: String,
    size: u64,
    /// `None` unless it is a regular file with a feed file's name.
    pub feed_file: Option<InboxFile>,
}

/// Calls `visit` for every member except folders, in the archive's order.
pub fn for_each_member(
    source: impl Read,
    mut visit: impl FnMut(Member, &mut dyn Read) -> ControlFlow<()>,
) -> Result<(), ReadError> {
    let mut archive = tar::Archive::new(Unpacked::open(source, None)?);
    // Reads on to the very end, where gzip has its checksum.
    archive.set_ignore_zeros(true);
    for (number, entry) in (1..).zip(archive.entries().map_err(tar_fault)?) {
        let mut entry = entry.map_err(tar_fault)?;
        let kind = entry.header().entry_type();
        if kind.is_dir() || kind.is_pax_global_extensions() {
            continue;
        }
        let path = entry.path_bytes();
        let file_name = path.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
        let mtime = entry.header().mtime().ok().and_then(|mtime| i64::try_from(mtime).ok());
        let modified =
            mtime.and_then(|mtime| Timestamp::from_second(mtime).ok()).unwrap_or_default();
        let feed_file = InboxFile::named(OsStr::from_bytes(file_name), modified);
        let member = Member {
            number,
            name: shortened(&String::from_utf8_lossy(&path), NAME_CHARACTERS),
            size: entry.size(),
            feed_file: feed_file.filter(|_| kind.is_file()),
        };
        if visit(member, &mut entry).is_break() {
            break;
        }
    }
    Ok(())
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

impl Import {
    /// A damaged archive loads nothing. A damaged member is added to the tally, and the rest load.
    pub(super) async fn load_archive(
        &mut self,
        path: &Path,
        chunked: bool,
    ) -> Result<(), LoadError> {
        let (archive, stop) = (path.to_owned(), self.stop.clone());
        let listing = blocking(move || list_members(&archive, &stop));
        let members = match self.loader.connection.keep_alive_during(listing).await {
            Ok(members) => members,
            Err(error) => return self.tally.record_failure(path, error),
        };
        let (members, others): (Vec<_>, Vec<_>) =
            members.into_iter().partition(|member| member.feed_file.is_some());
        let display_name = |name: &str| format!("{}: {name}", path.display());
        self.tally.left_out.extend(others.iter().map(|member| display_name(&member.name)));
        self.add_to_progress(members.iter().map(|member| member.size).sum(), chunked);

        let mut rest = &members[..];
        while !rest.is_empty() && !self.is_interrupted() {
            let group;
            (group, rest) = rest.split_at(group_length(rest, GROUP_BYTES));
            let (archive, stop) = (path.to_owned(), self.stop.clone());
            let numbers = group.iter().map(|member| member.number).collect();
            let copying = blocking(move || extract_members(&archive, numbers, &stop));
            let copies = self.loader.connection.keep_alive_during(copying).await?;
            let source = |position, member: &Member| Source {
                name: member.name.clone(),
                ..super::source(position, &copy_path(&copies, member.number))
            };
            let sources: Vec<_> =
                (1..).zip(group).map(|(position, member)| source(position, member)).collect();
            self.load_sources(&sources, |source| display_name(&source.name), chunked).await?;
        }
        self.is_interrupted();
        Ok(())
    }
}

/// In arrival order, with what is not a feed file first.
fn list_members(archive: &Path, stop: &CancellationToken) -> Result<Vec<Member>, LoadError> {
    let mut members = Vec::new();
    read_archive(archive, stop, |member, _| {
        members.push(member);
        ControlFlow::Continue(())
    })?;
    members.sort_by(|a, b| match (&a.feed_file, &b.feed_file) {
        (Some(first), Some(second)) => first.arrival_order(second).then(a.name.cmp(&b.name)),
        (first, second) => first.is_some().cmp(&second.is_some()),
    });
    Ok(members)
}

/// How many of the first members fit into `space`: at least one.
fn group_length(members: &[Member], space: u64) -> usize {
    let fitting = members.iter().scan(space, |space, member| {
        *space = space.checked_sub(member.size.max(BLOCK_BYTES))?;
        Some(())
    });
    fitting.count().max(1)
}

fn extract_members(
    archive: &Path,
    mut numbers: HashSet<u64>,
    stop: &CancellationToken,
) -> Result<TempDir, LoadError> {
    let failed = |source| SpoolError::Io {
        action: "copy an archive's members to TMPDIR,",
        path: std::env::temp_dir(),
        source,
    };
    let copies = TempDir::with_prefix("feedkeeper-import-").map_err(failed)?;
    let mut copied = Ok(0);
    read_archive(archive, stop, |member, content| {
        if numbers.remove(&member.number) {
            let copy = File::create(copy_path(&copies, member.number));
            copied = copy.and_then(|mut copy| io::copy(content, &mut copy));
        }
        let is_done = numbers.is_empty() || copied.is_err();
        if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    copied.map_err(|error| match error.downcast() {
        Ok(reading) => LoadError::from_reading(archive, reading),
        Err(writing) => failed(writing).into(),
    })?;
    Ok(copies)
}

fn copy_path(copies: &TempDir, number: u64) -> PathBuf {
    copies.path().join(format!("member-{number}.xml"))
}

fn read_archive(
    archive: &Path,
    stop: &CancellationToken,
    mut visit: impl FnMut(Member, &mut dyn Read) -> ControlFlow<()>,
) -> Result<(), LoadError> {
    let file = File::open(archive).map_err(|error| LoadError::unreadable(archive, error))?;
    let outcome = for_each_member(io::BufReader::new(file), |member, content| {
        if stop.is_cancelled() { ControlFlow::Break(()) } else { visit(member, content) }
    });
    outcome.map_err(|error| LoadError::from_reading(archive, error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_fits_its_space_unless_one_member_is_larger() {
        let member = |size| Member { number: 1, name: String::new(), size, feed_file: None };
        let members = [1, 1, 5000, 90_000, 1].map(member);
        assert_eq!(group_length(&members, 10_000), 2);
        assert_eq!(group_length(&members[3..], 10_000), 1);
    }
}
