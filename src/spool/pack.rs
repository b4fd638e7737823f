//! Moves a day's files from its folder into its pack.
//!
//! Invariants:
//! - A pack is never changed in place. A hidden draft is synced, read back, and then renamed.
//! - A draft starts with every byte of the earlier pack's members, whatever they are.
//! - A file is deleted only while the pack that it was compared with is in place and durable.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use flate2::{Compression, GzBuilder};
use jiff::Timestamp;
use jiff::civil::Date;
use rustix::fs::{Advice, fadvise};
use tempfile::NamedTempFile;

use super::day_listing::digest;
use super::error::ignore_not_found;
use super::inbox::modified_at;
use super::members::{Archive, for_each_member, format_pax_time, uncompressed};
use super::pace::{Pace, Paced};
use super::{
    ArchivedFile, Day, DayListing, FileRange, Fingerprint, IoContext, Spool, SpoolError, durable,
    names,
};
use crate::feed::{GZIP_MAGIC, ReadError, Unpacked};

const DRAFT_PREFIX: &str = ".feedkeeper-pack-";
/// Where 0.1.0 kept unfinished copies. One that a crash left would keep a day's folder for ever.
const OLD_DRAFTS: &str = ".feedkeeper-compressing";
/// The gzip comment of a pack that retention has made from the start, and so may delete.
const MARK: &str = "packed by feedkeeper";
const TAR_BLOCK: u64 = 512;

/// A pack that has been compared with the files in its day's folder.
pub struct Packing {
    path: PathBuf,
    /// `None` if the pack that is in place has all the files.
    draft: Option<NamedTempFile>,
    /// The pack that is in place.
    in_place: Option<Fingerprint>,
    /// The files that the pack has, as they were before the comparison.
    pub packed: Vec<(Fingerprint, PathBuf)>,
    /// Why each of the other files stays in the folder.
    pub unreadable: Vec<SpoolError>,
}

/// A file that can be read to its end.
struct Readable {
    fingerprint: Fingerprint,
    mode: u32,
    uncompressed_size: u64,
}

impl Spool {
    /// Changes nothing that a reader sees, so it needs no lock.
    pub fn prepare_pack(&self, date: Date, pace: Pace) -> Result<Packing, SpoolError> {
        let (day, path) = (Day::On(date), self.pack_of(date));
        let (packed, unreadable) = Default::default();
        let mut packing =
            Packing { path: path.clone(), draft: None, in_place: None, packed, unreadable };
        let (loose, mut readable) = (self.in_folder(day, |_, _| true)?, HashMap::new());
        for file in &loose {
            match examine(&file.path, pace) {
                Ok(found) => drop(readable.insert(file.path.clone(), found)),
                Err(error) => packing.unreadable.push(SpoolError::io("read", &file.path, error)),
            }
        }
        if readable.is_empty() {
            return Ok(packing);
        }
        let listing =
            DayListing::of(loose, path.symlink_metadata().is_ok().then_some(&*path), pace);
        if let Some(error) = listing.pack_error {
            return Err(SpoolError::from_archive(&path, error));
        }
        packing.in_place = listing.pack.as_ref().map(|pack| pack.fingerprint.clone());
        // The other readable files are duplicates, which the listing has compared.
        let new = listing.files.iter().filter_map(|file| Some((file, readable.get(&file.path)?)));
        let new: Vec<_> = new.collect();
        if !new.is_empty() {
            let draft = self.write_draft(date, listing.pack.as_ref(), &new, pace)?;
            if !matches(draft.path(), members(&listing), &new, pace)
                .context("read", draft.path())?
            {
                return Err(SpoolError::PackDiffers { path });
            }
            packing.draft = Some(draft);
        }
        let listed = listing.files.into_iter().chain(listing.duplicates).map(|file| file.path);
        let with_fingerprint = |path| Some((readable.get(&path)?.fingerprint.clone(), path));
        packing.packed = listed.filter_map(with_fingerprint).collect();
        Ok(packing)
    }

