//! Lets identical requests share one read.
//!
//! - For each key, one read runs at a time, and reads begin at least [`MIN_INTERVAL`] apart.
//! - A request gets a read that began after it asked, or a recent one that it finds good enough.
//!   It never takes a read merely because that was under way.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// Half of the promised second, which leaves time for the read itself.
const MAX_AGE: Duration = Duration::from_millis(500);
/// A match has two documents, with odds and without. Together they are read 20 times a second at
/// most.
const MIN_INTERVAL: Duration = Duration::from_millis(100);

pub struct SharedReads<K, V>(Mutex<HashMap<K, Arc<Slot<V>>>>);

struct Slot<V> {
    /// The last read, and when it began.
    last: Mutex<Option<(Instant, Arc<V>)>>,
    /// Locked during a read.
    next_read: tokio::sync::Mutex<Instant>,
}

impl<K, V> Default for SharedReads<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V> SharedReads<K, V> {
    pub async fn get(
        &self,
        key: K,
        is_good_enough: impl Fn(&V) -> bool,
        read: impl Future<Output = V>,
    ) -> Arc<V> {
        let (asked, slot) = (Instant::now(), self.slot(key));
        let usable = || {
            let (began, value) = slot.last.lock().clone()?;
            (began > asked || (asked - began < MAX_AGE && is_good_enough(&value))).then_some(value)
        };
        if let Some(value) = usable() {
            return value;
        }
        let mut next_read = slot.next_read.lock().await;
        if let Some(value) = usable() {
            return value;
        }
        if *next_read > Instant::now() {
            sleep_until(*next_read).await;
        }
        let began = Instant::now();
        *next_read = began + MIN_INTERVAL;
        let value = Arc::new(read.await);
        *slot.last.lock() = Some((began, Arc::clone(&value)));
        value
    }

    /// Each new key clears out the slots that are neither in use nor recent.
    fn slot(&self, key: K) -> Arc<Slot<V>> {
        let mut slots = self.0.lock();
        if !slots.contains_key(&key) {
            let now = Instant::now();
            slots.retain(|_, slot| {
                Arc::strong_count(slot) > 1
                    || slot.next_read.try_lock().is_ok_and(|next| now < *next + MAX_AGE)
            });
        }
        let new = || Arc::new(Slot { last: Mutex::new(None), next_read: Instant::now().into() });
        Arc::clone(slots.entry(key).or_insert_with(new))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures_util::future::join_all;
    use tokio::task::yield_now;

    use super::*;

    #[tokio::test]
    async fn a_crowd_shares_a_read_but_not_one_that_began_before_the_goal() {
        let shared = SharedReads::default();
        let (goals, reads) = (Cell::new(0), Cell::new(0));
        let ask = |heard: u32| {
            shared.get("final", move |seen: &u32| *seen >= heard, async {
                let seen = goals.get();
                reads.set(reads.get() + 1);
                while goals.get() == 0 {
                    yield_now().await;
                }
                seen
            })
        };
        let after_the_goal = async {
            while reads.get() == 0 {
                yield_now().await;
            }
            goals.set(1);
            join_all((0..100).map(|_| ask(1))).await
        };
        let started = Instant::now();
        let (early, late) = tokio::join!(ask(0), after_the_goal);
        assert_eq!(*early, 0);
        assert!(late.iter().all(|seen| **seen == 1));
        assert_eq!(reads.get(), 2);
        assert!(started.elapsed() >= MIN_INTERVAL);
    }

    #[tokio::test]
    async fn old_reads_are_neither_served_nor_kept() {
        let shared = SharedReads::default();
        shared.get(1, |_| true, async { "old" }).await;
        shared.get(2, |_| true, async { "old" }).await;
        tokio::time::sleep(MAX_AGE + MIN_INTERVAL).await;
        assert_eq!(*shared.get(1, |_| true, async { "new" }).await, "new");
        shared.get(3, |_| true, async { "new" }).await;
        assert!(!shared.0.lock().contains_key(&2));
    }
}
