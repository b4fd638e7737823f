//! The checks that need no database: listeners, folders and disk.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use rustix::fs::Access;
use rustix::io::Errno;

use super::results::{CheckResults, Status};
use crate::config::Config;
use crate::receiver;
use crate::spool::{self, SpoolError};
use crate::status::{Disk, Kind};

pub fn settings(config: &Config, results: &mut CheckResults) {
    const TOPIC: &str = "settings";
    let (push, admin) = (config.push.listen, config.admin.listen);
    results.fail_each(TOPIC, config.push.check_exposure().err());
    results.fail_each(TOPIC, config.admin.check_exposure().err());
    results.fail_each(TOPIC, receiver::check_tls(&config.push).err());
    let overlap =
        push.ip() == admin.ip() || push.ip().is_unspecified() || admin.ip().is_unspecified();
    if overlap && push.port() == admin.port() && push.port() != 0 {
        let problem = "push.listen and admin.listen are the same port. Give each its own";
        results.add(TOPIC, Status::Failure, problem);
    }
    let source = config.file.as_ref().map_or("no settings file".into(), |it| it.to_string_lossy());
    results.ok_if_no_findings(TOPIC, format!("{source}; pushes on {push}, console on {admin}"));
}

pub fn folders(config: &Config, results: &mut CheckResults) {
    const TOPIC: &str = "folders";
    let absolute =
        |path: PathBuf| path.canonicalize().or_else(|_| std::path::absolute(&path)).unwrap_or(path);
    let [data, inbox, parsed, error] =
        [config.data_dir.clone(), config.inbox_dir(), config.parsed_dir(), config.error_dir()]
            .map(absolute);
    let mut nearest = [&data, &inbox, &parsed, &error].map(|it| nearest_existing(it)).to_vec();
    let devices: Vec<_> =
        nearest[1..].iter().flat_map(|it| it.metadata()).map(|it| it.dev()).collect();
    nearest.sort();
    nearest.dedup();
    results.fail_each(TOPIC, nearest.into_iter().filter_map(|it| check_writable(it).err()));
    if inbox == parsed || inbox == error || parsed == error {
        let path = if parsed == error { parsed.clone() } else { inbox.clone() };
        results.add(TOPIC, Status::Failure, SpoolError::SharedFolder { path });
    }
    if devices.iter().any(|device| *device != devices[0]) {
        let message = "inbox, parsed and error are on different file systems, so each move is a \
                       copy. Put them on one if you can";
        results.add(TOPIC, Status::Warning, message);
    }
    results.fail_each(TOPIC, unreadable_waiting_file(&inbox));
    match spool::strays(config) {
        Ok(strays) => {
            for sentence in strays.sentences() {
                results.add(TOPIC, Status::Warning, sentence);
            }
        }
        Err(error) => results.fail_each(TOPIC, [error]),
    }
    let [shown_inbox, parsed, error] = [&inbox, &parsed, &error].map(|it| it.display());
    results.ok_if_no_findings(TOPIC, format!("can write to {shown_inbox}, {parsed} and {error}"));
    disk(config, nearest_existing(&inbox), results);
}

/// Files left by the kit belong to the web server's user. If unreadable, all would go to Error/.
fn unreadable_waiting_file(inbox: &Path) -> Option<String> {
    let files = std::fs::read_dir(inbox).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let mut files = match files {
        Ok(files) => files.into_iter().map(|entry| entry.path()),
        // The inbox is created at start, or `check_writable` has reported why it cannot be.
        Err(_) if check_writable(inbox).is_err() => return None,
        Err(error) => return Some(format!("cannot list {inbox:?}: {error}. Check that disk")),
    };
    let is_denied = |path: &Path| rustix::fs::access(path, Access::READ_OK) == Err(Errno::ACCESS);
    let file = files.find(|it| it.extension().is_some_and(|it| it == "xml") && is_denied(it))?;
    Some(format!("cannot read the waiting file {file:?}. Give this user the inbox's files"))
}

/// The folder itself, or where it would be created, or a dangling link that prevents that.
pub fn nearest_existing(path: &Path) -> &Path {
    path.ancestors().find(|path| path.exists() || path.is_symlink()).unwrap_or(Path::new("."))
}

pub fn check_writable(folder: &Path) -> Result<(), String> {
    if let (Ok(target), Ok(false)) = (folder.read_link(), folder.try_exists()) {
        let [folder, target] = [folder, &target].map(Path::display);
        return Err(format!(
            "{folder} is a link to {target}, which does not exist. Mount or create that folder"
        ));
    }
    let access = if folder.is_dir() {
        rustix::fs::access(folder, Access::READ_OK | Access::WRITE_OK | Access::EXEC_OK)
    } else {
        Err(Errno::NOTDIR)
    };
    access.map_err(|errno| {
        let (path, source) = (folder.to_owned(), errno.into());
        SpoolError::Io { action: "create files in", path, source }.to_string()
    })
}

fn disk(config: &Config, inbox: &Path, results: &mut CheckResults) {
    let disk = match rustix::fs::statvfs(inbox) {
        Ok(disk) => disk,
        Err(error) => {
            let problem = format!("cannot measure {}: {error}. Check that disk", inbox.display());
            return results.fail_each("disk", [problem]);
        }
    };
    let [free, total] = [disk.f_bavail, disk.f_blocks].map(|it| it.saturating_mul(disk.f_frsize));
    let Some(disk) = Disk::new(free, total, &config.push) else {
        results.add("disk", Status::Ok, "it reports no size, so push.min_free does not apply");
        return;
    };
    let (free, reserve) = (ByteSize(free), ByteSize(disk.reserve_bytes));
    let state = format!("{free} free; pushes are refused below push.min_free, {reserve}");
    let problem = format!("{state}. Free some space, or set [retention] to prune Parsed/");
    if disk.is_full() {
        results.add("disk", Status::Failure, problem);
    } else if disk.is_low(&config.alerts, false) && !config.alerts.ignore.contains(&Kind::DiskLow) {
        results.add("disk", Status::Warning, problem);
    }
    results.ok_if_no_findings("disk", state);
}
