//! One file in `Error/`: its faults in their context, and how to edit it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::Serialize;

use super::{Entry, NO_CAUSE, causes, read_faults};
use crate::feed::{self, Fault, GZIP_MAGIC, Line};
use crate::spool::{Spool, SpoolError};

/// Lines on each side of the faulty one: enough to see which record it belongs to.
pub const DEFAULT_CONTEXT_LINES: usize = 3;

/// How the causes begin that no text editor helps with. Their own advice says what does. This goes
/// by the wording, because that is all that a reason keeps.
const BEYOND_EDITING: [&str; 17] = [
    "the file is cut short",
    "the file is empty",
    "the file is not a feed",
    "the gzip data is",
    "the file is compressed with",
    "the body is compressed with",
    "the body's Content-Encoding",
    "the file is a tar archive",
    "the file is a ZIP archive",
    "the file is encoded in base64",
    "the file is larger than",
    "the file is too large",
    "the database does not take the file",
    "permission to read the file",
    "the parser panicked",
    "reading this file",
    NO_CAUSE,
];

#[derive(Debug, Serialize)]
pub struct Detail {
    #[serde(flatten)]
    pub entry: Entry,
    pub path: String,
    /// Whether editing the file can mend it.
    pub editable: bool,
    /// Set if the file is gzip, and has to be unpacked to be edited.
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

/// A shell command that unpacks the file, and the path of what it makes.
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
    let editable =
        !fault.all().any(|it| BEYOND_EDITING.iter().any(|start| it.cause.starts_with(start)));
    let unpack = unpack(&file.path).map_err(unreadable)?.filter(|_| editable);
    let excerpts =
        feed::excerpts(|| File::open(&file.path), &fault, context).map_err(unreadable)?;
    let excerpt = |(fault, context)| Excerpt { fault: causes::with_own_cause(fault), context };
    Ok(Detail {
        path: file.path.to_string_lossy().into_owned(),
        editable,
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
        Some(unpacked) => (format!("gunzip -k {}", shell_word(&path)), unpacked),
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
