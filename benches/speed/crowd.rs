//! A cup final's crowd: many clients on one match, and a read among many stored matches.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crate::intake::{BEATS, ready, until_visible};
use crate::support::{Daemon, Server, feed, record, simulated};
use crate::{median, quantile, show};

const CLIENTS: u32 = 200;
/// Each client asks this often.
const POLL: Duration = Duration::from_secs(1);
/// One a second, for as long as the timed pushes last.
const GOALS: u32 = 15;
/// Above any score and any `n` in the simulator's match.
const GOALS_BEFORE: u32 = 1000;
const MATCH: &str = "/api/matches/1?include=odds";
/// The first match is then in its second half, with line-ups, incidents and open offers.
const PUSHES: &str = "420";
const FEW_MATCHES: i64 = 5_000;
/// Above the simulator's ids, and those of the latency pushes.
const FIRST_ID: i64 = 1_000_000;
const READS: usize = 15;
/// Longer than a read is shared.
pub const EXPIRY: Duration = Duration::from_millis(550);

/// One kept-alive connection to the admin listener.
pub struct Client(BufReader<TcpStream>);

impl Client {
    pub fn connect(daemon: &Daemon) -> Self {
        let stream = TcpStream::connect(daemon.admin_port.address()).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn get(&mut self, path: &str) -> String {
        let request = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n");
        self.0.get_ref().write_all(request.as_bytes()).unwrap();
        let lines = self.0.by_ref().lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        assert!(head[0].contains(" 200 "), "{path}: {head:?}");
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.unwrap().parse().unwrap()];
        self.0.read_exact(&mut body).unwrap();
        String::from_utf8(body).unwrap()
    }

    fn reads(&mut self) -> f64 {
        let metrics = self.get("/metrics");
        let line = metrics.lines().find_map(|it| it.strip_prefix("feedkeeper_match_reads_total "));
        line.unwrap().parse().unwrap()
    }
}

pub fn cup_final(server: &Server) {
    let daemon = Daemon::on(server.database()).with("[changes]");
    for (at, push) in simulated(&["--matches", "1", "--pushes", PUSHES]).iter().enumerate() {
        daemon.write(&format!("final/{at:03}.xml"), push);
    }
    daemon.cli(&["import", "final"]).succeeds();
    let _running = ready(&daemon);

    // The pushes' ids must not be those of the match's results.
    let alone = median(&until_visible(&daemon, BEATS));
    let (is_over, replies) = (AtomicBool::new(false), AtomicU64::new(0));
    let cursor = parking_lot::Mutex::new(newest_cursor(&mut Client::connect(&daemon)));
    let (reads_before, started) = (Client::connect(&daemon).reads(), Instant::now());
    let crowded = thread::scope(|scope| {
        // All clients name the newest cursor, as if every push had changed the match.
        scope.spawn(|| {
            let mut client = Client::connect(&daemon);
            while !is_over.load(Relaxed) {
                let newest = newest_cursor(&mut client);
                *cursor.lock() = newest;
                thread::sleep(POLL / 20);
            }
        });
        for number in 0..CLIENTS {
            let (daemon, is_over, replies, cursor) = (&daemon, &is_over, &replies, &cursor);
            scope.spawn(move || {
                let (mut client, mut due) =
                    (Client::connect(daemon), started + POLL * number / CLIENTS);
                while !is_over.load(Relaxed) {
                    thread::sleep(due.saturating_duration_since(Instant::now()));
                    let path = format!("{MATCH}&min={}", cursor.lock());
                    client.get(&path);
                    replies.fetch_add(1, Relaxed);
                    due += POLL;
                }
            });
        }
        let delays = until_visible(&daemon, 2 * BEATS);
        is_over.store(true, Relaxed);
        median(&delays)
    });
    let seconds = started.elapsed().as_secs_f64();
    let reads = Client::connect(&daemon).reads() - reads_before;
    show(
        &format!("{CLIENTS} clients on one match"),
        replies.into_inner() as f64 / seconds,
        "replies/s",
    );
    show("  reads of the match", reads / seconds, "reads/s");
    show("push to visible row without them, median", alone, "ms");
    show("  with them", crowded / alone, "x");

    all_at_once(&daemon, alone);

    let few = read_times(&daemon, 0..FEW_MATCHES);
    let many = read_times(&daemon, FEW_MATCHES..10 * FEW_MATCHES);
    for (what, (few, many)) in ["a match", "the live list"].iter().zip(few.iter().zip(many)) {
        show(&format!("reading {what}, {FEW_MATCHES} stored, median"), *few, "ms");
        show("  with ten times as many", many / few, "x");
    }
}

