//! Loads files from anywhere, each all or nothing, and leaves them where they are.

mod archive;
mod chunked;
mod inputs;
pub mod sql;

use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::loader::{Job, Jobs, LoadError, Loader, Purpose, Source, Staged};
use crate::app::App;
use crate::db::DbError;
use crate::feed::Fault;
use crate::spool::parsed_lock::ParsedLock;
use inputs::Input;

pub use archive::for_each_member;
pub use inputs::Inputs;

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
            if let Input::Files(paths) = input {
                self.add_to_progress(paths.iter().map(|path| size(path)).sum(), chunked);
            }
        }
        for input in &inputs.found {
            match input {
                Input::Archive(path) => self.load_archive(path, chunked).await?,
                Input::Files(paths) if chunked => {
                    self.load_sources(&queue_of(paths)(0, paths.len()), path_of, true).await?;
                }
                Input::Files(paths) => self.load(paths).await?,
            }
        }
        Ok(())
    }

    /// A damaged file is added to the tally, and the other files still load.
    pub async fn load(&mut self, paths: &[PathBuf]) -> Result<(), LoadError> {
        self.load_queue(queue_of(paths), path_of).await
    }

    /// Adds to the progress bar. A chunked import reads each file twice.
    fn add_to_progress(&self, bytes: u64, chunked: bool) {
        self.progress.inc_length(if chunked { 2 * bytes } else { bytes });
    }

    /// `display_name` gives a file's name for the operator.
    async fn load_sources(
        &mut self,
        sources: &[Source],
        display_name: impl Fn(&Source) -> String,
        chunked: bool,
    ) -> Result<(), LoadError> {
        if !chunked {
            let queue =
                |after, limit| sources.iter().skip(after as usize).take(limit).cloned().collect();
            return self.load_queue(queue, display_name).await;
        }
        for source in sources {
            if !self.is_interrupted() {
                self.load_in_chunks(source, &display_name(source)).await?;
            }
        }
        Ok(())
    }

    async fn load_queue(
        &mut self,
        queue: impl Fn(u64, usize) -> Vec<Source>,
        display_name: impl Fn(&Source) -> String,
    ) -> Result<(), LoadError> {
        let mut jobs = Jobs::default();
        while let Some(job) = jobs.next(&queue, &self.loader.context).await {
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
                    self.tally.list_skipped(
                        Path::new(&display_name(job.sources()[0])),
                        staged.skipped.faults(),
                    );
                }
                Err(LoadError::Paused) => {
                    jobs.put_back(&job);
                    self.loader.wait_for_resume(&self.stop).await?;
                    continue;
                }
                Err(error) if jobs.try_again(&job, &error) => continue,
                Err(error) => {
                    self.tally.record_failure(Path::new(&display_name(job.sources()[0])), error)?
                }
            }
            self.progress.inc(job.sources().iter().map(|source| size(&source.path)).sum());
        }
        Ok(())
    }

    pub fn is_interrupted(&mut self) -> bool {
        self.tally.interrupted |= self.stop.is_cancelled();
        self.tally.interrupted
    }

    async fn load_job(&mut self, job: &Job) -> Result<Staged, LoadError> {
        let staged = self.loader.stage(job).await?;
        self.loader.commit(job, &staged).await?;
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

    pub fn list_skipped<'a>(&mut self, path: &Path, faults: impl Iterator<Item = &'a Fault>) {
        let named =
            |fault: &Fault| FailedFile { path: path.display().to_string(), fault: fault.clone() };
        let room = MAX_SKIPPED_LISTED - self.skipped.len();
        self.skipped.extend(faults.take(room).map(named));
    }

    /// Records the error if it is the file's fault, and returns any other error.
    pub fn record_failure(&mut self, path: &Path, error: LoadError) -> Result<(), LoadError> {
        let fault = error.fault().ok_or(error)?;
        self.failed.push(FailedFile { path: path.display().to_string(), fault });
        Ok(())
    }
}

/// The paths as a queue for [`Jobs`]: it returns up to `limit` files after a position.
pub fn queue_of(paths: &[PathBuf]) -> impl Fn(u64, usize) -> Vec<Source> {
    move |after, limit| {
        let positions = (after + 1..).zip(paths.iter().skip(after as usize));
        positions.take(limit).map(|(position, path)| source(position, path)).collect()
    }
}

pub fn source(position: u64, path: &Path) -> Source {
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Source { position, name, path: path.to_owned(), must_stream: false }
}

fn path_of(source: &Source) -> String {
    source.path.display().to_string()
}

pub fn size(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}
