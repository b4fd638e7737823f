//! Loads files from anywhere, each all or nothing, and leaves them where they are.

mod chunked;
mod days;
mod groups;
mod inputs;
pub mod sql;

use std::path::Path;

use indicatif::ProgressBar;
use jiff::Timestamp;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::loader::{Failure, Job, Jobs, LoadError, Loader, Next, Purpose, Source, Staged};
use crate::app::App;
use crate::db::DbError;
use crate::feed::Fault;
use crate::spool::parsed_lock::ParsedLock;
use crate::spool::{Archive, ArchivedFile, arrival, member_label, until_stopped};
use crate::util::task::blocking;

pub use days::Days;
pub use groups::Groups;
pub use inputs::{Input, Inputs};

/// How many skipped records the tally names: enough to show what is wrong.
const MAX_SKIPPED_LISTED: usize = 20;

pub struct Import {
    pub loader: Loader,
    pub tally: Tally,
    /// Counts bytes on disk, before decompression.
    pub progress: ProgressBar,
    pub stop: CancellationToken,
    /// Holds off retention, because the files may be in `Parsed/`.
    _parsed_lock: ParsedLock,
}

#[derive(Debug, Default, Serialize)]
pub struct Tally {
    pub files: u64,
    pub records: u64,
    pub changed: u64,
    pub skipped_records: u64,
    /// The first few of those records.
    pub skipped: Vec<FailedFile>,
    pub failed: Vec<FailedFile>,
    /// What a folder or an archive holds besides feed files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// A signal ended the work early.
    pub interrupted: bool,
}

#[derive(Debug, Serialize)]
pub struct FailedFile {
    pub path: String,
    pub fault: Fault,
}

impl Import {
    pub async fn start(
        app: &App,
        purpose: Purpose,
        progress: ProgressBar,
        stop: CancellationToken,
    ) -> Result<Self, DbError> {
        let _parsed_lock = ParsedLock::shared(&app.spool).await;
        let loader = Loader::start(app, purpose, Some(progress.clone())).await?;
        Ok(Self { loader, tally: Tally::default(), progress, stop, _parsed_lock })
    }

    /// A damaged file is added to the tally, and the other files still load.
    pub async fn load_inputs(&mut self, inputs: Inputs, chunked: bool) -> Result<(), LoadError> {
        self.tally.left_out = inputs.left_out;
        for input in &inputs.found {
            if let Input::Files(files) = input {
                self.add_to_progress(files, chunked);
            }
        }
        let mut next_arrival = Timestamp::now();
        for input in inputs.found {
            let mut files = match input {
                Input::Files(files) => files,
                Input::Archive(path) => self.list_members(&path, chunked).await?,
            };
            arrival::set_for_imported(&mut files, &mut next_arrival);
            self.load(files, chunked).await?;
        }
        Ok(())
    }

    /// A damaged archive is added to the tally, and has no files.
    async fn list_members(
        &mut self,
        path: &Path,
        chunked: bool,
    ) -> Result<Vec<ArchivedFile>, LoadError> {
        match list_archive(path, &self.stop).await {
            _ if self.is_interrupted() => {}
            Ok(Archive { files, others, .. }) => {
                self.tally.left_out.extend(others.iter().map(|member| member_label(path, member)));
                self.add_to_progress(&files, chunked);
                return Ok(files);
            }
            Err(error) => self.tally.record_failure(&path.display().to_string(), error)?,
        }
        Ok(Vec::new())
    }

    /// A damaged file is added to the tally, and the other files still load.
    pub async fn load(&mut self, files: Vec<ArchivedFile>, chunked: bool) -> Result<(), LoadError> {
        let mut groups = Groups::new(files, &self.stop);
        while let Some(sources) = groups.next().await? {
            self.load_sources(&sources, chunked).await?;
        }
        self.is_interrupted();
        Ok(())
    }

    /// Adds to the progress bar. A chunked import reads each file twice.
    fn add_to_progress(&self, files: &[ArchivedFile], chunked: bool) {
        let bytes: u64 = files.iter().map(|file| file.size).sum();
        self.progress.inc_length(if chunked { 2 * bytes } else { bytes });
    }

    async fn load_sources(&mut self, sources: &[Source], chunked: bool) -> Result<(), LoadError> {
        if !chunked {
            return self.load_whole(sources).await;
        }
        for source in sources {
            if !self.is_interrupted() {
                self.load_in_chunks(source).await?;
            }
        }
        Ok(())
    }

    async fn load_whole(&mut self, sources: &[Source]) -> Result<(), LoadError> {
        let mut jobs = Jobs::default();
        while let Some(job) = jobs.next(queue_of(sources), &self.loader.context).await {
            if self.is_interrupted() {
                break;
            }
            let before = self.progress.position();
            let outcome = self.load_job(&job).await;
            self.progress.set_position(before);
            match outcome {
                Ok(staged) => {
                    self.tally.files += staged.fingerprints.len() as u64;
                    self.tally.add(&staged);
                    self.tally.list_skipped(&job.sources()[0].label(), staged.skipped.faults());
                }
                Err(failure) => {
                    match self.loader.wait_out(failure, job.can_split(), &self.stop).await {
                        Ok(next) => {
                            if next == Next::Split {
                                jobs.split(&job)
                            } else {
                                jobs.put_back(&job)
                            }
                            continue;
                        }
                        Err(error) => {
                            self.tally.record_failure(&job.sources()[0].label(), error)?
                        }
                    }
                }
            }
            self.progress.inc(job.sources().iter().map(|source| source.size()).sum());
        }
        Ok(())
    }

    pub fn is_interrupted(&mut self) -> bool {
        self.tally.interrupted |= self.stop.is_cancelled();
        self.tally.interrupted
    }

    async fn load_job(&mut self, job: &Job) -> Result<Staged, Failure> {
        let mut transaction = self.loader.begin_job(job, self.loader.lock_wait()).await?;
        let written = transaction.write_job(job).await;
        let staged = transaction.commit(written).await?;
        self.loader.connection.yield_to_writers().await;
        Ok(staged)
    }
}

impl Tally {
    pub fn add(&mut self, staged: &Staged) {
        self.records += staged.records;
        self.changed += staged.written.rows;
        self.skipped_records += staged.skipped.count();
    }

    pub fn list_skipped<'a>(&mut self, path: &str, faults: impl Iterator<Item = &'a Fault>) {
        let named = |fault: &Fault| FailedFile { path: path.to_owned(), fault: fault.clone() };
        let room = MAX_SKIPPED_LISTED - self.skipped.len();
        self.skipped.extend(faults.take(room).map(named));
    }

    /// Records the error if it is the file's fault, and returns any other error.
    pub fn record_failure(&mut self, path: &str, error: LoadError) -> Result<(), LoadError> {
        let fault = error.fault().ok_or(error)?;
        self.failed.push(FailedFile { path: path.to_owned(), fault });
        Ok(())
    }
}

/// The sources as a queue for [`Jobs`]: it returns up to `limit` files after a position.
pub fn queue_of(sources: &[Source]) -> impl Fn(u64, usize) -> Vec<Source> {
    move |after, limit| sources.iter().skip(after as usize).take(limit).cloned().collect()
}

/// Fails when told to stop.
pub async fn list_archive(path: &Path, stop: &CancellationToken) -> Result<Archive, LoadError> {
    let (own, stop) = (path.to_owned(), stop.clone());
    let listing = blocking(move || Archive::list(&own, &until_stopped(&stop)));
    listing.await.map_err(|it| LoadError::from_reading(path, it))
}
