//! The bad records of one file, and the small feed that they are saved as under `skip-record`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::panics::catch_panic;
use super::{LoadError, Source};
use crate::app::App;
use crate::config::OnBadRecord;
use crate::feed::{self, BadRecord, Fault};
use crate::util::task::blocking;
use crate::util::text::{printable, shortened};

/// With more than this it is the file that is bad, and it goes to Error/ whole.
const MAX_SKIPPED: usize = 10_000;
/// More of a value than a reason shows.
const KEPT_CHARACTERS: usize = 1000;

#[derive(Debug, Default)]
pub struct Skipped(BTreeMap<u64, Fault>);

impl Skipped {
    pub fn count(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn has(&self, ordinal: u64) -> bool {
        self.0.contains_key(&ordinal)
    }

    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.0.values()
    }

    /// Fails once there are too many to skip, or to list. Call [`Self::check`] after the last.
    pub fn add(&mut self, bad: &BadRecord, policy: OnBadRecord) -> Result<(), LoadError> {
        let mut fault = bad.fault.clone();
        if self.0.len() >= MAX_SKIPPED {
            fault.advice = format!(
                "More than {MAX_SKIPPED} records are bad, too many to skip. {}",
                fault.advice
            );
            return Err(LoadError::Fault(fault.into()));
        }
        fault.value = fault.value.map(|value| shortened(&value, KEPT_CHARACTERS));
        self.0.insert(bad.ordinal, fault);
        if self.0.len() < feed::MAX_FAULTS { Ok(()) } else { self.check(policy) }
    }

    /// Fails with the faults so far, unless their records may be skipped.
    pub fn check(&self, policy: OnBadRecord) -> Result<(), LoadError> {
        let mut faults = self.faults();
        match faults.next().filter(|_| policy == OnBadRecord::RejectFile) {
            Some(first) => Err(LoadError::Fault(first.clone().and(faults).into())),
            None => Ok(()),
        }
    }

    /// Puts the records into Error/. Doing so twice leaves one file.
    pub(super) async fn save(
        &self,
        app: &App,
        source: &Source,
        options: &feed::Options,
    ) -> Result<(), LoadError> {
        if self.0.is_empty() {
            return Ok(());
        }
        let (ordinals, reason) = (self.0.keys().copied().collect(), self.reason(&source.name));
        let (spool, source, options) = (Arc::clone(&app.spool), source.clone(), options.clone());
        let saved = blocking(move || {
            let path = &source.path;
            let (file, _) = source.open()?;
            let feed = catch_panic(|| feed::extract(file, &options, &ordinals));
            let feed = feed.map_err(|error| LoadError::from_reading(path, error))?;
            // Not `source.name`: that of an archive's member must not become a path.
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            Ok::<_, LoadError>(spool.save_skipped(&name, source.arrival, &feed, &reason)?)
        });
        let file = printable(&saved.await?.to_string_lossy());
        let first = self.0.values().next().map(Fault::to_string).unwrap_or_default();
        tracing::warn!(records = self.count(), %file, "skipped bad records, the first: {first}");
        Ok(())
    }

    /// `Line` is the line in the small feed, since that is the file to correct.
    fn reason(&self, origin: &str) -> String {
        let records = self.faults().zip(feed::EXTRACT_FIRST_LINE..);
        let faults = records.flat_map(|(first, line)| first.all().map(move |fault| (fault, line)));
        let reasons = faults.map(|(fault, line)| {
            let reason = Fault { line: Some(line), offset: None, ..fault.alone() }.reason();
            let line = fault.line.unwrap_or_default();
            format!("{}\nOrigin: {}, line {line}\n", reason.trim_end(), printable(origin))
        });
        reasons.collect::<Vec<_>>().join("\n")
    }
}
