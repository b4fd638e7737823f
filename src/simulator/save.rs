//! Writes pushes into a folder as numbered files.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use super::{Push, SimulateError};

/// Overwrites nothing. Gives the number of files written.
pub fn save(
    folder: &Path,
    pushes: impl Iterator<Item = Push>,
    on_saved: impl Fn(),
) -> Result<u64, SimulateError> {
    let failed = |path: &Path, source| SimulateError::Unwritable { path: path.to_owned(), source };
    fs::create_dir_all(folder).map_err(|source| failed(folder, source))?;
    let mut count = 0;
    for push in pushes {
        count += 1;
        // The name has a prefix, because a name of digits alone marks a file of the provider's kit.
        let path = folder.join(format!("simulated-{count:06}.xml"));
        let written =
            File::create_new(&path).and_then(|mut file| file.write_all(push.xml.as_bytes()));
        written.map_err(|source| failed(&path, source))?;
        on_saved();
    }
    Ok(count)
}
