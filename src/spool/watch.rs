//! Announces the inbox's files as they become complete.
//!
//! Invariants:
//! - Every complete file is announced unless it is known, at the latest by the next scan. The first
//!   change is a scan.
//! - If a scan finds too many files, it gives the earliest, and another scan comes next.
//! - Work in progress lives in the `Watch`, not in a future, so cancelling a call loses nothing.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::Duration;

use notify::{Config, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::events::WATCHED;
use super::scan::{RecentChanges, ScanResult};
use super::{InboxFile, IoContext, NameSet, Spool, SpoolError};

/// The longest wait of a file that inotify did not report, as on a network share.
const SCAN_INTERVAL: Duration = Duration::from_secs(10);
/// The pause after a scan, as a multiple of its duration. Periodic scans of a huge inbox then take
/// about 1/50 of a core, and requested scans 1/5.
const PERIODIC_PAUSE_FACTOR: u32 = 50;
const REQUESTED_PAUSE_FACTOR: u32 = 5;
/// Lets `rm *.xml` cause a few scans rather than one for each file.
const MIN_COOLDOWN: Duration = Duration::from_millis(200);
/// Checking this few files is quicker than handing them to another thread.
const MAX_INLINE_FILES: usize = 64;

#[derive(Debug)]
pub enum Change {
    /// Files that became complete, in arrival order. A file may be announced more than once.
    Arrived(Vec<InboxFile>),
    /// What a scan of the whole inbox found, in arrival order.
    Rescanned(Vec<InboxFile>),
}

pub struct Watch {
    /// Files that need no announcing. Call [`Watch::rescan`] after replacing it.
    pub known: Arc<NameSet>,
    /// Set when someone else may have removed files. The caller resets it.
    pub saw_removal: bool,
    spool: Arc<Spool>,
    watcher: Option<RecommendedWatcher>,
    /// The inode of the inbox when the watcher started.
    watched_inode: Option<u64>,
    recent_changes: RecentChanges,
    job: Option<Job>,
    next_scan: Instant,
    /// No requested scan starts before this.
    cooldown_until: Instant,
    /// Whether nothing may be announced until a scan has restored the order.
    scan_first: bool,
    /// Whether the kit's files have had their time to settle.
    waited_for_kit: bool,
    held_until: Option<Instant>,
}

struct Job {
    work: JoinHandle<Result<ScanResult, SpoolError>>,
    is_scan: bool,
    started: Instant,
}

impl Watch {
    pub fn start(spool: Arc<Spool>) -> Result<Self, SpoolError> {
        let now = Instant::now();
        let mut watch = Self {
            known: Arc::default(),
            saw_removal: false,
            spool,
            watcher: None,
            watched_inode: None,
            recent_changes: RecentChanges::new(),
            job: None,
            next_scan: now,
            cooldown_until: now,
            scan_first: true,
            waited_for_kit: false,
            held_until: None,
        };
        watch.subscribe()?;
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
                    self.cooldown_until = Instant::now() + SCAN_INTERVAL;
                    self.next_scan = self.cooldown_until;
                }
            }
        }
    }

    /// Scans the inbox now. At start-up, this waits up to five seconds for
    /// files that the kit has only just written, so that nothing overtakes them.
    pub async fn rescan(&mut self) -> Result<Vec<InboxFile>, SpoolError> {
        if let Some(job) = &mut self.job {
            // Its result may be stale, but if it kept running it would take the next scan's events.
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
            let result = (&mut job.work).await;
            let scan_took = job.is_scan.then(|| job.started.elapsed());
            self.job = None;
            let result = result.context("list", &self.spool.inbox)??;
            return Ok(match scan_took {
                Some(took) => self.on_scan(result, took),
                None => self.on_arrivals(result),
            });
        }
        if let Some(until) = self.held_until {
            sleep_until(until).await;
            self.held_until = None;
        }
        let collected = self.spool.events.collect();
        self.scan_first |= collected.overflowed;
        if collected.wants_scan || collected.overflowed {
            self.saw_removal = true;
            self.request_scan(Instant::now());
        }
        if self.next_scan <= Instant::now() {
            // The names just collected are left to this scan, even if it has to be repeated.
            self.scan_first = true;
            self.subscribe()?;
            let earlier = std::mem::take(&mut self.recent_changes);
            self.spawn_job(true, move |spool, known| spool.scan(known, &earlier));
        } else if self.scan_first || collected.names.is_empty() {
            let _ = timeout_at(self.next_scan, self.spool.events.wake.notified()).await;
        } else {
            let is_inline = collected.names.len() <= MAX_INLINE_FILES;
            let check = move |spool: &Spool, known: &NameSet| {
                let earlier = RecentChanges::new();
                ScanResult::default().with_files(spool, collected.names, known, &earlier)
            };
            if is_inline {
                return Ok(self.on_arrivals(check(&self.spool, &self.known)));
            }
            self.spawn_job(false, |spool, known| Ok(check(spool, known)));
        }
        Ok(None)
    }

    fn spawn_job(
        &mut self,
        is_scan: bool,
        work: impl FnOnce(&Spool, &NameSet) -> Result<ScanResult, SpoolError> + Send + 'static,
    ) {
        let (spool, known) = (self.spool.clone(), self.known.clone());
        let work = tokio::task::spawn_blocking(move || work(&spool, &known));
        self.job = Some(Job { work, is_scan, started: Instant::now() });
    }

    fn on_arrivals(&mut self, result: ScanResult) -> Option<Change> {
        self.plan_next_scan(&result);
        self.recent_changes.extend(result.recent_changes);
        (!result.complete.is_empty()).then_some(Change::Arrived(result.complete))
    }

    fn on_scan(&mut self, mut result: ScanResult, took: Duration) -> Option<Change> {
        self.recent_changes = std::mem::take(&mut result.recent_changes);
        if !std::mem::replace(&mut self.waited_for_kit, true) && result.kit_settled.is_some() {
            self.held_until = result.kit_settled;
            return None;
        }
        let now = Instant::now();
        self.scan_first = false;
        self.cooldown_until =
            now + MIN_COOLDOWN.max(took * REQUESTED_PAUSE_FACTOR).min(SCAN_INTERVAL);
        self.next_scan =
            now + SCAN_INTERVAL.max(took * PERIODIC_PAUSE_FACTOR).min(30 * SCAN_INTERVAL);
        self.plan_next_scan(&result);
        Some(Change::Rescanned(result.complete))
    }

    fn plan_next_scan(&mut self, result: &ScanResult) {
        if result.cutoff.is_some() {
            (self.scan_first, self.next_scan) = (true, Instant::now());
        } else if let Some(settled) = result.next_settled {
            self.request_scan(settled);
        }
    }

    fn request_scan(&mut self, at: Instant) {
        self.next_scan = self.next_scan.min(at.max(self.cooldown_until));
    }

    /// Subscribes to the inbox's events, and again if someone has removed or replaced the folder.
    fn subscribe(&mut self) -> Result<(), SpoolError> {
        let inbox = &self.spool.inbox;
        self.spool.ensure_inbox()?;
        let inode = inbox.metadata().context("watch", inbox)?.ino();
        // A folder that is made anew may get the inode of the deleted one.
        let has_ended = (self.watcher.as_ref())
            .is_some_and(|watcher| watcher.watched_paths().unwrap_or_default().is_empty());
        if self.watched_inode.replace(inode) == Some(inode) && !has_ended {
            return Ok(());
        }
        self.saw_removal = true;
        let (spool, config) = (self.spool.clone(), Config::default().with_event_kinds(WATCHED));
        self.watcher = RecommendedWatcher::new(move |event| spool.events.handle(event), config)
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
