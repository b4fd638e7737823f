//! A real ext4 disk of the test's own, to fill, to protect and to cut the power of. It needs root.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{FallocateFlags, fallocate};
use tempfile::TempDir;

use super::run;
use crate::support::*;

/// `EXT4_IOC_SHUTDOWN` with `EXT4_GOING_FLAGS_NOLOGFLUSH`: what was not synced is gone.
const CUT_POWER: &str = r#"open(my $disk, "<", $ARGV[0]) or die $!;
    ioctl($disk, 0x8004587D, my $flags = pack("I", 2)) or die $!"#;

pub struct Disk {
    folder: TempDir,
}

impl Disk {
    pub fn with_room_for(files: u64) -> Self {
        let disk = Self { folder: TempDir::new().unwrap() };
        fs::create_dir(disk.path()).unwrap();
        File::create(disk.image()).unwrap().set_len((256 << 20) + files * (32 << 10)).unwrap();
        run(Command::new("mkfs.ext4").args(["-q", "-m0", "-b4096", "-i8192"]).arg(disk.image()));
        disk.mount();
        disk
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join("disk")
    }

    pub fn cut_power(&self) {
        run(Command::new("perl").args(["-e", CUT_POWER]).arg(self.path()));
    }

    pub fn restore_power(&self) {
        wait_for("the disk to be let go", || self.unmount(&[]));
        // A mount namespace that began meanwhile, as the package test's does, keeps the dead
        // filesystem alive. Mounting would only attach that one again.
        wait_for("the loop device to be let go", || {
            run(Command::new("losetup").arg("--associated").arg(self.image())).is_empty()
        });
        self.mount();
    }

    /// Takes every free block. Call it again for those that are freed meanwhile.
    pub fn fill(&self) {
        let filler = File::options().create(true).append(true).open(self.path().join("filler"));
        let Ok(filler) = filler else { return };
        for step in [1 << 26, 1 << 20, 1 << 12] {
            let end = || filler.metadata().unwrap().len();
            while fallocate(&filler, FallocateFlags::empty(), end(), step).is_ok() {}
        }
    }

    pub fn free(&self) {
        fs::remove_file(self.path().join("filler")).unwrap();
    }

    /// Permissions do not bind root, but the immutable flag does.
    pub fn set_writable(&self, folder: &Path, writable: bool) {
        let inside = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        run(Command::new("chattr")
            .arg(if writable { "-i" } else { "+i" })
            .arg(folder)
            .args(inside));
    }

    fn image(&self) -> PathBuf {
        self.folder.path().join("image")
    }

    fn mount(&self) {
        run(Command::new("mount").args(["-o", "loop"]).arg(self.image()).arg(self.path()));
    }

    fn unmount(&self, options: &[&str]) -> bool {
        Command::new("umount").args(options).arg(self.path()).output().unwrap().status.success()
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.unmount(&["--lazy"]);
    }
}
