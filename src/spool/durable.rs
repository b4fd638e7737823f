//! Writes and moves that survive a power cut.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;
use tempfile::NamedTempFile;

use super::{IoContext, SpoolError};

/// The dot keeps a temporary file from being loaded, and the rest marks it as ours.
pub(super) const TEMP_PREFIX: &str = ".feedkeeper-";
pub(super) const UPLOAD_PREFIX: &str = ".feedkeeper-upload-";

/// Replaces the file at `path`, so that readers and a restart see all of the old or all of the new.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), SpoolError> {
    let folder = folder_of(path);
    let mut temp_file = temp_file_in(folder)?;
    temp_file.as_file_mut().write_all(bytes).context("write", path)?;
    temp_file.as_file().sync_all().context("write", path)?;
    temp_file.persist(path).context("replace", path)?;
    sync_folder(folder)
}

/// A hidden file that is deleted when dropped.
pub(super) fn temp_file_in(folder: &Path) -> Result<NamedTempFile, SpoolError> {
    hidden_file(folder, TEMP_PREFIX)
}

pub(super) fn hidden_file(folder: &Path, prefix: &str) -> Result<NamedTempFile, SpoolError> {
    tempfile::Builder::new()
        .prefix(prefix)
        .suffix(".tmp")
        // The umask decides, as for any other file.
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
        .context("create a file in", folder)
}

pub(super) fn sync_folder(folder: &Path) -> Result<(), SpoolError> {
    File::open(folder).and_then(|opened| opened.sync_all()).context("sync", folder)
}

/// Creates `folder` and its missing parents, each durably.
pub(super) fn create_folder(folder: &Path) -> Result<(), SpoolError> {
    if folder.is_dir() {
        return Ok(());
    }
    check_link(folder)?;
    let parent = folder_of(folder);
    if parent != folder {
        create_folder(parent)?;
    }
    match fs::create_dir(folder) {
        Err(error) if !folder.is_dir() => Err(SpoolError::io("create the folder", folder, error)),
        _ => sync_folder(parent),
    }
}

/// Fails if `path` is a link that leads nowhere, as to a disk that is not mounted.
pub(super) fn check_link(path: &Path) -> Result<(), SpoolError> {
    if path.is_symlink() {
        path.metadata().map(drop).context("follow the link", path)
    } else {
        Ok(())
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
        let renamed = (!source.is_symlink()).then(|| rename_no_replace(source, &target));
        let moved = match renamed {
            None => move_across_mounts(source, folder, &target)?,
            Some(Err(error)) if error.kind() == ErrorKind::CrossesDevices => {
                move_across_mounts(source, folder, &target)?
            }
            Some(Err(error)) if error.kind() == ErrorKind::AlreadyExists => false,
            Some(renamed) => renamed.map(|()| true).context("move a file to", &target)?,
        };
        if moved {
            return Ok(target);
        }
    }
    Err(SpoolError::io("find a free name in", folder, ErrorKind::AlreadyExists.into()))
}

/// Renames, unless `target` exists.
pub(super) fn rename_no_replace(source: &Path, target: &Path) -> io::Result<()> {
    match renameat_with(CWD, source, CWD, target, RenameFlags::NOREPLACE) {
        // NFS lacks the flag, but a link also fails if the name exists.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
            fs::hard_link(source, target)?;
            fs::remove_file(source)
        }
        renamed => Ok(renamed?),
    }
}

/// Moves between mounts: the original goes only once its copy is durable. False if the name is
/// taken.
fn move_across_mounts(source: &Path, folder: &Path, target: &Path) -> Result<bool, SpoolError> {
    if target.symlink_metadata().is_ok() {
        return Ok(false);
    }
    let mut original = File::open(source).context("read", source)?;
    let mut copy = temp_file_in(folder)?;
    io::copy(&mut original, copy.as_file_mut()).context("write", target)?;
    let modified =
        original.metadata().and_then(|metadata| metadata.modified()).context("read", source)?;
    copy.as_file().set_modified(modified).context("write", target)?;
    copy.as_file().sync_all().context("write", target)?;
    copy.persist_noclobber(target).context("move a file to", target)?;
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
