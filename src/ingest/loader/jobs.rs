//! Cuts the queue of files into jobs, reading the next job while the present one is written.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::task::JoinHandle;

use super::panics::next_item;
use super::pieces::{PIECE_WEIGHT, weight};
use super::source::Extracted;
use super::{LoadError, ParseContext};
use crate::catalog::Catalog;
use crate::db::saved_xml;
use crate::feed::{self, Arrival, FileMetadata, Item, Reader, Record};
use crate::spool::Fingerprint;
use crate::util::task::{blocking, joined};

const MAX_FILES: usize = saved_xml::ROWS_PER_STATEMENT;
/// The database waits while a job is read that was not read ahead, so such a job is a short one.
const FIRST_FILES: usize = 64;
/// The most files at the head of the queue that have been opened: the current job and the next.
pub const MAX_OPENED: usize = 2 * MAX_FILES;

#[derive(Debug, Clone)]
pub struct Source {
    /// The file's position in the queue, from 1 and rising.
    pub position: u64,
    pub name: String,
    /// The file, or the archive that it was extracted from.
    pub path: PathBuf,
    pub extracted: Option<Extracted>,
    pub arrival: Arrival,
    pub must_stream: bool,
}

pub struct WholeFile {
    pub source: Source,
    pub fingerprint: Fingerprint,
    pub records: Vec<Record>,
    pub metadata: FileMetadata,
}

pub enum Job {
    Batch { files: Vec<WholeFile>, catalog: Arc<Catalog> },
    Streamed(Source),
}

pub struct Jobs {
    /// The position of the last file handed out.
    handed_out: u64,
    ahead: Option<JoinHandle<(Job, bool)>>,
    /// Halved when a batch is refused and doubled after a success. At 0 the next file goes alone.
    file_limit: usize,
}

impl Source {
    /// Refuses a file that is too large before any of it is written, and has to be undone.
    pub(super) async fn check_size(&self, context: &ParseContext) -> Result<(), LoadError> {
        let Some(max_size) = context.options.max_size else { return Ok(()) };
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
            Self::Batch { files, .. } => files.iter().map(|file| &file.source).collect(),
            Self::Streamed(source) => vec![source],
        }
    }

    /// A batch of one file can too, by streaming it.
    pub fn can_split(&self) -> bool {
        matches!(self, Self::Batch { .. })
    }

    pub(super) fn catalog(&self) -> Option<&Arc<Catalog>> {
        match self {
            Self::Batch { catalog, .. } => Some(catalog),
            Self::Streamed(_) => None,
        }
    }
}

impl Default for Jobs {
    fn default() -> Self {
        Self { handed_out: 0, ahead: None, file_limit: MAX_FILES }
    }
}

impl Jobs {
    /// `queued(position, limit)` gives up to `limit` files that come after `position`.
    pub async fn next(
        &mut self,
        queued: impl Fn(u64, usize) -> Vec<Source>,
        context: &ParseContext,
    ) -> Option<Job> {
        let (job, is_last) =
            joined(self.ahead.take().or_else(|| self.read(&queued, FIRST_FILES, context))?).await;
        self.handed_out = job.sources().last().map_or(self.handed_out, |source| source.position);
        self.file_limit = (self.file_limit * 2).clamp(1, MAX_FILES);
        // Without a backlog, a job that was cut now would keep out the files that come meanwhile,
        // and they would wait for two jobs instead of one.
        self.ahead = if is_last { None } else { self.read(&queued, MAX_FILES, context) };
        Some(job)
    }

    /// Puts a job back, to be read again.
    pub fn put_back(&mut self, job: &Job) {
        self.handed_out =
            job.sources().first().map_or(self.handed_out, |source| source.position - 1);
        self.ahead = None;
    }

    /// Puts a batch back, to be read again in halves.
    pub fn split(&mut self, job: &Job) {
        self.file_limit = job.sources().len() / 2;
        self.put_back(job);
    }

