//! Retention when `Parsed/` is on a disk of its own.

use std::fs;
use std::path::PathBuf;

use super::announce;
use super::disk::Disk;
use crate::support::*;

/// A disk with a `Parsed/` that holds one old file, and that file.
fn disk_with_an_old_file() -> Option<(Disk, PathBuf)> {
    if !rustix::process::geteuid().is_root() {
        announce("Not tested, because mounting needs root: Parsed/ on a disk of its own");
        return None;
    }
    let disk = Disk::with_room_for(0);
    let old = disk.path().join("Parsed/2024-03-20/push-20240320T120000.000000Z.xml");
    fs::create_dir_all(old.parent().unwrap()).unwrap();
    fs::write(&old, format!("{}<!--{}-->", sport(1), "x".repeat(1 << 20))).unwrap();
    Some((disk, old))
}

fn folders(disk: &Disk) -> String {
    format!("[folders]\nparsed = '{}/Parsed'\n", disk.path().display())
}

#[test]
fn old_days_go_although_files_that_cannot_move_fill_the_inbox() {
    let Some((disk, old)) = disk_with_an_old_file() else { return };
    let daemon = Daemon::new(Engine::Sqlite).with(&folders(&disk)).started();
    disk.fill();
    (1..=30).for_each(|id| daemon.push(sport(id)));
    daemon.wait_for("the pushes to load", || daemon.db.count("sport") == 30);
    daemon.kill();
    assert_eq!(daemon.files("inbox").len(), 30);

    daemon.configure("[retention]\nmax_age = '7d'");
    daemon.start();
    daemon.drain();
    assert!(!old.exists());
}

#[test]
fn a_draft_leaves_room_on_the_disk_that_holds_it() {
    let Some((disk, old)) = disk_with_an_old_file() else { return };
    let space = rustix::fs::statvfs(disk.path()).unwrap();
    let min_free = space.f_bavail * space.f_frsize - (16 << 20);
    let limits = format!("[push]\nmin_free = '{min_free}B'\n[retention]\ncompress_after = '1d'");
    let daemon = Daemon::new(Engine::Sqlite).with(&(folders(&disk) + &limits)).started();
    daemon.wait_for("packing to give up", || daemon.log().contains("close to push.min_free"));
    assert!(old.exists());
}
