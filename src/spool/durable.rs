//! Writes and moves that survive a power cut.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;
use tempfile::NamedTempFile;

use super::{Doing, SpoolError};

/// A dot file is no feed, and the rest of the name tells our drafts from anyone else's.
const DRAFT_PREFIX: &str = ".feedkeeper-";
pub(super) const UPLOAD_PREFIX: &str = ".feedkeeper-upload-";

/// Replaces the file at `path`, so that readers and a restart see all of the old or all of the new.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), SpoolError> {
    let folder = folder_of(path);
    let mut draft = draft_in(folder)?;
    draft.as_file_mut().write_all(bytes).doing("write", path)?;
    draft.as_file().sync_all().doing("write", path)?;
    draft.persist(path).doing("replace", path)?;
    sync_folder(folder)
}

/// A hidden file that is deleted when dropped.
pub(super) fn draft_in(folder: &Path) -> Result<NamedTempFile, SpoolError> {
    hidden_file(folder, DRAFT_PREFIX)
}

pub(super) fn hidden_file(folder: &Path, prefix: &str) -> Result<NamedTempFile, SpoolError> {
    tempfile::Builder::new()
        .prefix(prefix)
        .suffix(".tmp")
        // The umask decides, as for any other file.
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
        .doing("create a file in", folder)
}

pub(super) fn sync_folder(folder: &Path) -> Result<(), SpoolError> {
    File::open(folder).and_then(|opened| opened.sync_all()).doing("sync", folder)
}

/// Creates `folder` and its missing parents, each durably.
pub(super) fn create_folder(folder: &Path) -> Result<(), SpoolError> {
    if folder.is_dir() {
        return Ok(());
    }
    let parent = folder_of(folder);
    if parent != folder {
        create_folder(parent)?;
    }
    match fs::create_dir(folder) {
        Err(error) if !folder.is_dir() => Err(SpoolError::io("create the folder", folder, error)),
        _ => sync_folder(parent),
    }
}

/// Moves `source` to the first of `names` that is free in `folder`.
pub(super) fn move_file(
    source: &Path,
    folder: &Path,
    names: impl Iterator<Item = String>,
) -> Result<PathBuf, SpoolError> {
    for name in names {
        let target = folder.join(name);
        // A link would dangle from its new place, or once its target is tidied away.
        let renamed = (!source.is_symlink()).then(|| rename_new(source, &target));
        let moved = match renamed {
            None => copy_across(source, folder, &target)?,
            Some(Err(error)) if error.kind() == ErrorKind::CrossesDevices => {
                copy_across(source, folder, &target)?
            }
            Some(Err(error)) if error.kind() == ErrorKind::AlreadyExists => false,
            Some(renamed) => renamed.map(|()| true).doing("move a file to", &target)?,
        };
        if moved {
            return Ok(target);
        }
    }
    Err(SpoolError::io("find a free name in", folder, ErrorKind::AlreadyExists.into()))
}

/// Renames, unless `target` exists.
pub(super) fn rename_new(source: &Path, target: &Path) -> io::Result<()> {
    match renameat_with(CWD, source, CWD, target, RenameFlags::NOREPLACE) {
        // NFS lacks the flag, but a link refuses a taken name too.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
            fs::hard_link(source, target)?;
            fs::remove_file(source)
        }
        renamed => Ok(renamed?),
    }
}

/// Moves between mounts: the original goes only once its copy is durable. False if the name is taken.
fn copy_across(source: &Path, folder: &Path, target: &Path) -> Result<bool, SpoolError> {
    if target.symlink_metadata().is_ok() {
        return Ok(false);
    }
    let mut original = File::open(source).doing("read", source)?;
    let mut copy = draft_in(folder)?;
    io::copy(&mut original, copy.as_file_mut()).doing("write", target)?;
    let modified = original.metadata().and_then(|it| it.modified()).doing("read", source)?;
    copy.as_file().set_modified(modified).doing("write", target)?;
    copy.as_file().sync_all().doing("write", target)?;
    copy.persist_noclobber(target).doing("move a file to", target)?;
    sync_folder(folder)?;
    match fs::remove_file(source) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            // The move will be tried again, and each try would leave another copy.
            let _ = fs::remove_file(target);
            Err(SpoolError::io("remove", source, error))
        }
        _ => Ok(true),
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