    /// Also says whether the job has all of the few files that waited.
    fn read(
        &self,
        queued: impl Fn(u64, usize) -> Vec<Source>,
        limit: usize,
        context: &ParseContext,
    ) -> Option<JoinHandle<(Job, bool)>> {
        let sources = queued(self.handed_out, self.file_limit.clamp(1, limit));
        let context = context.clone();
        let first = sources.first()?.clone();
        let sources = if self.file_limit == 0 { Vec::new() } else { sources };
        Some(tokio::task::spawn_blocking(move || {
            let (mut room, waiting) = (PIECE_WEIGHT, sources.len());
            let files = sources.into_iter().map_while(|it| read_whole(it, &context, &mut room));
            let files: Vec<_> = files.collect();
            if files.is_empty() {
                (Job::Streamed(first), false)
            } else {
                let is_last = files.len() == waiting && waiting < FIRST_FILES;
                (Job::Batch { files, catalog: context.catalog }, is_last)
            }
        }))
    }
}

/// `None` if the file does not fit into `room`, or if anything at all is wrong with it.
fn read_whole(source: Source, context: &ParseContext, room: &mut usize) -> Option<WholeFile> {
    // A pipe can be read only once.
    if source.must_stream || (source.extracted.is_none() && !source.path.is_file()) {
        return None;
    }
    let (content, fingerprint) = source.open().ok().filter(|(_, it)| it.size <= *room as u64)?;
    let mut reader = Reader::unboxed(content, Arc::clone(&context.catalog), &context.options);
    let mut records = Vec::new();
    while let Some(item) = next_item(&mut reader).ok()? {
        let Item::Record(record) = item else { return None };
        *room = room.checked_sub(weight(&record))?;
        records.push(Record { arrival: source.arrival, ..record });
    }
    let metadata = reader.take_metadata();
    // Drift holds sample values, and a file may have nothing else.
    *room = room.saturating_sub(metadata.drift.len() * 512);
    Some(WholeFile { source, fingerprint, records, metadata })
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    const GOOD: &str = r#"<spocosy><sport id="1" name="Golf" n="0"/></spocosy>"#;

    struct Fixture {
        jobs: Jobs,
        sources: Vec<Source>,
        context: ParseContext,
        _folder: TempDir,
    }

    impl Fixture {
        fn new(contents: &[&str]) -> Self {
            let folder = TempDir::new().unwrap();
            let sources = (1..).zip(contents).map(|(position, content)| {
                let path = folder.path().join(format!("{position}.xml"));
                std::fs::write(&path, content).unwrap();
                Source::file(position, &path, Arrival::default())
            });
            let options = feed::Options { time_zone: jiff::tz::TimeZone::UTC, max_size: None };
            let context = ParseContext { catalog: Catalog::built_in(), options, progress: None };
            Self { jobs: Jobs::default(), sources: sources.collect(), context, _folder: folder }
        }

        /// Takes every job and splits those that hold the file at `refused`. Gives each job as its
        /// positions, in brackets for a batch.
        async fn run(mut self, refused: u64) -> String {
            let queued = |after: u64, limit: usize| {
                self.sources.iter().skip(after as usize).take(limit).cloned().collect()
            };
            let mut seen = Vec::new();
            while let Some(job) = self.jobs.next(queued, &self.context).await {
                let positions: Vec<_> = job.sources().iter().map(|it| it.position).collect();
                seen.push(match job {
                    Job::Batch { .. } => format!("{positions:?}"),
                    Job::Streamed(_) => positions[0].to_string(),
                });
                if positions.contains(&refused) && job.can_split() {
                    self.jobs.split(&job);
                }
            }
            seen.join(" ")
        }
    }

    #[tokio::test]
    async fn a_damaged_file_goes_alone_between_the_batches_around_it() {
        let fixture = Fixture::new(&[GOOD, GOOD, "<spocosy><sport", GOOD, GOOD]);
        assert_eq!(fixture.run(0).await, "[1, 2] 3 [4, 5]");
    }

    #[tokio::test]
    async fn a_file_that_must_stream_joins_no_batch() {
        let mut fixture = Fixture::new(&[GOOD; 3]);
        fixture.sources[1].must_stream = true;
        assert_eq!(fixture.run(0).await, "[1] 2 [3]");
    }

    #[tokio::test]
    async fn a_refused_batch_is_halved_until_its_bad_file_is_alone_and_then_grows_again() {
        let jobs = Fixture::new(&[GOOD; 6]).run(2).await;
        assert_eq!(jobs, "[1, 2, 3, 4, 5, 6] [1, 2, 3] [1] [2, 3] [2] 2 [3] [4, 5] [6]");
    }
}