    fn write_draft(
        &self,
        date: Date,
        earlier: Option<&Archive>,
        new: &[(&ArchivedFile, &Readable)],
        pace: Pace,
    ) -> Result<NamedTempFile, SpoolError> {
        let draft = durable::hidden_file(&self.parsed, DRAFT_PREFIX)?;
        let write = || {
            // The group and others may read the pack only if they may read all that is in it.
            let mut mode = fs::metadata(self.day_folder(Day::On(date)))?.mode();
            mode = new.iter().fold(mode, |mode, (_, file)| mode & file.mode);
            if let Some(earlier) = earlier {
                mode &= earlier.file.metadata()?.mode();
            }
            draft.as_file().set_permissions(Permissions::from_mode(0o600 | (mode & 0o044)))?;

            let mut gzip = GzBuilder::new();
            if earlier.is_none_or(|earlier| has_mark(FileRange::whole(&earlier.file))) {
                gzip = gzip.comment(MARK);
            }
            let mut out = BufWriter::new(gzip.write(draft.as_file(), Compression::default()));
            if let Some(earlier) = earlier {
                let mut bytes = uncompressed(Paced(FileRange::whole(&earlier.file), pace))?;
                io::copy(
                    &mut bytes.by_ref().take(earlier.end.next_multiple_of(TAR_BLOCK)),
                    &mut out,
                )?;
                // What is left is the end marker, and gzip's checksum of what was copied.
                io::copy(&mut bytes, &mut io::sink())?;
            }
            let mut archive = tar::Builder::new(out);
            for (file, readable) in new {
                append(&mut archive, date, file, readable.uncompressed_size, pace)?;
            }
            archive.into_inner()?.into_inner()?.finish()?.flush()?;
            draft.as_file().sync_all()?;
            // So that what is read back comes from the disk.
            io::Result::Ok(fadvise(draft.as_file(), 0, None, Advice::DontNeed)?)
        };
        write().context("write", &self.pack_of(date))?;
        Ok(draft)
    }

    /// Whether retention made the day's pack. Any other is the operator's own copy.
    pub fn has_own_pack(&self, date: Date) -> bool {
        let path = self.pack_of(date);
        path.symlink_metadata().is_ok_and(|it| it.is_file()) && File::open(path).is_ok_and(has_mark)
    }

    /// Deletes the drafts that a daemon left when it ended.
    pub fn remove_pack_drafts(&self) -> Result<(), SpoolError> {
        let entries = ignore_not_found(fs::read_dir(&self.parsed).context("list", &self.parsed))?;
        for entry in entries.into_iter().flatten() {
            let entry = entry.context("list", &self.parsed)?;
            if entry.file_name().as_bytes().starts_with(DRAFT_PREFIX.as_bytes()) {
                ignore_not_found(fs::remove_file(entry.path()).context("remove", &entry.path()))?;
            }
        }
        Ok(())
    }

    /// Removes a day's folder if it is empty.
    pub fn remove_day_folder(&self, day: Day) {
        let folder = self.day_folder(day);
        // Both are expected to fail: there are no such drafts, or something else is in the folder.
        let _ = fs::remove_dir_all(folder.join(OLD_DRAFTS));
        if day != Day::Undated {
            let _ = fs::remove_dir(folder);
        }
    }
}

impl Packing {
    /// Puts the pack in place, durably. Needs the exclusive lock on `Parsed/`.
    pub fn publish(&mut self) -> Result<(), SpoolError> {
        self.check_in_place()?;
        let path = &self.path;
        let pack = match (self.draft.take(), &self.in_place) {
            (Some(draft), None) => draft.persist_noclobber(path).context("create", path)?,
            (Some(draft), Some(_)) => draft.persist(path).context("replace", path)?,
            (None, _) => File::open(path).context("read", path)?,
        };
        // A pack that was made by hand may not be on disk yet.
        pack.sync_all().context("sync", path)?;
        self.in_place = Some(Fingerprint::of(&pack.metadata().context("read", path)?));
        durable::sync_folder(path.parent().unwrap_or(path))
    }

    /// Deletes some of [`Self::packed`], after [`Self::publish`]. Needs the exclusive lock too.
    pub fn remove(&self, files: &[(Fingerprint, PathBuf)]) -> Result<(), SpoolError> {
        self.check_in_place()?;
        for (compared, path) in files {
            if fingerprint(path)?.is_none_or(|now| now == *compared) {
                ignore_not_found(fs::remove_file(path).context("remove", path))?;
            }
        }
        Ok(())
    }

    fn check_in_place(&self) -> Result<(), SpoolError> {
        if fingerprint(&self.path)? == self.in_place {
            return Ok(());
        }
        Err(SpoolError::PackDiffers { path: self.path.clone() })
    }
}

