//! A cache that keeps slow values longer, so that monitoring takes little time from the feed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// A value stays fresh for this many times as long as it took.
    pub factor: u32,
    pub max_age: Duration,
}

impl Limits {
    /// Loading takes a tenth of the time at most, and no page is old enough to mislead.
    pub const CONSOLE: Self = Self { factor: 9, max_age: Duration::from_secs(15) };

    /// For a value that stays fresh for `max_age`, however quickly it loads.
    pub const fn fixed(max_age: Duration) -> Self {
        Self { factor: u32::MAX, max_age }
    }
}

pub struct Cached<T> {
    pub value: T,
    limits: Limits,
    fresh_until: Option<Instant>,
}

impl<T: Default> Cached<T> {
    pub fn new(limits: Limits) -> Self {
        Self { value: T::default(), limits, fresh_until: None }
    }
}

impl<T> Cached<T> {
    pub fn is_stale(&self) -> bool {
        self.fresh_until.is_none_or(|until| Instant::now() >= until)
    }

    /// Call it when work that began at `started` has ended, even if that failed.
    pub fn refreshed(&mut self, started: Instant) {
        let lifetime = (started.elapsed() * self.limits.factor).min(self.limits.max_age);
        self.fresh_until = Some(Instant::now() + lifetime);
    }

    /// Loads the value if it is stale. A failure leaves the old value, and is not tried again at once.
    pub async fn refresh<E>(&mut self, load: impl Future<Output = Result<T, E>>) -> Result<(), E> {
        if self.is_stale() {
            let (started, loaded) = (Instant::now(), load.await);
            self.refreshed(started);
            self.value = loaded?;
        }
        Ok(())
    }
}

/// A [`Cached`] value for concurrent tasks. One loads it while the others wait for the result.
pub struct SharedCache<T>(Mutex<Cached<Option<Arc<T>>>>);

impl<T> SharedCache<T> {
    pub fn new(limits: Limits) -> Self {
        Self(Mutex::new(Cached::new(limits)))
    }

    pub async fn get(&self, load: impl Future<Output = T>) -> Arc<T> {
        let mut cached = self.0.lock().await;
        if let Some(value) = cached.value.clone().filter(|_| !cached.is_stale()) {
            return value;
        }
        let (started, value) = (Instant::now(), Arc::new(load.await));
        cached.refreshed(started);
        Arc::clone(cached.value.insert(value))
    }

    /// The last value, however old it is.
    pub async fn last(&self) -> Option<Arc<T>> {
        self.0.lock().await.value.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_value_stays_fresh_until_it_is_too_old() {
        let after_a_second = |max_age| {
            let mut cached = Cached::<()>::new(Limits { factor: 60, max_age });
            assert!(cached.is_stale());
            cached.refreshed(Instant::now() - Duration::from_secs(1));
            cached
        };
        assert!(after_a_second(Duration::ZERO).is_stale());
        assert!(!after_a_second(Duration::from_secs(60)).is_stale());
    }
}
