//! Packs one day. Only the rename and the deletions hold the lock on `Parsed/`, in slices.

use jiff::civil::Date;

use super::failed;
use super::slice::{Pacer, SLICE_FILES};
use crate::spool::{Day, Spool, SpoolError};

/// Whether the day has a folder to pack. A link shows that the day belongs on another disk.
pub fn is_due(spool: &Spool, day: Day) -> bool {
    let has_folder = spool.day_folder(day).symlink_metadata().is_ok_and(|it| it.is_dir());
    has_folder && spool.pack_path(day).is_some_and(|pack| !pack.is_symlink())
}

/// Returns how many files have left the day's folder.
pub fn pack(spool: &Spool, date: Date, pacer: &Pacer) -> Result<usize, SpoolError> {
    let folder = spool.day_folder(Day::On(date));
    let mut packing = spool.prepare_pack(date, &|| pacer.pace())?;
    let next_slice = || pacer.next_slice().map_err(failed("pack", &folder));
    let parsed_lock = next_slice()?;
    if let Some(first) = packing.unreadable.first() {
        tracing::warn!(
            files = packing.unreadable.len(),
            "retention leaves files unpacked: {first}"
        );
    }
    if !packing.packed.is_empty() {
        packing.publish()?;
    }
    drop(parsed_lock);
    for files in packing.packed.chunks(SLICE_FILES) {
        let _parsed_lock = next_slice()?;
        packing.remove(files)?;
    }
    spool.remove_day_folder(Day::On(date));
    Ok(packing.packed.len())
}
