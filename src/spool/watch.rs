//! Announces the inbox's files as they become complete.
//!
//! Invariants:
//! - Every complete file is announced, at the latest by the next scan. The first change is a scan.
//! - Work in progress lives in the `Watch`, not in a future, so cancelling a call loses nothing.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::Duration;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::scan::{Findings, Sightings};
use super::{Doing, InboxFile, Spool, SpoolError, durable};

/// The longest wait of a file that inotify did not report, as on a network share.
const SCAN_EVERY: Duration = Duration::from_secs(10);
/// Timed scans of a huge inbox take at most about 1/50 of a core, and prompted ones 1/5.
const TIMED_REST: u32 = 50;
const PROMPTED_REST: u32 = 5;
/// Lets `rm *.xml` cause a few scans rather than one for each file.
const SHORTEST_REST: Duration = Duration::from_millis(200);
/// Looking at this few files takes less time than handing them to another thread.
const FEW: usize = 64;

#[derive(Debug)]
pub enum Change {
    /// Files that became complete, in arrival order. A file may be announced more than once.
    Arrived(Vec<InboxFile>),
    /// Every complete file in the inbox, in arrival order.
    Rescanned(Vec<InboxFile>),
}

pub struct Watch {
    spool: Arc<Spool>,
    inotify: Option<RecommendedWatcher>,
    /// The inode of the inbox when we began to listen to it.
    watched: Option<u64>,
    sightings: Sightings,
    job: Option<Job>,
    next_scan: Instant,
    /// No scan is prompted before this.
    rested: Instant,
    /// Whether nothing may be announced until a scan has restored the order.
    scan_first: bool,
    /// Whether the kit's files have had their time to settle.
    waited_for_kit: bool,
    held_until: Option<Instant>,
}

struct Job {
    work: JoinHandle<Result<Findings, SpoolError>>,
    is_scan: bool,
    began: Instant,
}

impl Watch {
    pub fn start(spool: Arc<Spool>) -> Result<Self, SpoolError> {
        let now = Instant::now();
        let mut watch = Self {
            spool,
            inotify: None,
            watched: None,
            sightings: Sightings::new(),
            job: None,
            next_scan: now,
            rested: now,
            scan_first: true,
            waited_for_kit: false,
            held_until: None,
        };
        watch.listen()?;
        Ok(watch)
    }

    /// Waits for files. Cancel-safe.
    pub async fn next(&mut self) -> Change {
        loop {
            match self.step().await {
                Ok(Some(change)) => return change,
                Ok(None) => {}
                Err(error) => {
                    tracing::error!("{error}");
                    self.rested = Instant::now() + SCAN_EVERY;
                    self.next_scan = self.rested;
                }
            }
        }
    }

    /// Every complete file, in arrival order. At start-up, this waits up to five seconds for
    /// files that the kit has only just written, so that nothing overtakes them.
    pub async fn rescan(&mut self) -> Result<Vec<InboxFile>, SpoolError> {
        if let Some(job) = &mut self.job {
            // Its findings may be stale, but left running it would take notices from later work.
            let _ = (&mut job.work).await;
        }
        self.job = None;
        self.scan_first = true;
        self.next_scan = Instant::now();
        loop {
            if let Some(Change::Rescanned(files)) = self.step().await? {
                return Ok(files);
            }
        }
    }

    async fn step(&mut self) -> Result<Option<Change>, SpoolError> {
        if let Some(job) = &mut self.job {
            let findings = (&mut job.work).await;
            let scan_took = job.is_scan.then(|| job.began.elapsed());
            self.job = None;
            let findings = findings.doing("list", &self.spool.inbox)??;
            return Ok(match scan_took {
                Some(took) => self.scanned(findings, took),
                None => self.arrived(findings),
            });
        }
        if let Some(until) = self.held_until {
            sleep_until(until).await;
            self.held_until = None;
        }
        let heard = self.spool.notices.collect();
        self.scan_first |= heard.overflowed;
        if heard.wants_scan || heard.overflowed {
            self.prompt_scan(Instant::now());
        }
        if self.next_scan <= Instant::now() {
            // The names just collected are left to this scan, even if it has to be repeated.
            self.scan_first = true;
            self.listen()?;
            let earlier = std::mem::take(&mut self.sightings);
            self.begin(true, move |spool| spool.scan(&earlier));
        } else if self.scan_first || heard.names.is_empty() {
            let _ = timeout_at(self.next_scan, self.spool.notices.wake.notified()).await;
        } else {
            let few = heard.names.len() <= FEW;
            let look = move |spool: &Spool| {
                Findings::default().completed_with(spool, heard.names, &Sightings::new())
            };
            if few {
                return Ok(self.arrived(look(&self.spool)));
            }
            self.begin(false, |spool| Ok(look(spool)));
        }
        Ok(None)
    }

    fn begin(
        &mut self,
        is_scan: bool,
        work: impl FnOnce(&Spool) -> Result<Findings, SpoolError> + Send + 'static,
    ) {
        let spool = self.spool.clone();
        let work = tokio::task::spawn_blocking(move || work(&spool));
        self.job = Some(Job { work, is_scan, began: Instant::now() });
    }

    fn arrived(&mut self, findings: Findings) -> Option<Change> {
        self.sightings.extend(findings.sightings);
        if let Some(settled) = findings.next_settled {
            self.prompt_scan(settled);
        }
        (!findings.complete.is_empty()).then_some(Change::Arrived(findings.complete))
    }

    fn scanned(&mut self, findings: Findings, took: Duration) -> Option<Change> {
        self.sightings = findings.sightings;
        if !std::mem::replace(&mut self.waited_for_kit, true) && findings.kit_settled.is_some() {
            self.held_until = findings.kit_settled;
            return None;
        }
        let now = Instant::now();
        self.scan_first = false;
        self.rested = now + SHORTEST_REST.max(took * PROMPTED_REST).min(SCAN_EVERY);
        self.next_scan = now + SCAN_EVERY.max(took * TIMED_REST).min(30 * SCAN_EVERY);
        if let Some(settled) = findings.next_settled {
            self.prompt_scan(settled);
        }
        Some(Change::Rescanned(findings.complete))
    }

    fn prompt_scan(&mut self, at: Instant) {
        self.next_scan = self.next_scan.min(at.max(self.rested));
    }

    /// Subscribes to the inbox's events, and again if someone has removed or replaced the folder.
    fn listen(&mut self) -> Result<(), SpoolError> {
        let inbox = &self.spool.inbox;
        // A missing parent may be a missing mount, under which nothing must be created.
        if inbox.parent().is_some_and(|parent| parent.is_dir()) {
            durable::create_folder(inbox)?;
        }
        let inode = inbox.metadata().doing("watch", inbox)?.ino();
        if self.watched.replace(inode) == Some(inode) {
            return Ok(());
        }
        let kinds = EventKindMask::CREATE
            | EventKindMask::REMOVE
            | EventKindMask::MODIFY_DATA
            | EventKindMask::MODIFY_NAME
            | EventKindMask::ACCESS_CLOSE;
        let spool = self.spool.clone();
        let settings = notify::Config::default().with_event_kinds(kinds);
        self.inotify = RecommendedWatcher::new(move |event| spool.notices.hear(event), settings)
            .and_then(|mut it| it.watch(inbox, RecursiveMode::NonRecursive).map(|()| it))
            .inspect_err(|error| {
                tracing::warn!(
                    "cannot watch {}: {error}. Pushes are not delayed, but dropped files wait for \
                     a scan. Raise the fs.inotify limits and restart",
                    inbox.display()
                );
            })
            .ok();
        Ok(())
    }
}
