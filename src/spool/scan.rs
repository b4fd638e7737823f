//! Decides which inbox files are completely written.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::archive::name_of;
use super::inbox::{changed_at, file_at, for_each_feed_name, modified_at};
use super::notices::Seen;
use super::{InboxFile, Spool, SpoolError, durable, names};

/// How long a file that nobody saw being finished must stay unchanged. Longer than the pauses of
/// a copy over a network.
pub(super) const SETTLE: Duration = Duration::from_secs(5);
/// How long a writer may hold a file open without writing. A hung one must not hide it for ever.
pub(super) const PATIENCE: Duration = Duration::from_secs(3600);

/// For files whose change time is recent, or ahead of our clock: that time, and when we first saw it.
pub(super) type Sightings = HashMap<OsString, (Timestamp, Instant)>;

/// The outcome of looking at some or all of the inbox.
#[derive(Debug, Default)]
pub(super) struct Findings {
    /// In arrival order.
    pub complete: Vec<InboxFile>,
    pub sightings: Sightings,
    /// When the first of the files that are too young will have settled.
    pub next_settled: Option<Instant>,
    /// When all of the kit's files will have settled.
    pub kit_settled: Option<Instant>,
}

impl Spool {
    /// Looks at the whole inbox.
    pub(super) fn scan(&self, earlier: &Sightings) -> Result<Findings, SpoolError> {
        self.notices.forget_old();
        let mut findings = Findings::default();
        for_each_feed_name(&self.inbox, |name| findings.judge(self, name, earlier))?;
        // A listing can miss a file that arrives during it and still show a later one.
        let late = self.notices.collect_names();
        findings.complete.retain(|file| !late.contains(OsStr::new(&file.name)));
        Ok(findings.completed_with(self, late, earlier))
    }

    /// Whether a writer has the file open. Once that ends, it is announced again.
    pub fn is_being_written(&self, name: &str) -> bool {
        let seen = self.notices.seen(name.as_ref());
        file_at(&self.inbox_path(name)).is_some_and(|metadata| is_open(seen, &metadata))
    }

    /// Gives a file whose name is not UTF-8 one that a table and a log can hold.
    fn respell(&self, name: &OsStr) -> Option<InboxFile> {
        let wanted = names::spelled(name);
        let choices = names::choices(&wanted, || names::stamp(Timestamp::now()));
        match durable::move_file(&self.inbox.join(name), &self.inbox, choices) {
            Ok(path) => {
                tracing::warn!(?path, "renamed a waiting file, because its name was not UTF-8");
                self.inbox_file(&name_of(&path))
            }
            Err(error) => {
                tracing::error!("a waiting file's name is not UTF-8, and we {error}");
                None
            }
        }
    }
}

impl Findings {
    /// Looks at `names` too, and puts the result in order.
    pub fn completed_with(
        mut self,
        spool: &Spool,
        names: impl IntoIterator<Item = OsString>,
        earlier: &Sightings,
    ) -> Self {
        for name in names {
            self.judge(spool, name, earlier);
        }
        self.complete.sort_unstable_by(InboxFile::arrival_order);
        self.complete.dedup();
        self
    }

    fn judge(&mut self, spool: &Spool, name: OsString, earlier: &Sightings) {
        let Some(metadata) = file_at(&spool.inbox.join(&name)) else { return };
        let text = name.to_str().unwrap_or_default();
        let ours = text.starts_with(names::RETRY) || names::push_time(text).is_some();
        let complete = match (spool.notices.seen(&name), metadata.len()) {
            (seen, _) if is_open(seen, &metadata) => return,
            // An empty file is often created and closed first, and filled a moment later.
            (Some(Seen::Finished), 1..) => true,
            (None, _) => ours,
            _ => false,
        };
        if complete || self.has_settled(&name, changed_at(&metadata), earlier) {
            self.complete.extend(match name.into_string() {
                Ok(name) => Some(InboxFile::new(name, &metadata)),
                Err(name) => spool.respell(&name),
            });
        }
    }

    fn has_settled(&mut self, name: &OsStr, changed: Timestamp, earlier: &Sightings) -> bool {
        let age = Duration::try_from(Timestamp::now().duration_since(changed)).unwrap_or_default();
        if age >= SETTLE {
            return true;
        }
        let now = Instant::now();
        let unchanged = earlier.get(name).filter(|(then, _)| *then == changed);
        let since = unchanged.map_or(now, |(_, since)| *since);
        self.sightings.insert(name.to_owned(), (changed, since));
        let settled = (now + (SETTLE - age)).min(since + SETTLE);
        if settled > now {
            self.next_settled = Some(self.next_settled.map_or(settled, |it| it.min(settled)));
            if name.to_str().and_then(names::kit_number).is_some() {
                self.kit_settled = self.kit_settled.max(Some(settled));
            }
        }
        settled <= now
    }
}

fn is_open(seen: Option<Seen>, metadata: &Metadata) -> bool {
    match seen {
        // Setting the modification time looks like a write, but no close will follow it.
        Some(Seen::Writing) => modified_at(metadata) == changed_at(metadata),
        Some(Seen::Created) => metadata.len() == 0,
        Some(Seen::Finished) | None => false,
    }
}
