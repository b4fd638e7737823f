//! Loads files from anywhere, each all or nothing, and leaves them where they are.

use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::db::{DbError, turn};
use crate::feed::Fault;
use crate::loader::{Job, Jobs, LoadError, Loader, Source, Staged};
use crate::retention::Hold;

/// Enough to see what kind of trouble there is.
const MOST_NAMED: usize = 20;

pub struct Import {
    pub loader: Loader,
    pub tally: Tally,
    /// Counts bytes as they lie on disk.
    pub progress: ProgressBar,
    pub stop: CancellationToken,
    /// The files may be those of `Parsed/`.
    _archive: Hold,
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
        progress: ProgressBar,
        stop: CancellationToken,
    ) -> Result<Self, DbError> {
        let _archive = Hold::take(app).await;
        let mut loader = Loader::start(app, None).await?;
        loader.reading.progress = Some(progress.clone());
        // Whoever starts this during a pause means it. A pause that comes later holds it.
        loader.obeys_pause = !turn::peek(&mut loader.connection).await?.paused;
        Ok(Self { loader, tally: Tally::default(), progress, stop, _archive })
    }

    /// A damaged file is noted in the tally, and the rest go on.
    pub async fn load(&mut self, paths: &[PathBuf]) -> Result<(), LoadError> {
        let mut jobs = Jobs::default();
        while let Some(job) = jobs.next(line_of(paths), &self.loader.reading).await {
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
                    self.tally.name_skipped(&job.sources()[0].path, staged.skipped.faults());
                }
                Err(LoadError::Paused) => {
                    jobs.put_back(&job);
                    self.loader.wait_for_resume(&self.stop).await?;
                    continue;
                }
                Err(error) if jobs.try_again(&job, &error) => continue,
                Err(error) => self.tally.blame(&job.sources()[0].path, error)?,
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
        self.loader.let_others_in().await;
        Ok(staged)
    }
}

impl Tally {
    pub(super) fn add(&mut self, staged: &Staged) {
        self.records += staged.records;
        self.changed += staged.written.rows;
        self.skipped_records += staged.skipped.count();
    }

    pub(super) fn name_skipped<'a>(
        &mut self,
        path: &Path,
        faults: impl Iterator<Item = &'a Fault>,
    ) {
        let named =
            |fault: &Fault| FailedFile { path: path.display().to_string(), fault: fault.clone() };
        let room = MOST_NAMED - self.skipped.len();
        self.skipped.extend(faults.take(room).map(named));
    }

    /// Notes an error that is the file's fault, and passes any other on.
    pub(super) fn blame(&mut self, path: &Path, error: LoadError) -> Result<(), LoadError> {
        let fault = error.fault().ok_or(error)?;
        self.failed.push(FailedFile { path: path.display().to_string(), fault });
        Ok(())
    }
}

/// The files as [`Jobs`] asks for them.
pub(super) fn line_of(paths: &[PathBuf]) -> impl Fn(u64, usize) -> Vec<Source> {
    move |after, most| {
        let places = (after + 1..).zip(paths.iter().skip(after as usize));
        places.take(most).map(|(place, path)| source(place, path)).collect()
    }
}

pub(super) fn source(place: u64, path: &Path) -> Source {
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Source { place, name, path: path.to_owned(), must_go_alone: false }
}

pub fn size(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}
