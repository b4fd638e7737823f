//! Finds the feed files below a path, for `import`.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Doing, SpoolError, names};

/// The path itself if it is a file. Otherwise each folder's feed files, then its folders, in
/// natural order: in `Parsed/`, the kit's files come before the days that followed them.
pub fn feed_files_in(path: &Path) -> Result<Vec<PathBuf>, SpoolError> {
    if !fs::metadata(path).doing("read", path)?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    descend(path, &mut Vec::new(), &mut found)?;
    Ok(found)
}

fn descend(
    folder: &Path,
    above: &mut Vec<PathBuf>,
    found: &mut Vec<PathBuf>,
) -> Result<(), SpoolError> {
    let real = folder.canonicalize().doing("list", folder)?;
    if above.contains(&real) {
        // A link has led back to a folder that is being listed.
        return Ok(());
    }
    above.push(real);
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder).doing("list", folder)? {
        let path = entry.doing("list", folder)?.path();
        let name = names::spelled(path.file_name().unwrap_or_default());
        let is_folder = path.is_dir();
        if names::is_feed(name.as_ref()) || (is_folder && !name.starts_with('.')) {
            entries.push((is_folder, name, path));
        }
    }
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| names::natural_order(&a.1, &b.1)));
    for (is_folder, _, path) in entries {
        if is_folder {
            descend(&path, above, found)?;
        } else {
            found.push(path);
        }
    }
    above.pop();
    Ok(())
}
