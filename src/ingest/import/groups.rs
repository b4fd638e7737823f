//! Turns archived files into sources, extracting the next group while the present one is read.

use std::collections::VecDeque;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::ingest::loader::Source;
use crate::spool::{ArchivedFile, Extractor, SpoolError, until_stopped};
use crate::util::task::joined;

pub struct Groups {
    stop: CancellationToken,
    ahead: Option<JoinHandle<Result<Group, SpoolError>>>,
}

struct Group {
    sources: Vec<Source>,
    rest: VecDeque<ArchivedFile>,
    extractor: Extractor,
}

impl Groups {
    pub fn new(files: Vec<ArchivedFile>, stop: &CancellationToken) -> Self {
        let mut groups = Self { stop: stop.clone(), ahead: None };
        groups.extract(files.into(), Extractor::default());
        groups
    }

    /// `None` after the last group, or when told to stop.
    pub async fn next(&mut self) -> Result<Option<Vec<Source>>, SpoolError> {
        let Some(ahead) = self.ahead.take() else { return Ok(None) };
        let group = joined(ahead).await;
        if self.stop.is_cancelled() {
            return Ok(None);
        }
        let Group { sources, rest, extractor } = group?;
        self.extract(rest, extractor);
        Ok(Some(sources))
    }

    fn extract(&mut self, mut rest: VecDeque<ArchivedFile>, mut extractor: Extractor) {
        if rest.is_empty() {
            return;
        }
        let stop = self.stop.clone();
        self.ahead = Some(tokio::task::spawn_blocking(move || {
            let ranges = extractor.next_group(rest.make_contiguous(), &until_stopped(&stop))?;
            let group = (1..).zip(rest.drain(..ranges.len())).zip(ranges);
            let sources = group.map(|((at, file), bytes)| Source::archived(at, file, bytes));
            Ok(Group { sources: sources.collect(), rest, extractor })
        }));
    }
}
