//! Replaces files with `<name>.gz`. An original is deleted only once its copy is durable under that
//! name. So a crash can leave both files, which is harmless, but never neither.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::Path;

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::failed;
use crate::feed::GZIP_MAGIC;
use crate::spool::{ArchivedFile, SpoolError};

/// Unfinished copies have their own folder, so that they can be removed after a crash without a
/// search.
const DRAFTS: &str = ".feedkeeper-compressing";

/// Compresses files of one folder, and returns how many. A file is skipped if it cannot be read, or
/// if its new name is taken by other content.
pub fn compress(folder: &Path, files: &[ArchivedFile]) -> Result<usize, SpoolError> {
    clear_drafts(folder);
    let drafts = folder.join(DRAFTS);
    fs::create_dir(&drafts).map_err(failed("create the folder", &drafts))?;
    let compressed = replace(folder, files, &drafts);
    clear_drafts(folder);
    compressed
}

pub fn clear_drafts(folder: &Path) {
    // Usually there are none. If they cannot be removed, the next step fails and reports the cause.
    let _ = fs::remove_dir_all(folder.join(DRAFTS));
}

fn replace(folder: &Path, files: &[ArchivedFile], drafts: &Path) -> Result<usize, SpoolError> {
    // All are written before any is synced, so that they share the disk's journal commits.
    let (mut written, mut left) = (Vec::new(), Vec::new());
    for ArchivedFile { path, .. } in files {
        match File::open(path) {
            Ok(original) => {
                written.push((path, draft_of(original, drafts).map_err(failed("compress", path))?));
            }
            Err(error) => left.push(failed("read", path)(error)),
        }
    }
    let mut replaced = Vec::new();
    for (path, draft) in written {
        let target = path.with_added_extension("gz");
        if publish(draft, &target).map_err(failed("write", &target))? {
            replaced.push(path);
        } else {
            left.push(failed("create", &target)(io::Error::other("the name is taken or too long")));
        }
    }
    if let Some(first) = left.first() {
        tracing::warn!(files = left.len(), "retention leaves files uncompressed: {first}");
    }
    File::open(folder).and_then(|it| it.sync_all()).map_err(failed("sync", folder))?;
    for path in &replaced {
        fs::remove_file(path).map_err(failed("remove", path))?;
    }
    Ok(replaced.len())
}

fn draft_of(original: File, drafts: &Path) -> io::Result<NamedTempFile> {
    let (metadata, mut draft) = (original.metadata()?, NamedTempFile::new_in(drafts)?);
    let mut original = BufReader::new(original);
    // A dropped file can be gzip under a plain name, and readers decompress only once.
    if original.fill_buf()?.starts_with(&GZIP_MAGIC) {
        io::copy(&mut original, &mut draft)?;
    } else {
        let mut encoder = GzEncoder::new(&mut draft, Compression::default());
        io::copy(&mut original, &mut encoder)?;
        encoder.finish()?;
    }
    draft.as_file().set_permissions(metadata.permissions())?;
    // For a file that was not pushed, this is the only record of its arrival.
    draft.as_file().set_modified(metadata.modified()?)?;
    Ok(draft)
}

/// Renames the draft to `target`. Returns whether `target` now has the draft's content, which it
/// may already have had after a crash.
fn publish(draft: NamedTempFile, target: &Path) -> io::Result<bool> {
    draft.as_file().sync_all()?;
    let Err(refused) = draft.persist_noclobber(target) else { return Ok(true) };
    match refused.error.kind() {
        ErrorKind::AlreadyExists => {
            Ok(digest(target).is_ok_and(|theirs| digest(refused.file.path()).ok() == Some(theirs)))
        }
        ErrorKind::InvalidFilename => Ok(false),
        _ => Err(refused.error),
    }
}

/// Hashes the decompressed content, since compressors differ in their output.
fn digest(path: &Path) -> io::Result<[u8; 32]> {
    let mut content = BufReader::new(MultiGzDecoder::new(File::open(path)?));
    let mut digest = Sha256::new();
    while let bytes @ [_, ..] = content.fill_buf()? {
        let length = bytes.len();
        digest.update(bytes);
        content.consume(length);
    }
    Ok(digest.finalize().into())
}
