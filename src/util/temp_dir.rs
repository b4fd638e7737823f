//! Where temporary files go. A container with a read-only root has no writable `TMPDIR`.

use std::path::{Path, PathBuf};

/// Sends this process's temporary files to `folder` if `TMPDIR` takes none. A folder that does not
/// exist yet is stood in for by the one that it will be created in.
pub fn fall_back_to(folder: &Path) {
    let takes_files = |folder: &Path| tempfile::tempfile_in(folder).is_ok();
    if !takes_files(&std::env::temp_dir())
        && let Ok(folder) = std::path::absolute(folder)
        && let Some(existing) = folder.ancestors().find(|it| it.exists())
        && takes_files(existing)
    {
        // It fails only if a folder has been chosen already.
        let _ = tempfile::env::override_temp_dir(existing);
    }
}

/// The folder that replaces `TMPDIR`, if one does.
pub fn fallback() -> Option<PathBuf> {
    Some(tempfile::env::temp_dir()).filter(|folder| *folder != std::env::temp_dir())
}
