//! How fast pushes are acknowledged, and how soon one shows in the tables.

use std::thread;
use std::time::{Duration, Instant};

use crate::running::{Client, Running, wait_until};
use crate::support::{Daemon, Server, feed, record};
use crate::workload::offer;
use crate::{median, quantile, reference, show};

const CONNECTIONS: usize = 32;
const PUSHES_PER_CONNECTION: usize = 300;
/// Makes a push of 4 KB.
const OFFERS_PER_PUSH: usize = 14;
const ROUNDS: usize = 5;
/// `webhook` is slower, so it gets this fraction of the pushes.
const PEER_SHARE: usize = 10;
/// Twenty a second.
pub const BEAT: Duration = Duration::from_millis(50);
pub const BEATS: u32 = 300;

pub fn ready(daemon: &Daemon) -> Running {
    let running = Running::start(daemon);
    Client::connect(daemon).push(feed([record("sport", 1)]).as_bytes());
    wait_until(|| daemon.files("inbox").is_empty());
    running
}

pub fn acknowledgements(server: &Server) {
    let push =
        |at| feed((0..OFFERS_PER_PUSH).map(|offset| offer(at * OFFERS_PER_PUSH + offset, 0)));
    let pushes: Vec<_> = (0..CONNECTIONS * PUSHES_PER_CONNECTION).map(push).collect();
    let rate = |pushes: &[String], send: &(dyn Fn(usize, &[String]) + Sync)| {
        rustix::fs::sync();
        let started = Instant::now();
        thread::scope(|scope| {
            for (thread, pushes) in pushes.chunks(pushes.len() / CONNECTIONS).enumerate() {
                scope.spawn(move || send(thread, pushes));
            }
        });
        pushes.len() as f64 / started.elapsed().as_secs_f64()
    };
    let push_to = |site: &Daemon, pushes| {
        rate(pushes, &|_, pushes| {
            let mut client = Client::connect(site);
            pushes.iter().for_each(|push| client.push(push.as_bytes()));
        })
    };
    let [mut disk, mut paused, mut loading, mut loaded, mut peer] = [const { Vec::new() }; 5];
    // Kept to the end, because deleting files slows down the creation of the next ones.
    let mut sites = Vec::new();
    for _ in 0..ROUNDS {
        let [first, second, third] = [(); 3].map(|()| Daemon::on(server.database()));
        disk.push(rate(&pushes, &|thread, pushes| {
            for (at, push) in pushes.iter().enumerate() {
                reference::store_durably(
                    &first.path(""),
                    &format!("{thread}-{at}"),
                    push.as_bytes(),
                );
            }
        }));

        let running = ready(&first);
        first.pause();
        paused.push(push_to(&first, &pushes));
        drop(running);

        let running = ready(&second);
        loading.push(push_to(&second, &pushes));
        loaded
            .push((second.db.count("bettingoffer") / OFFERS_PER_PUSH) as f64 / pushes.len() as f64);
        drop(running);

        let (running, few) = (reference::webhook(&third), &pushes[..pushes.len() / PEER_SHARE]);
        peer.push(push_to(&third, few));
        assert_eq!(third.files("inbox").len(), few.len());
        drop(running);
        sites.push([first, second, third]);
    }
    show(
        &format!("the disk, {CONNECTIONS} threads, {} bytes", pushes[0].len()),
        median(&disk),
        "files/s",
    );
    let senders = [
        ("feedkeeper, paused", paused),
        ("feedkeeper, loading as well", loading),
        ("webhook", peer),
    ];
    for (what, rates) in senders {
        show(what, median(&rates), "pushes/s");
        show("  to the disk", median(&rates) / median(&disk), "x");
    }
    show("loaded by the end of the flood", 100.0 * median(&loaded), "%");
}

pub fn latency(server: &Server) {
    let daemon = Daemon::on(server.database());
    let running = ready(&daemon);
    let mut session = daemon.db.session();
    let file = timed_beats(|beat| {
        reference::store_durably(&daemon.path(""), &beat.to_string(), goal(beat).as_bytes())
    });
    let commit =
        timed_beats(|beat| session.execute(&format!("INSERT INTO venue (id) VALUES ({beat})")));
    let visible = until_visible(&daemon, 0);
    show("one durable file, median", median(&file), "ms");
    show("one commit, median", median(&commit), "ms");
    show("push to visible row, median", median(&visible), "ms");
    show("  to one file and one commit", median(&visible) / (median(&file) + median(&commit)), "x");
    show("push to visible row, p99", quantile(&visible, 0.99), "ms");

    drop(running);
    daemon.write("statistics.sql", "DO SLEEP(1)");
    daemon.configure("[statistics]");
    let _running = ready(&daemon);
    let visible = until_visible(&daemon, BEATS);
    show("with a one-second statistics script, median", median(&visible), "ms");
    show("with a one-second statistics script, p99", quantile(&visible, 0.99), "ms");
}

pub fn goal(id: u32) -> String {
    feed([record("result", id.into()).set("result_code", "runningscore").set("value", 1)])
}

/// Calls `action` on each beat, and gives how many milliseconds each call took.
pub fn timed_beats(mut action: impl FnMut(u32)) -> Vec<f64> {
    let first = Instant::now();
    let timed = |beat| {
        thread::sleep((first + BEAT * beat).saturating_duration_since(Instant::now()));
        let started = Instant::now();
        action(beat);
        started.elapsed().as_secs_f64() * 1000.0
    };
    (1..=BEATS).map(timed).collect()
}

/// Milliseconds from sending each push until another connection reads its row. The pushes keep
/// their beat however late the rows are.
pub fn until_visible(daemon: &Daemon, first_id: u32) -> Vec<f64> {
    let (sender, sent) = std::sync::mpsc::channel();
    let (mut client, mut session) = (Client::connect(daemon), daemon.db.session());
    let delays = thread::scope(|scope| {
        scope.spawn(move || {
            timed_beats(|beat| {
                let (document, started) = (goal(first_id + beat), Instant::now());
                client.push(document.as_bytes());
                sender.send((first_id + beat, started)).unwrap();
            })
        });
        let delay = |(id, started): (u32, Instant)| {
            while session.rows(&format!("SELECT id FROM result WHERE id = {id}")).is_empty() {
                assert!(started.elapsed() < Duration::from_secs(60), "row {id} never came");
                thread::sleep(Duration::from_micros(100));
            }
            started.elapsed().as_secs_f64() * 1000.0
        };
        sent.iter().map(delay).collect()
    });
    wait_until(|| daemon.files("inbox").is_empty());
    delays
}
