//! What every test needs. Each piece cleans up after itself when dropped.

#[macro_use]
mod engine;

mod asking;
mod awkward;
mod catalog;
mod daemon;
mod database;
mod dump;
mod feeds;
mod http;
mod model;
mod obstacle;
mod port;
mod process;
mod proxy;
mod server;
mod session;
mod subscriber;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use asking::answer_after;
pub use awkward::{awkward_init_connect, awkward_settings};
pub use catalog::{CATALOG, FEW_TABLES};
pub use daemon::Daemon;
pub use database::{Database, PASSWORD};
pub use engine::Engine;
pub use feeds::{Record, feed, gzip, read_feed, record, simulated, sport};
pub use http::{MULTIPART, Reply, multipart, request};
pub use port::Port;
pub use process::{Process, feedkeeper};
pub use proxy::Proxy;
pub use server::Server;
pub use session::{NULL, Row, Session};
pub use subscriber::{Events, Subscriber};

/// Only a failing test waits this long, so it can allow for a very busy machine.
const TIMEOUT: Duration = Duration::from_secs(90);

/// Runs sqlx and the proxies, so that tests can be plain blocking code.
static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
});

/// A size or seed that the environment may override.
pub fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect(variable))
}

#[track_caller]
pub fn wait_for(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < TIMEOUT, "waited {TIMEOUT:?} for {what}");
        // Quick things are seen quickly, and slow ones are not slowed by being asked.
        let pause = started.elapsed() / 10;
        std::thread::sleep(pause.clamp(Duration::from_millis(5), Duration::from_millis(200)));
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}

/// Waits until a page has all of `parts`, because the console caches slow reads.
#[track_caller]
pub fn wait_for_page(daemon: &Daemon, path: &str, parts: &[&str]) -> String {
    let mut page = String::new();
    daemon.wait_for(&format!("{path} to say {parts:?}"), || {
        page = daemon.get(path).body;
        parts.iter().all(|part| page.contains(part))
    });
    page
}