/// Every client waits on the change log, and asks for the match the moment that it hears of a goal.
fn all_at_once(daemon: &Daemon, alone: f64) {
    let score = daemon.db.column(
        "SELECT r.id FROM result r JOIN event_participants s ON s.id = r.event_participantsFK \
         WHERE s.eventFK = 1 AND s.number = 1 AND r.result_code = 'runningscore'",
    );
    let mut admin = Client::connect(daemon);
    let (cursor, reads_before) = (newest_cursor(&mut admin), admin.reads());
    let (visible, pushed, known) = thread::scope(|scope| {
        let clients =
            Vec::from_iter((0..CLIENTS).map(|_| scope.spawn(|| follow(daemon, cursor.clone()))));
        let goals = scope.spawn(|| {
            let mut provider = crate::running::Client::connect(daemon);
            Vec::from_iter((1..=GOALS).map(|goal| {
                thread::sleep(POLL);
                let (goals, pushed) = (GOALS_BEFORE + goal, Instant::now());
                let result = record("result", score[0].parse().unwrap()).n(goals.into());
                provider.push(feed([result.set("value", goals)]).as_bytes());
                pushed
            }))
        });
        let visible = until_visible(daemon, 3 * BEATS);
        let known = Vec::from_iter(clients.into_iter().map(|it| it.join().unwrap()));
        (visible, goals.join().unwrap(), known)
    });
    let until_all_know = Vec::from_iter(pushed.iter().enumerate().map(|(goal, pushed)| {
        let last = known.iter().map(|times| times[goal]).max().unwrap();
        (last - *pushed).as_secs_f64() * 1000.0
    }));
    show("all at once: goal to the last client's document, median", median(&until_all_know), "ms");
    let reads = Client::connect(daemon).reads() - reads_before;
    show("  reads of the match", reads / f64::from(GOALS), "reads/goal");
    show("  push to visible row, to that without them", median(&visible) / alone, "x");
    show("  push to visible row, p99", quantile(&visible, 0.99), "ms");
}

/// When this client first held a document with each goal.
fn follow(daemon: &Daemon, mut cursor: String) -> Vec<Instant> {
    let (mut client, mut known) = (Client::connect(daemon), Vec::new());
    while known.len() < GOALS as usize {
        let page = client.get(&format!("/api/changes?match=1&after={cursor}&wait=30"));
        let page: serde_json::Value = serde_json::from_str(&page).unwrap();
        let goal = page["changes"].as_array().unwrap().last().expect("a goal");
        cursor = goal["cursor"].as_str().unwrap().into();
        // Not parsed in full, because the clients share the daemon's cores.
        let document = client.get(&format!("{MATCH}&min={cursor}"));
        let score = document.split_once("\"score\":").and_then(|(_, rest)| rest.split(',').next());
        let score: u32 = score.unwrap().parse().unwrap();
        assert!(goal["n"].as_u64().unwrap() <= score.into(), "a document older than its cursor");
        known.resize((score - GOALS_BEFORE) as usize, Instant::now());
    }
    known
}

fn newest_cursor(client: &mut Client) -> String {
    let page: serde_json::Value =
        serde_json::from_str(&client.get("/api/changes?after=now")).unwrap();
    page["next"].as_str().unwrap().into()
}

/// Stores these finished matches, then times unshared reads of the match and of the live list.
fn read_times(daemon: &Daemon, numbers: std::ops::Range<i64>) -> [f64; 2] {
    daemon.write("stored.xml", feed(numbers.flat_map(finished_match)));
    daemon.cli(&["import", "stored.xml"]).succeeds();
    let (mut client, mut times) = (Client::connect(daemon), [Vec::new(), Vec::new()]);
    for _ in 0..READS {
        thread::sleep(EXPIRY);
        for (path, times) in [MATCH, "/api/matches?status=inprogress"].iter().zip(&mut times) {
            let started = Instant::now();
            client.get(path);
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
    }
    times.map(|times| median(&times))
}

/// One row in each table that grows with the matches.
fn finished_match(number: i64) -> [String; 8] {
    let id = FIRST_ID + number;
    let start =
        jiff::civil::date(2015, 1, 1).at(0, 0, 0, 0) + jiff::SignedDuration::from_hours(number);
    let of_side = |table| record(table, id).set("event_participantsFK", id);
    let of_event = |table| record(table, id).set("object", "event").set("objectFK", id);
    [
        record("event", id).set("status_type", "finished").set("startdate", start),
        record("event_participant", id).set("eventFK", id).set("participantFK", 1),
        of_side("result"),
        of_side("incident"),
        of_side("lineup"),
        of_event("property"),
        of_event("outcome"),
        record("bettingoffer", id).set("outcomeFK", id).set("active", "yes"),
    ]
    .map(|record| record.to_string())
}
