//! How soon a push shows in the tables at a steady rate, just after a burst.

use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

use crate::intake::{goal, ready};
use crate::running::{Client, wait_until};
use crate::support::{Daemon, Server};
use crate::{median, quantile, show};

const RATES: [u32; 3] = [20, 100, 400];
const SECONDS: u32 = 10;
const CONNECTIONS: u32 = 8;
const BURST: u32 = 2000;
/// The reader shares the daemon's cores, so it must not ask all the time.
const POLL: Duration = Duration::from_micros(500);

pub fn after_a_burst(server: &Server) {
    let daemon = Daemon::on(server.database());
    let _running = ready(&daemon);
    let mut slowest_rate = None;
    for (first, rate) in (0..).step_by(100_000).zip(RATES) {
        send(&daemon, first..first + BURST, Duration::ZERO);
        wait_until(|| daemon.db.count(&format!("result WHERE id >= {first}")) == BURST as usize);
        let ids = first + BURST..first + BURST + rate * SECONDS;
        let delays = thread::scope(|scope| {
            let sent = scope.spawn(|| send(&daemon, ids.clone(), Duration::from_secs(1) / rate));
            let seen = watch(&daemon, ids.clone());
            let sent = sent.join().unwrap().into_iter();
            Vec::from_iter(sent.map(|(id, at)| (seen[&id] - at).as_secs_f64() * 1000.0))
        });
        let middle = median(&delays);
        show(&format!("push to visible row at {rate} a second, median"), middle, "ms");
        show(
            &format!("  to that at {}", RATES[0]),
            middle / *slowest_rate.get_or_insert(middle),
            "x",
        );
        show("  p99", quantile(&delays, 0.99), "ms");
    }
}

/// Gives when each push was due, so that a sender that is held up counts against the daemon.
fn send(daemon: &Daemon, ids: std::ops::Range<u32>, beat: Duration) -> Vec<(u32, Instant)> {
    let began = Instant::now() + Duration::from_millis(50);
    let send_share = |offset: u32| {
        let mut client = Client::connect(daemon);
        let share = (ids.start + offset..ids.end).step_by(CONNECTIONS as usize);
        Vec::from_iter(share.map(|id| {
            let (document, due) = (goal(id), began + beat * (id - ids.start));
            thread::sleep(due.saturating_duration_since(Instant::now()));
            client.push(document.as_bytes());
            (id, due)
        }))
    };
    thread::scope(|scope| {
        let senders =
            Vec::from_iter((0..CONNECTIONS).map(|it| scope.spawn(move || send_share(it))));
        senders.into_iter().flat_map(|sender| sender.join().unwrap()).collect()
    })
}

/// When another connection first read each row.
fn watch(daemon: &Daemon, mut ids: std::ops::Range<u32>) -> HashMap<u32, Instant> {
    let (mut session, mut seen, mut moved) = (daemon.db.session(), HashMap::new(), Instant::now());
    while !ids.is_empty() {
        for row in session.rows(&format!("SELECT id FROM result WHERE id >= {}", ids.start)) {
            seen.entry(row["id"].parse().unwrap()).or_insert_with(Instant::now);
        }
        while seen.contains_key(&ids.start) {
            (ids.start, moved) = (ids.start + 1, Instant::now());
        }
        assert!(moved.elapsed() < Duration::from_secs(60), "row {} never came", ids.start);
        thread::sleep(POLL);
    }
    seen
}
