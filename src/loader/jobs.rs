//! Cuts a line of files into jobs, reading the next job while the present one is written.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::task::JoinHandle;

use super::guarded::next_item;
use super::pieces::{PIECE_WEIGHT, weight};
use super::{LoadError, Reading};
use crate::app::{blocking, joined};
use crate::catalog::Catalog;
use crate::db::{DbError, saved_xml};
use crate::feed::{self, Findings, Item, Reader, Record};
use crate::spool::Fingerprint;

const MOST_FILES: usize = saved_xml::ROWS_PER_STATEMENT;
/// The database waits while a job is read that was not read ahead, so such a job is a short one.
const FIRST_FILES: usize = 64;
/// The most files at the head of a line that have been opened: the job in hand and the next.
pub const MOST_OPENED: usize = 2 * MOST_FILES;

#[derive(Debug, Clone)]
pub struct Source {
    /// The file's place in line, from 1 and rising.
    pub place: u64,
    pub name: String,
    pub path: PathBuf,
    pub must_go_alone: bool,
}

pub struct WholeFile {
    pub source: Source,
    pub fingerprint: Fingerprint,
    pub records: Vec<Record>,
    pub findings: Findings,
}

pub enum Job {
    Together { files: Vec<WholeFile>, catalog: Arc<Catalog> },
    Alone(Source),
}

pub struct Jobs {
    /// The place of the last file handed out.
    handed_out: u64,
    ahead: Option<JoinHandle<Job>>,
    /// Halved when a group is refused and doubled after a success. At 0 the next file goes alone.
    most_files: usize,
}

impl Source {
    /// Refuses a file that is too large before any of it is written, and has to be undone.
    pub(super) async fn check_size(&self, reading: &Reading) -> Result<(), LoadError> {
        let Some(max_size) = reading.options.max_size else { return Ok(()) };
        let path = self.path.clone();
        blocking(move || {
            feed::check_size(&path, max_size).map_err(|it| LoadError::Fault(it.into()))
        })
        .await
    }
}

impl Job {
    pub fn sources(&self) -> Vec<&Source> {
        match self {
            Self::Together { files, .. } => files.iter().map(|file| &file.source).collect(),
            Self::Alone(source) => vec![source],
        }
    }

    pub(super) fn catalog(&self) -> Option<&Arc<Catalog>> {
        match self {
            Self::Together { catalog, .. } => Some(catalog),
            Self::Alone(_) => None,
        }
    }
}

impl Default for Jobs {
    fn default() -> Self {
        Self { handed_out: 0, ahead: None, most_files: MOST_FILES }
    }
}

impl Jobs {
    /// `line(place, most)` gives up to `most` files that stand behind `place`.
    pub async fn next(
        &mut self,
        line: impl Fn(u64, usize) -> Vec<Source>,
        reading: &Reading,
    ) -> Option<Job> {
        let job =
            joined(self.ahead.take().or_else(|| self.read(&line, FIRST_FILES, reading))?).await;
        self.handed_out = job.sources().last().map_or(self.handed_out, |source| source.place);
        self.most_files = (self.most_files * 2).clamp(1, MOST_FILES);
        self.ahead = self.read(&line, MOST_FILES, reading);
        Some(job)
    }

    /// Puts a job back, to be read again.
    pub fn put_back(&mut self, job: &Job) {
        self.handed_out = job.sources().first().map_or(self.handed_out, |source| source.place - 1);
        self.ahead = None;
    }

    /// Puts a job back if trying again, perhaps in smaller parts, can get past `error`.
    pub fn try_again(&mut self, job: &Job, error: &LoadError) -> bool {
        match (error, job) {
            (LoadError::CatalogChanged | LoadError::Database(DbError::Contended(_)), _) => {}
            (
                LoadError::Database(DbError::Refused(_) | DbError::TooLarge { .. }),
                Job::Together { files, .. },
            ) => self.most_files = files.len() / 2,
            _ => return false,
        }
        self.put_back(job);
        true
    }

    fn read(
        &self,
        line: impl Fn(u64, usize) -> Vec<Source>,
        most: usize,
        reading: &Reading,
    ) -> Option<JoinHandle<Job>> {
        let sources = line(self.handed_out, self.most_files.clamp(1, most));
        let reading = reading.clone();
        let first = sources.first()?.clone();
        let sources = if self.most_files == 0 { Vec::new() } else { sources };
        Some(tokio::task::spawn_blocking(move || {
            let mut room = PIECE_WEIGHT;
            let files = sources.into_iter().map_while(|it| read_whole(it, &reading, &mut room));
            let files: Vec<_> = files.collect();
            if files.is_empty() {
                Job::Alone(first)
            } else {
                Job::Together { files, catalog: reading.catalog }
            }
        }))
    }
}

/// `None` if the file does not fit into `room`, or if anything at all is wrong with it.
fn read_whole(source: Source, reading: &Reading, room: &mut usize) -> Option<WholeFile> {
    // A pipe can be read only once.
    if source.must_go_alone || !source.path.is_file() {
        return None;
    }
    let file = File::open(&source.path).ok()?;
    let metadata = file.metadata().ok().filter(|metadata| metadata.len() <= *room as u64)?;
    let mut reader = Reader::new(file, Arc::clone(&reading.catalog), &reading.options);
    let mut records = Vec::new();
    while let Some(item) = next_item(&mut reader).ok()? {
        let Item::Record(record) = item else { return None };
        *room = room.checked_sub(weight(&record))?;
        records.push(record);
    }
    let findings = reader.take_findings();
    // Sightings hold samples, and a file may have nothing else.
    *room = room.saturating_sub(findings.drift.len() * 512);
    Some(WholeFile { source, fingerprint: Fingerprint::of(&metadata), records, findings })
}
