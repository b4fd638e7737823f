//! The `feed` of pages and streams: one reading of the status for all readers.

use std::sync::{Arc, Once};
use std::time::Duration;

use tokio::sync::watch;

use crate::status::{self, Freshness, Monitor};
use crate::util::cache::{Limits, SharedCache};

const LIFETIME: Duration = Duration::from_millis(500);
/// How often the status is read while a stream is open.
const POLL: Duration = Duration::from_secs(1);

pub(super) struct Feed {
    cache: SharedCache<Freshness>,
    /// The `fresh` of the reading in the cache.
    fresh: watch::Sender<bool>,
    polling: Once,
}

impl Feed {
    pub fn new() -> Arc<Self> {
        let cache = SharedCache::new(Limits::fixed(LIFETIME));
        Arc::new(Self { cache, fresh: watch::Sender::new(false), polling: Once::new() })
    }

    pub async fn read(&self, monitor: &Arc<Monitor>) -> Freshness {
        let read = async {
            let feed = Freshness::of(&status::snapshot(monitor).await);
            self.fresh.send_if_modified(|fresh| std::mem::replace(fresh, feed.fresh) != feed.fresh);
            feed
        };
        Freshness::clone(&*self.cache.get(read).await)
    }

    /// Follows `fresh`. One task polls for all streams, and ends with the server.
    pub fn watch(self: &Arc<Self>, monitor: &Arc<Monitor>) -> watch::Receiver<bool> {
        self.polling.call_once(|| {
            let (feed, monitor) = (Arc::clone(self), Arc::clone(monitor));
            actix_web::rt::spawn(async move {
                loop {
                    tokio::time::sleep(POLL).await;
                    if feed.fresh.receiver_count() > 0 {
                        feed.read(&monitor).await;
                    }
                }
            });
        });
        self.fresh.subscribe()
    }
}
