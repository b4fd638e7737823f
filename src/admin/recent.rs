//! Keeps open consoles from competing with the feed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

/// Looking something up then takes a tenth of the time at most, however many are watching.
const REST_PER_EFFORT: u32 = 9;
/// Older than this, a page would mislead.
const LONGEST_REST: Duration = Duration::from_secs(15);

/// A value that is shared for longer the longer it took to get. A cheap one is always fresh.
pub(super) struct Recent<T>(Mutex<Option<(Arc<T>, Instant)>>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Recent<T> {
    pub async fn get(&self, look_up: impl Future<Output = T>) -> Arc<T> {
        let mut kept = self.0.lock().await;
        let started = Instant::now();
        if let Some((value, _)) = kept.as_ref().filter(|(_, fresh_until)| started < *fresh_until) {
            return Arc::clone(value);
        }
        let value = Arc::new(look_up.await);
        let rest = (started.elapsed() * REST_PER_EFFORT).min(LONGEST_REST);
        *kept = Some((Arc::clone(&value), Instant::now() + rest));
        value
    }

    /// Whatever its age.
    pub async fn last(&self) -> Option<Arc<T>> {
        self.0.lock().await.as_ref().map(|(value, _)| Arc::clone(value))
    }

    pub async fn forget(&self) {
        *self.0.lock().await = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_costly_value_is_shared_until_it_is_forgotten() {
        let recent = Recent::default();
        let costly = async {
            tokio::time::sleep(Duration::from_secs(1)).await;
            "first"
        };
        let (first, second) = tokio::join!(recent.get(costly), recent.get(async { "second" }));
        assert_eq!((*first, *second), ("first", "first"));
        recent.forget().await;
        assert_eq!(*recent.get(async { "third" }).await, "third");
    }
}
