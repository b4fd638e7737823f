//! Limits concurrent uploads, without letting slow senders hold every slot.
//!
//! When every slot is taken, a new push evicts an unfinished upload that has fallen behind, or
//! one from an address that holds more than its share. The evicted sender is told to try again.
//! Otherwise the push waits its turn while the uploads are moving, as they are in the burst that
//! the kernel has held during a restart.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::refusal::Refusal;

/// The minimum rate: 1,000 bytes a second, far below that of any working link.
const TIME_PER_BYTE: Duration = Duration::from_millis(1);
/// Longer than a round trip with a retransmission, so that a healthy upload is never this far
/// behind.
const MAX_LAG: Duration = Duration::from_secs(1);
/// Uploads count as moving for this long after one has begun or ended.
const QUIET: Duration = Duration::from_millis(250);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

pub(super) struct Slots {
    limit: usize,
    taken: Mutex<Vec<Arc<SlotState>>>,
    changed_at: Mutex<Instant>,
    /// Held by the first of the pushes that wait for a slot.
    queue: tokio::sync::Mutex<()>,
}

struct SlotState {
    sender: Option<IpAddr>,
    /// The upload has kept the minimum rate up to this moment. `None` once the body is complete.
    on_schedule_until: Mutex<Option<Instant>>,
    evicted: CancellationToken,
}

/// One upload's slot, released when dropped.
pub(super) struct Slot {
    slots: Arc<Slots>,
    state: Arc<SlotState>,
}

impl Slots {
    pub fn new(limit: usize) -> Self {
        let changed_at = Mutex::new(Instant::now());
        Self { limit, taken: Mutex::default(), changed_at, queue: Default::default() }
    }

    pub fn check_available(&self, sender: Option<IpAddr>) -> Result<(), Refusal> {
        if self.are_moving() { Ok(()) } else { self.to_evict(&self.taken.lock(), sender).map(drop) }
    }

    /// Takes a slot, and waits up to `timeout` for one while the uploads are moving.
    pub async fn take_in_turn(
        self: &Arc<Self>,
        sender: Option<IpAddr>,
        timeout: Duration,
    ) -> Result<Slot, Refusal> {
        if let Ok(slot) = self.take(sender) {
            return Ok(slot);
        }
        let waiting = async {
            let _first = self.queue.lock().await;
            loop {
                match self.take(sender) {
                    Err(_) if self.are_moving() => tokio::time::sleep(POLL_INTERVAL).await,
                    outcome => return outcome,
                }
            }
        };
        tokio::time::timeout(timeout, waiting).await.map_err(|_| Refusal::Busy)?
    }

    /// A complete upload waits only for the disk, so it counts as moving too.
    fn are_moving(&self) -> bool {
        let taken = self.taken.lock();
        self.changed_at.lock().elapsed() < QUIET
            || taken.iter().any(|state| state.on_schedule_until.lock().is_none())
    }

    pub fn take(self: &Arc<Self>, sender: Option<IpAddr>) -> Result<Slot, Refusal> {
        let mut taken = self.taken.lock();
        if let Some(index) = self.to_evict(&taken, sender)? {
            taken.swap_remove(index).evicted.cancel();
        }
        let on_schedule_until = Mutex::new(Some(Instant::now()));
        let state =
            Arc::new(SlotState { sender, on_schedule_until, evicted: CancellationToken::new() });
        taken.push(state.clone());
        *self.changed_at.lock() = Instant::now();
        Ok(Slot { slots: self.clone(), state })
    }

    /// The index of the upload to evict for `sender`, or `None` if a slot is free.
    fn to_evict(
        &self,
        taken: &[Arc<SlotState>],
        sender: Option<IpAddr>,
    ) -> Result<Option<usize>, Refusal> {
        if taken.len() < self.limit {
            return Ok(None);
        }
        let mut shares = HashMap::<_, usize>::new();
        for state in taken {
            *shares.entry(state.sender).or_default() += 1;
        }
        let fair = shares.get(&sender).unwrap_or(&0) + 1;
        let candidates = taken.iter().enumerate().filter_map(|(index, state)| {
            let (lag, share) =
                (state.on_schedule_until.lock().as_ref()?.elapsed(), shares[&state.sender]);
            (lag > MAX_LAG || share > fair).then_some((lag, index))
        });
        candidates.max().map(|(_, index)| Some(index)).ok_or(Refusal::Busy)
    }
}

impl Slot {
    /// Waits for the sender, unless it falls `timeout` behind or is evicted.
    pub async fn wait<T>(
        &self,
        timeout: Duration,
        arrival: impl Future<Output = T>,
    ) -> Result<T, Refusal> {
        let lag =
            self.state.on_schedule_until.lock().map_or(Duration::ZERO, |until| until.elapsed());
        let in_time = tokio::time::timeout(timeout.saturating_sub(lag), arrival);
        let outcome = self.state.evicted.run_until_cancelled(in_time).await;
        outcome.ok_or(Refusal::Busy)?.map_err(|_| Refusal::Stalled)
    }

    /// A sender earns no credit beyond the present, so a fast start allows no trickle later.
    pub fn received(&self, bytes: usize) {
        if let Some(until) = &mut *self.state.on_schedule_until.lock() {
            let credit = TIME_PER_BYTE * u32::try_from(bytes).unwrap_or(u32::MAX);
            *until = Instant::now().min(*until + credit);
        }
    }

    /// The body is complete, so the upload can no longer be evicted.
    pub fn finished(&self) {
        *self.state.on_schedule_until.lock() = None;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        *self.slots.changed_at.lock() = Instant::now();
        self.slots.taken.lock().retain(|state| !Arc::ptr_eq(state, &self.state));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_address_cannot_keep_every_slot_from_another() {
        let slots = Arc::new(Slots::new(2));
        let [greedy, provider] = [1, 2].map(|host| Some(IpAddr::from([192, 0, 2, host])));
        let held = [slots.take(greedy).unwrap(), slots.take(greedy).unwrap()];
        let admitted = slots.take(provider).unwrap();
        assert_eq!(held.iter().filter(|slot| slot.state.evicted.is_cancelled()).count(), 1);
        held.iter().for_each(Slot::finished);
        admitted.finished();
        assert!(matches!(slots.take(greedy), Err(Refusal::Busy)));
        drop(admitted);
        assert!(slots.take(greedy).is_ok());
    }
}
