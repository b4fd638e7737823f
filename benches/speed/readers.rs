//! Whether one reader can hurt the others: searches among a million names, and huge documents.

use std::io::Write;
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crate::crowd::{Client, EXPIRY};
use crate::intake::{BEATS, ready, until_visible};
use crate::running::wait_until;
use crate::support::{Daemon, Server, feed, record};
use crate::{median, show};

const READS: usize = 15;
/// How long each impatient client waits for its search, as one who goes on typing does.
const PATIENCE: Duration = Duration::from_millis(150);
const FEW_SELECTIONS: i64 = 2000;

pub fn searches(server: &Server) {
    let daemon = Daemon::on(server.database());
    let _running = ready(&daemon);
    store_a_million_names(&daemon);
    let live = || unshared(&daemon, "/api/matches?status=inprogress", READS);
    let (list_alone, goal_alone) = (live(), median(&until_visible(&daemon, BEATS)));
    let search = |words| unshared(&daemon, &format!("/api/matches?search={words}"), 5);
    show("search of a million names, one rare word, median", search("4242f"), "ms");
    show("  one common word", search("soren"), "ms");
    show("  both", search("soren+4242f"), "ms");

    let is_over = AtomicBool::new(false);
    let (list, goal) = thread::scope(|scope| {
        scope.spawn(|| {
            let mut client = Client::connect(&daemon);
            for at in (0..).take_while(|_| !is_over.load(Relaxed)) {
                client.get(&format!("/api/matches?search=patient{at}"));
            }
        });
        scope.spawn(|| {
            (0..).take_while(|_| !is_over.load(Relaxed)).for_each(|at| abandon(&daemon, at))
        });
        let times = (live(), median(&until_visible(&daemon, 2 * BEATS)));
        is_over.store(true, Relaxed);
        times
    });
    show("the live list, median", list_alone, "ms");
    show("  while searches keep coming", list / list_alone, "x");
    show("push to visible row, median", goal_alone, "ms");
    show("  while searches keep coming", goal / goal_alone, "x");

    abandon(&daemon, -1);
    let left = Instant::now();
    wait_until(|| {
        daemon
            .db
            .count("information_schema.processlist WHERE info LIKE 'SELECT id FROM participant%'")
            == 0
    });
    show("a search ends after its client has left", left.elapsed().as_secs_f64() * 1000.0, "ms");
}

pub fn selections(server: &Server) {
    let daemon = Daemon::on(server.database());
    let _running = ready(&daemon);
    let [few, many] = [(1, FEW_SELECTIONS), (2, 10 * FEW_SELECTIONS)].map(|(game, count)| {
        let odds = (0..count).map(|at| game * 100_000 + at).flat_map(|id| {
            let outcome = record("outcome", id).set("object", "event").set("objectFK", game);
            let outcome = outcome.set("type", "ou").set("scope", "ord").set("subtype", "over");
            let offer = record("bettingoffer", id).set("outcomeFK", id).set("active", "yes");
            [outcome.set("dparam", id), offer.set("odds", 2)]
        });
        daemon.write(
            "odds.xml",
            feed(odds.chain([record("event", game).set("status_type", "notstarted")])),
        );
        daemon.cli(&["import", "odds.xml"]).succeeds();
        unshared(&daemon, &format!("/api/matches/{game}?include=odds"), READS)
    });
    show(&format!("a document with {FEW_SELECTIONS} selections, median"), few, "ms");
    show("  with ten times as many", many / few, "x");
}

/// 20,000 matches, of which 9 are live. Every fifth name has a letter that is not ASCII.
fn store_a_million_names(daemon: &Daemon) {
    let digits =
        Vec::from_iter((0..10).map(|digit| format!("SELECT {digit} AS x"))).join(" UNION ALL ");
    let number =
        Vec::from_iter((0..6).map(|at| format!("d{at}.x * {}", 10_i32.pow(at)))).join(" + ");
    let tables = Vec::from_iter((0..6).map(|at| format!("({digits}) d{at}"))).join(", ");
    daemon.db.execute(&format!(
        "INSERT INTO participant (id, name, del) SELECT 1 + i,
           CONCAT(ELT(1 + i % 5, 'Aron', 'Søren', 'Maria', 'Nikolaj', 'Ida'), ' Halv', HEX(i)), 'no'
           FROM (SELECT {number} AS i FROM {tables}) n ORDER BY i;
         INSERT INTO event (id, status_type, startdate, del) SELECT id, IF(id > 9, 'finished', 'inprogress'),
           NOW() - INTERVAL id HOUR, 'no' FROM participant WHERE id <= 20000;
         INSERT INTO event_participants (id, eventFK, participantFK, del)
           SELECT 1000000 + id, (id + 1) DIV 2, id * 23, 'no' FROM participant WHERE id <= 40000;
         ANALYZE TABLE participant, event, event_participants"
    ));
}

fn abandon(daemon: &Daemon, number: i64) {
    let mut client = TcpStream::connect(daemon.admin_port.address()).unwrap();
    write!(client, "GET /api/matches?search=impatient{number} HTTP/1.1\r\nHost: localhost\r\n\r\n")
        .unwrap();
    thread::sleep(PATIENCE);
}

/// The median milliseconds of reads that are too far apart to be shared.
fn unshared(daemon: &Daemon, path: &str, reads: usize) -> f64 {
    let mut client = Client::connect(daemon);
    median(&Vec::from_iter((0..reads).map(|_| {
        thread::sleep(EXPIRY);
        let started = Instant::now();
        client.get(path);
        started.elapsed().as_secs_f64() * 1000.0
    })))
}
