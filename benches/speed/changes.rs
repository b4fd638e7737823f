//! What the change log costs, and how soon its readers hear of a push.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::intake::{BEATS, goal, ready, timed_beats, until_visible};
use crate::running::{Client, drain};
use crate::support::{Daemon, Events, Process, Server};
use crate::workload::{self, Workload};
use crate::{median, show};

const ON: &str = "[changes]";
const ROUNDS: usize = 3;
const SUBSCRIBERS: usize = 1000;
/// The ids of the goals that show that a reader is connected, and that end it.
const WARM_UP: u32 = 1_000_000;

pub fn cost(server: &Server) {
    compare(server, "offers in random order", &workload::distinct_offers());
    compare(server, "a match day", &workload::match_day());
}

fn compare(server: &Server, what: &str, workload: &Workload) {
    let mut seconds = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for (settings, seconds) in ["", ON].into_iter().zip(&mut seconds) {
            let daemon = Daemon::on(server.database()).with(settings);
            daemon.write("stored.xml", &workload.stored);
            daemon.cli(&["import", "stored.xml"]).succeeds();
            seconds.push(drain(&daemon, workload.files.iter()).0);
            assert_eq!(daemon.db.count("feedkeeper_change_matches") > 0, settings == ON);
        }
    }
    let ratio = median(&seconds[0]) / median(&seconds[1]);
    show(&format!("{what}: the rate with the log, to without"), ratio, "x");
}

pub fn readers(server: &Server) {
    // MariaDB has no binary log by default.
    let options = ["--log-bin=binlog", "--binlog-format=ROW", "--server-id=1", "--sync-binlog=1"];
    let server = Server::running(server.engine(), &options);
    let daemon = Daemon::on(server.database()).with(ON);
    let running = ready(&daemon);

    let visible = median(&until_visible(&daemon, 0));
    let events = Events::open(&daemon.admin_port.url("/api/changes/stream"), &[]).unwrap();
    let ids = events.filter_map(|event| event.data["id"].as_u64()?.try_into().ok());
    let subscriber = median(&until_heard(&daemon, BEATS, ids));
    let binlog = median(&from_binlog(&daemon, 2 * BEATS));
    show("push to visible row, median", visible, "ms");
    show("push to subscriber, median", subscriber, "ms");
    show("  more than to the visible row", subscriber - visible, "ms");
    show("push to mysql-replication, median", binlog, "ms");
    show("  the subscriber to that", subscriber / binlog, "x");

    let mut streams = vec![subscribe(&daemon)];
    let alone = queries_for_goals(&daemon, 3 * BEATS, &mut streams);
    let before = running.peak_mib();
    streams.extend((1..SUBSCRIBERS).map(|_| subscribe(&daemon)));
    let crowded = queries_for_goals(&daemon, 4 * BEATS, &mut streams);
    show("peak memory that 1,000 subscribers add", running.peak_mib() - before, "MiB");
    show("statements with 1,000 subscribers, to those with one", crowded / alone, "x");
}

/// Milliseconds from sending each goal until its id comes out of `ids`.
fn until_heard(daemon: &Daemon, first_id: u32, ids: impl Iterator<Item = u32> + Send) -> Vec<f64> {
    let (mut client, (sender, heard)) = (Client::connect(daemon), mpsc::channel());
    thread::scope(|scope| {
        scope.spawn(move || {
            for id in ids.take_while(|id| *id != WARM_UP + first_id) {
                sender.send((id, Instant::now())).unwrap();
            }
        });
        for id in WARM_UP + first_id + 1.. {
            client.push(goal(id).as_bytes());
            if heard.recv_timeout(Duration::from_millis(500)).is_ok() {
                break;
            }
        }
        let mut sent = Vec::new();
        timed_beats(|beat| {
            let document = goal(first_id + beat);
            sent.push(Instant::now());
            client.push(document.as_bytes());
        });
        client.push(goal(WARM_UP + first_id).as_bytes());
        let heard = heard.iter().filter(|(id, _)| *id < WARM_UP);
        let delays = heard.zip(sent).map(|((_, at), sent)| (at - sent).as_secs_f64() * 1000.0);
        delays.collect()
    })
}

fn from_binlog(daemon: &Daemon, first_id: u32) -> Vec<f64> {
    let project = env!("CARGO_MANIFEST_DIR");
    let tools =
        Process::spawn(&mut Command::new(format!("{project}/scripts/python-tools"))).finish();
    let port = url::Url::parse(&daemon.db.url).unwrap().port().unwrap();
    let mut reader = Command::new(format!("{}/python", tools.succeeds().stdout.trim()))
        .arg(format!("{project}/benches/speed/binlog_reader.py"))
        .args([&port.to_string(), &daemon.db.name])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(reader.stdout.take().unwrap()).lines();
    let delays = until_heard(daemon, first_id, lines.map(|id| id.unwrap().parse().unwrap()));
    reader.kill().and_then(|()| reader.wait()).unwrap();
    delays
}

fn subscribe(daemon: &Daemon) -> BufReader<TcpStream> {
    let mut stream = TcpStream::connect(daemon.admin_port.address()).unwrap();
    write!(stream, "GET /api/changes/stream HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    let mut stream = BufReader::new(stream);
    skip_past(&mut stream, "event: alive");
    stream
}

fn skip_past(stream: &mut impl BufRead, text: &str) {
    stream.lines().map(Result::unwrap).find(|line| line.contains(text)).expect(text);
}

/// How many statements the server runs while every stream receives the goals.
fn queries_for_goals(daemon: &Daemon, first_id: u32, streams: &mut [BufReader<TcpStream>]) -> f64 {
    let questions = || -> f64 {
        daemon.db.rows("SHOW GLOBAL STATUS LIKE 'Questions'")[0]["Value"].parse().unwrap()
    };
    let (before, mut client) = (questions(), Client::connect(daemon));
    timed_beats(|beat| {
        client.push(goal(first_id + beat).as_bytes());
        let entry = format!("\"id\":{},", first_id + beat);
        streams.iter_mut().for_each(|stream| skip_past(stream, &entry));
    });
    questions() - before
}
