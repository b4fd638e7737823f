//! One file in `Error/`: its faults in their context, and how to edit it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::Serialize;

use super::{Entry, causes, read_faults};
use crate::feed::{self, Fault, GZIP_MAGIC, Line};
use crate::spool::{Spool, SpoolError};

/// Lines on each side of the faulty one: enough to see which record it belongs to.
pub const DEFAULT_CONTEXT_LINES: usize = 3;

#[derive(Debug, Serialize)]
pub struct Detail {
    #[serde(flatten)]
    pub entry: Entry,
    pub path: String,
    /// Set if the file is gzip, and so cannot be edited as it is.
    pub unpack: Option<Unpack>,
    /// The whole reason file.
    pub reason: String,
    /// That of the first of `faults`.
    pub context: Vec<Line>,
    /// The first [`feed::MAX_FAULTS`] of the reason.
    pub faults: Vec<Excerpt>,
}

#[derive(Debug, Serialize)]
pub struct Excerpt {
    #[serde(flatten)]
    pub fault: Fault,
    /// The lines around the fault, or the file's start if the fault has no line.
    pub context: Vec<Line>,
}

/// A shell command that unpacks the file in place, and the path that it then has.
#[derive(Debug, Serialize)]
pub struct Unpack {
    pub command: String,
    pub path: String,
}

pub fn show(spool: &Spool, name: &str, context: usize) -> Result<Detail, SpoolError> {
    let file = spool.error_file(name)?;
    let reason = spool.reason_of(&file)?;
    let fault = read_faults(&reason);
    let unreadable = |source| SpoolError::Io { action: "read", path: file.path.clone(), source };
    let unpack = unpack(&file.path).map_err(unreadable)?;
    let excerpts =
        feed::excerpts(|| File::open(&file.path), &fault, context).map_err(unreadable)?;
    let excerpt = |(fault, context)| Excerpt { fault: causes::with_own_cause(fault), context };
    Ok(Detail {
        path: file.path.to_string_lossy().into_owned(),
        unpack,
        context: excerpts[0].clone(),
        faults: fault.all().zip(excerpts).map(excerpt).collect(),
        entry: Entry::new(file, &fault, &reason),
        reason,
    })
}

/// Goes by the bytes, since a dropped file's name may say otherwise.
fn unpack(path: &Path) -> io::Result<Option<Unpack>> {
    let mut magic = Vec::new();
    File::open(path)?.take(GZIP_MAGIC.len() as u64).read_to_end(&mut magic)?;
    let path = path.to_string_lossy();
    let (command, unpacked) = match path.strip_suffix(".gz") {
        Some(unpacked) => (format!("gunzip {}", shell_word(&path)), unpacked),
        None => (format!("mv {0} {0}.gz && gunzip {0}.gz", shell_word(&path)), &*path),
    };
    Ok((magic == GZIP_MAGIC).then(|| Unpack { command, path: unpacked.to_owned() }))
}

fn shell_word(text: &str) -> String {
    if text.chars().all(|it| it.is_ascii_alphanumeric() || "/._-".contains(it)) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
