//! The checks that need no database: listeners, folders and disk.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use rustix::fs::Access;
use rustix::io::Errno;

use super::{Findings, Status};
use crate::config::Config;
use crate::receiver;
use crate::spool::SpoolError;

pub fn settings(config: &Config, findings: &mut Findings) {
    const TOPIC: &str = "settings";
    let (push, admin) = (config.push.listen, config.admin.listen);
    findings.fail_each(TOPIC, config.push.check_exposure().err());
    findings.fail_each(TOPIC, config.admin.check_exposure().err());
    findings.fail_each(TOPIC, receiver::check_tls(&config.push).err());
    let overlap =
        push.ip() == admin.ip() || push.ip().is_unspecified() || admin.ip().is_unspecified();
    if overlap && push.port() == admin.port() && push.port() != 0 {
        let problem = "push.listen and admin.listen are the same port. Give each its own";
        findings.add(TOPIC, Status::Failure, problem);
    }
    let source = config.file.as_ref().map_or("no settings file".into(), |it| it.to_string_lossy());
    findings.otherwise_ok(TOPIC, format!("{source}; pushes on {push}, console on {admin}"));
}

pub fn folders(config: &Config, findings: &mut Findings) {
    const TOPIC: &str = "folders";
    let whole =
        |path: PathBuf| path.canonicalize().or_else(|_| std::path::absolute(&path)).unwrap_or(path);
    let [data, inbox, parsed, error] =
        [config.data_dir.clone(), config.inbox_dir(), config.parsed_dir(), config.error_dir()]
            .map(whole);
    let mut nearest = [&data, &inbox, &parsed, &error].map(|it| nearest_existing(it)).to_vec();
    let devices: Vec<_> =
        nearest[1..].iter().flat_map(|it| it.metadata()).map(|it| it.dev()).collect();
    nearest.sort();
    nearest.dedup();
    findings.fail_each(TOPIC, nearest.into_iter().filter_map(|it| usable(it).err()));
    if inbox == parsed || inbox == error || parsed == error {
        let path = if parsed == error { parsed.clone() } else { inbox.clone() };
        findings.add(TOPIC, Status::Failure, SpoolError::SharedFolder { path });
    }
    if devices.iter().any(|device| *device != devices[0]) {
        let message = "inbox, parsed and error are on different file systems, so each move is a \
                       copy. Put them on one if you can";
        findings.add(TOPIC, Status::Warning, message);
    }
    findings.fail_each(TOPIC, unreadable_waiting_file(&inbox));
    let [shown_inbox, parsed, error] = [&inbox, &parsed, &error].map(|it| it.display());
    findings.otherwise_ok(TOPIC, format!("can write to {shown_inbox}, {parsed} and {error}"));
    disk(config, nearest_existing(&inbox), findings);
}

/// The kit's backlog belongs to the web server's user, and would all go to Error/.
fn unreadable_waiting_file(inbox: &Path) -> Option<String> {
    let mut files = std::fs::read_dir(inbox).ok()?.filter_map(|entry| Some(entry.ok()?.path()));
    let is_denied = |path: &Path| rustix::fs::access(path, Access::READ_OK) == Err(Errno::ACCESS);
    let file = files.find(|it| it.extension().is_some_and(|it| it == "xml") && is_denied(it))?;
    Some(format!("cannot read the waiting file {file:?}. Give this user the inbox's files"))
}

/// The folder itself, or where it would be created.
pub fn nearest_existing(path: &Path) -> &Path {
    path.ancestors().find(|path| path.exists()).unwrap_or(Path::new("."))
}

pub fn usable(folder: &Path) -> Result<(), SpoolError> {
    let access = if folder.is_dir() {
        rustix::fs::access(folder, Access::READ_OK | Access::WRITE_OK | Access::EXEC_OK)
    } else {
        Err(Errno::NOTDIR)
    };
    access.map_err(|errno| SpoolError::Io {
        action: "create files in",
        path: folder.to_owned(),
        source: errno.into(),
    })
}

fn disk(config: &Config, inbox: &Path, findings: &mut Findings) {
    let disk = match rustix::fs::statvfs(inbox) {
        Ok(disk) => disk,
        Err(error) => {
            let problem = format!("cannot measure {}: {error}. Check that disk", inbox.display());
            return findings.fail_each("disk", [problem]);
        }
    };
    let [free, total] = [disk.f_bavail, disk.f_blocks].map(|it| it.saturating_mul(disk.f_frsize));
    let least = config.push.min_free_of(total);
    let state = format!(
        "{} free; pushes are refused below push.min_free, {}",
        ByteSize(free),
        ByteSize(least)
    );
    let advice = "Free some space, or set [retention] to prune Parsed/";
    match free {
        _ if free < least => findings.add("disk", Status::Failure, format!("{state}. {advice}")),
        _ if free / 2 < least => {
            findings.add("disk", Status::Warning, format!("{state}. {advice}"))
        }
        _ => findings.add("disk", Status::Ok, state),
    };
}