fn has_mark(pack: impl Read) -> bool {
    GzDecoder::new(pack).header().and_then(|header| header.comment()) == Some(MARK.as_bytes())
}

fn fingerprint(path: &Path) -> Result<Option<Fingerprint>, SpoolError> {
    Ok(ignore_not_found(fs::metadata(path).context("read", path))?.as_ref().map(Fingerprint::of))
}

fn members(listing: &DayListing) -> usize {
    let others = listing.pack.as_ref().map_or(0, |pack| pack.others.len());
    others + listing.files.iter().filter(|file| file.packed.is_some()).count()
}

/// Whether the draft has `earlier` members and then exactly the `new` files, as they are on disk.
fn matches(
    draft: &Path,
    earlier: usize,
    new: &[(&ArchivedFile, &Readable)],
    pace: Pace,
) -> io::Result<bool> {
    let (mut count, mut equal) = (0usize, 0);
    let read = for_each_member(Paced(File::open(draft)?, pace), |member, content| {
        let expected = count.checked_sub(earlier).and_then(|at| new.get(at));
        if let Some(((file, _), found)) = expected.zip(member.feed_file)
            && (&found.name, found.arrived) == (&file.name, file.arrived)
            && let Ok(original) = File::open(&file.path).and_then(|it| digest(Paced(it, pace)))
        {
            equal += usize::from(digest(content).is_ok_and(|copy| copy == original));
        }
        count += 1;
        ControlFlow::Continue(())
    });
    match read {
        Err(ReadError::Io(error)) => Err(error),
        read => Ok(read.is_ok() && (count, equal) == (earlier + new.len(), new.len())),
    }
}

fn examine(path: &Path, pace: Pace) -> io::Result<Readable> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    let (mut content, mut head) = (Unpacked::open(Paced(file, pace), None)?, Vec::new());
    let started = content.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut head);
    let rest = started.and_then(|_| io::copy(&mut content, &mut io::sink()));
    let rest = rest.map_err(|error| match error.into() {
        ReadError::Io(error) => error,
        ReadError::Fault(fault) => io::Error::other(fault.cause),
    })?;
    // It would not read the same from the pack.
    if head == GZIP_MAGIC {
        return Err(io::Error::other("it is compressed with gzip twice"));
    }
    let uncompressed_size = head.len() as u64 + rest;
    Ok(Readable {
        fingerprint: Fingerprint::of(&metadata),
        mode: metadata.mode(),
        uncompressed_size,
    })
}

/// A gzip file is stored uncompressed. Otherwise it could share nothing with its neighbours.
fn append(
    archive: &mut tar::Builder<impl Write>,
    date: Date,
    file: &ArchivedFile,
    size: u64,
    pace: Pace,
) -> io::Result<()> {
    let opened = File::open(&file.path)?;
    let (metadata, own) = (opened.metadata()?, file.path.file_name().unwrap_or_default());
    let text = names::escaped(own);
    let plain = names::without_gz(&text);
    let (name, modified) = if plain == file.name {
        let bytes = &own.as_bytes()[..own.len() - (text.len() - plain.len())];
        (OsStr::from_bytes(bytes), modified_at(&metadata))
    } else {
        // A namesake's new name no longer says when it arrived.
        (OsStr::new(&file.name), file.arrived)
    };
    if modified.subsec_nanosecond() != 0 || modified < Timestamp::UNIX_EPOCH {
        // The tar crate would leave this header without a name, which BusyBox takes for the end.
        let record = format!(" mtime={}\n", format_pax_time(modified));
        // The length counts its own digits, which are always two.
        let record = format!("{}{record}", record.len() + 2);
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(tar::EntryType::XHeader);
        header.set_size(record.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, "PaxHeader", record.as_bytes())?;
    }
    // GNU's long names take any bytes, which pax records do not.
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Regular);
    header.set_size(size);
    header.set_mtime(modified.as_second().try_into().unwrap_or(0));
    header.set_mode(metadata.mode() & 0o777);
    header.set_uid(metadata.uid().into());
    header.set_gid(metadata.gid().into());
    let content = Unpacked::open(Paced(opened, pace), None)?.take(size);
    archive.append_data(&mut header, Path::new(&date.to_string()).join(name), content)
}
