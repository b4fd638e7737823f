//! Limits the uploads under way, without letting slow senders keep the places.
//!
//! When every slot is taken, a new push displaces an unfinished upload that has fallen behind, or
//! one from an address that holds more than its share. The displaced sender is told to try again.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::refusal::Refusal;

/// Each byte buys its sender this much time: 1,000 bytes a second, far below any working link.
const TIME_PER_BYTE: Duration = Duration::from_millis(1);
/// Longer than a round trip with a retransmission, so that a healthy upload is never this far behind.
const BEHIND: Duration = Duration::from_secs(1);

pub(super) struct Slots {
    limit: usize,
    taken: Mutex<Vec<Arc<Holder>>>,
}

struct Holder {
    sender: Option<IpAddr>,
    /// The moment that the bytes so far have paid for; `None` once the body is complete.
    paid_until: Mutex<Option<Instant>>,
    displaced: CancellationToken,
}

/// One upload's place, given up when dropped.
pub(super) struct Slot {
    slots: Arc<Slots>,
    holder: Arc<Holder>,
}

impl Slots {
    pub fn new(limit: usize) -> Self {
        Self { limit, taken: Mutex::default() }
    }

    pub fn check_room(&self, sender: Option<IpAddr>) -> Result<(), Refusal> {
        self.to_displace(&self.taken.lock(), sender).map(drop)
    }

    pub fn take(self: &Arc<Self>, sender: Option<IpAddr>) -> Result<Slot, Refusal> {
        let mut taken = self.taken.lock();
        if let Some(index) = self.to_displace(&taken, sender)? {
            taken.swap_remove(index).displaced.cancel();
        }
        let paid_until = Mutex::new(Some(Instant::now()));
        let holder = Arc::new(Holder { sender, paid_until, displaced: CancellationToken::new() });
        taken.push(holder.clone());
        Ok(Slot { slots: self.clone(), holder })
    }

    /// Which upload must go to make room for `sender`, if any must.
    fn to_displace(
        &self,
        taken: &[Arc<Holder>],
        sender: Option<IpAddr>,
    ) -> Result<Option<usize>, Refusal> {
        if taken.len() < self.limit {
            return Ok(None);
        }
        let mut shares = HashMap::<_, usize>::new();
        for holder in taken {
            *shares.entry(holder.sender).or_default() += 1;
        }
        let fair = shares.get(&sender).unwrap_or(&0) + 1;
        let candidates = taken.iter().enumerate().filter_map(|(index, holder)| {
            let (behind, share) =
                (holder.paid_until.lock().as_ref()?.elapsed(), shares[&holder.sender]);
            (behind > BEHIND || share > fair).then_some((behind, index))
        });
        candidates.max().map(|(_, index)| Some(index)).ok_or(Refusal::Busy)
    }
}

impl Slot {
    /// Waits for the sender, unless it falls `timeout` behind or is displaced.
    pub async fn wait<T>(
        &self,
        timeout: Duration,
        arrival: impl Future<Output = T>,
    ) -> Result<T, Refusal> {
        let behind = self.holder.paid_until.lock().map_or(Duration::ZERO, |paid| paid.elapsed());
        let in_time = tokio::time::timeout(timeout.saturating_sub(behind), arrival);
        let outcome = self.holder.displaced.run_until_cancelled(in_time).await;
        outcome.ok_or(Refusal::Busy)?.map_err(|_| Refusal::Stalled)
    }

    /// Time cannot be saved up: a fast start does not excuse a later trickle.
    pub fn received(&self, bytes: usize) {
        if let Some(paid) = &mut *self.holder.paid_until.lock() {
            let bought = TIME_PER_BYTE * u32::try_from(bytes).unwrap_or(u32::MAX);
            *paid = Instant::now().min(*paid + bought);
        }
    }

    /// The body is complete, so the upload can no longer be displaced.
    pub fn finished(&self) {
        *self.holder.paid_until.lock() = None;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.slots.taken.lock().retain(|holder| !Arc::ptr_eq(holder, &self.holder));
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
        assert_eq!(held.iter().filter(|slot| slot.holder.displaced.is_cancelled()).count(), 1);
        held.iter().for_each(Slot::finished);
        admitted.finished();
        assert!(matches!(slots.take(greedy), Err(Refusal::Busy)));
        drop(admitted);
        assert!(slots.take(greedy).is_ok());
    }
}
