//! Packs one day. Only the rename and the deletions hold the lock on `Parsed/`, in slices.

use std::io;

use jiff::civil::Date;

use super::slice::{Pacer, SLICE_FILES};
use crate::app::App;
use crate::spool::{Day, IoContext, Spool, SpoolError};

/// Room for the pushes that come while a draft is given up.
const SPARE_BYTES: u64 = 32 << 20;

/// Whether the day has a folder to pack. A link shows that the day belongs on another disk.
pub fn is_due(spool: &Spool, day: Day) -> bool {
    let has_folder = spool.day_folder(day).symlink_metadata().is_ok_and(|it| it.is_dir());
    has_folder && spool.pack_path(day).is_some_and(|pack| !pack.is_symlink())
}

/// Returns how many files have left the day's folder.
pub fn pack(app: &App, date: Date, pacer: &Pacer) -> Result<usize, SpoolError> {
    let (spool, folder) = (&app.spool, app.spool.day_folder(Day::On(date)));
    // A draft must not be why pushes are refused, or cannot be moved. If the disk is that full
    // already, packing is the cure.
    let has_room = room_for_pushes(app)? > 0;
    let pace = || {
        if has_room && room_for_pushes(app).map_err(io::Error::other)? < SPARE_BYTES {
            return Err(io::Error::new(
                io::ErrorKind::StorageFull,
                "the disk is close to push.min_free",
            ));
        }
        pacer.pace()
    };
    pace().context("pack", &folder)?;
    let mut packing = spool.prepare_pack(date, &pace)?;
    let next_slice = || pacer.next_slice().context("pack", &folder);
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

/// In bytes, on the disk that holds the draft.
fn room_for_pushes(app: &App) -> Result<u64, SpoolError> {
    let disk = app.spool.parsed_disk()?;
    Ok(disk.free.saturating_sub(app.config.push.min_free_of(disk.total)))
}
