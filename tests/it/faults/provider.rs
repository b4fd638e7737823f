//! A provider that sends numbered pushes, repeats each until it is acknowledged, and keeps count.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;

use crate::support::*;

/// The pushes fight over this few incidents.
const INCIDENTS: i64 = 7;
/// Then others take their place, so that no row has far more versions than a real one.
const PUSHES_PER_MATCH: i64 = 1000;
/// So many pushes in a row carry the same version, and only their order of arrival decides.
const TIED: i64 = 100;
/// With this many pushes more than are due, the senders have slowed to half their pace.
const SLOWDOWN_PUSHES: f64 = 50.0;

#[derive(Default)]
pub struct Provider {
    last_key: AtomicI64,
    /// How many pushes should have been sent by the end of the present round.
    pub due: AtomicI64,
    stopped: AtomicBool,
    pub tally: Mutex<Tally>,
}

#[derive(Default)]
pub struct Tally {
    pub acknowledged: BTreeSet<i64>,
    pub attempts: BTreeMap<i64, usize>,
    /// How often each other status was the answer, with 0 for no answer.
    pub refusals: BTreeMap<u16, usize>,
}

pub fn is_damaged(key: i64) -> bool {
    key % 97 == 0
}

/// The id and the version, which is now and then a stale one.
pub fn incident_of(key: i64) -> (i64, i64) {
    let id = key / PUSHES_PER_MATCH * INCIDENTS + key % INCIDENTS;
    (id, if key % 11 == 0 { 0 } else { key / TIED })
}

/// An event and a result of its own, and a version of a shared incident.
pub fn document(key: i64) -> String {
    let (incident, version) = incident_of(key);
    let participant = if is_damaged(key) { "nobody".into() } else { key.to_string() };
    feed([
        record("event", key).set("name", format!("Brøndby–Łódź {key}")),
        record("incident", incident).n(version).set("elapsed", key),
        record("result", key).set("event_participantsFK", participant),
    ])
}

/// The number of the push that these bytes claim to be.
pub fn key_of(document: &str) -> Option<i64> {
    document.split_once("<event id=\"")?.1.split_once('"')?.0.parse().ok()
}

impl Provider {
    /// One of several senders. It ends when the guard from [`Provider::stop_on_drop`] goes.
    pub fn send(&self, daemon: &Daemon, pause: Duration) {
        let mut unanswered = None;
        while !self.stopped.load(SeqCst) {
            let key = unanswered.take().unwrap_or_else(|| self.last_key.fetch_add(1, SeqCst) + 1);
            unanswered = (!self.try_once(daemon, key)).then_some(key);
            // On a busy machine a round takes longer. At full pace, its backlog would lengthen it more.
            let ahead = (key - self.due.load(SeqCst)).max(0);
            std::thread::sleep(pause.mul_f64(1.0 + ahead as f64 / SLOWDOWN_PUSHES));
        }
        if let Some(key) = unanswered {
            self.try_once(daemon, key);
        }
    }

    pub fn stop_on_drop(&self) -> impl Drop {
        struct Stop<'a>(&'a AtomicBool);
        impl Drop for Stop<'_> {
            fn drop(&mut self) {
                self.0.store(true, SeqCst);
            }
        }
        Stop(&self.stopped)
    }

    pub fn acknowledged(&self) -> usize {
        self.tally.lock().acknowledged.len()
    }

    /// A sound push that has not been sent yet.
    pub fn future_key(&self) -> i64 {
        (self.last_key.load(SeqCst) + 1..).find(|key| !is_damaged(*key)).unwrap()
    }

    fn try_once(&self, daemon: &Daemon, key: i64) -> bool {
        let body = if key % 5 == 0 { gzip(document(key)) } else { document(key).into() };
        let (reply, mut tally) = (daemon.try_push(body), self.tally.lock());
        *tally.attempts.entry(key).or_default() += 1;
        if reply.is_acknowledgement() {
            return tally.acknowledged.insert(key);
        }
        *tally.refusals.entry(reply.status).or_default() += 1;
        false
    }
}
