//! The files that a report leaves: its published results and its last failure.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::app::App;
use crate::config::Report;
use crate::spool::SpoolError;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub name: String,
    pub published_at: Option<Timestamp>,
    /// Why the last run failed, if it did.
    pub failure: Option<String>,
}

pub struct Published {
    pub content: Vec<u8>,
    pub age: Duration,
}

/// Reads the files, so that every process sees the same state.
pub fn summaries(app: &App) -> Vec<Summary> {
    let summary = |report: &Report| {
        let written =
            fs::metadata(published_file(app, report, "xml")).and_then(|file| file.modified());
        Summary {
            name: report.name.clone(),
            published_at: written.ok().and_then(|time| time.try_into().ok()),
            failure: last_failure(app, report),
        }
    };
    app.config.reports.iter().map(summary).collect()
}

/// `None` until the report has finished a run. Blocks.
pub fn read_published(path: PathBuf) -> Result<Option<Published>, SpoolError> {
    match read(&path) {
        Ok(published) => Ok(Some(published)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(source) => Err(SpoolError::Io { action: "read", path, source }),
    }
}

fn read(path: &Path) -> io::Result<Published> {
    let (mut file, mut content) = (File::open(path)?, Vec::new());
    file.read_to_end(&mut content)?;
    Ok(Published { content, age: file.metadata()?.modified()?.elapsed().unwrap_or_default() })
}

pub(super) fn last_failure(app: &App, report: &Report) -> Option<String> {
    let path = failure_file(app, report);
    match fs::read_to_string(&path) {
        Ok(failure) => Some(failure),
        Err(error) if error.kind() == ErrorKind::NotFound || !path.exists() => None,
        Err(error) => Some(format!("it failed, and {} cannot be read: {error}", path.display())),
    }
}

pub(super) fn published_file(app: &App, report: &Report, extension: &str) -> PathBuf {
    app.config.reports_dir().join(format!("{}.{extension}", report.name))
}

/// Kept outside the reports folder, which a web server may publish.
pub(super) fn failure_file(app: &App, report: &Report) -> PathBuf {
    app.config.data_dir.join(format!("report-{}.failure", report.name))
}
