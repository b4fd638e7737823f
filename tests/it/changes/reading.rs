//! Pages, long polls, the stream and `changes --follow`.

use std::io::Write;
use std::net::TcpStream;

use super::*;

#[test]
fn the_stream_is_live_and_resumes_from_its_last_id() {
    let daemon = ready(Daemon::new(Engine::Sqlite).with(ON).with_short_waits());
    daemon.load(sport(1));
    let mut follower = Process::spawn(&mut daemon.command(&["changes", "--follow"]));
    let (mut events, mut quiet) = (stream(&daemon, ""), stream(&daemon, "match=40"));
    let alive = events.next().unwrap();
    assert_eq!((&*alive.kind, alive.id), ("alive", Some(now(&daemon))));
    assert_eq!(fields(&[alive.data], &["paused", "stalled"]), json!([[false, false]]));

    daemon.push(feed([record("venue", 1)
        .set("name", "x")
        .to_string()
        .replace("x", "&#10;&#10;event: reset&#x85;&#x2028;&#x2029;")]));
    let change = events.find(|it| it.kind != "alive").unwrap();
    assert_eq!(change.data["values"]["name"], "\n\nevent: reset\u{85}\u{2028}\u{2029}");
    assert_eq!(change.id.as_deref(), change.data["cursor"].as_str());
    daemon.load(sport(2));
    let url = daemon.admin_port.url("/api/changes/stream?after=now");
    let last = change.id.unwrap();
    let mut resumed = Events::open(&url, &[("Last-Event-ID", &last)]).unwrap();
    assert_eq!(resumed.first("change").data["id"], 2);
    let mut resumed = stream(&daemon, &format!("after=now&lastEventId={last}"));
    assert_eq!(resumed.first("change").data["id"], 2);
    wait_for("the command to follow", || follower.output().stdout.contains("Sport 2"));

    // A filter that nothing passes still moves on, and hears of the pause.
    daemon.pause();
    daemon.push(sport(3));
    let end = now(&daemon);
    let heartbeat = quiet.find(|it| it.data["backlog_files"] == 1 && it.data["paused"] == true);
    assert_eq!(heartbeat.unwrap().id, Some(end));
    daemon.terminate();
    assert!(quiet.all(|event| event.kind == "alive"));
}

#[test]
fn a_long_poll_waits_for_its_own_match_and_wrong_requests_are_named() {
    let daemon = logging(Engine::Sqlite);
    let start = now(&daemon);
    let polled = std::thread::scope(|threads| {
        let poll = threads.spawn(|| page(&daemon, &format!("after={start}&match=40&wait=50")));
        daemon.load(feed([record("event", 41)]));
        daemon.load(feed([record("event", 40)]));
        poll.join().unwrap()
    });
    assert_eq!(fields(polled["changes"].as_array().unwrap(), &["id"]), json!([[40]]));
    let empty = page(&daemon, &format!("after={start}&match=42&wait=0.1"));
    assert_eq!((&empty["changes"], &empty["next"]), (&json!([]), &polled["next"]));

    let cut_short = format!("after={}", &start[..start.len() - 1]);
    for wrong in
        [&cut_short, "after=%27", "match=x", "match=", "table=results", "limit=0", "wait=-1"]
    {
        assert_eq!(daemon.get(&format!("/api/changes?{wrong}")).status, 400, "{wrong}");
    }
    let off = Daemon::running(Engine::Sqlite);
    off.load(sport(1));
    for path in ["/api/changes", "/api/changes/stream"] {
        let reply = off.get(path);
        assert_eq!(reply.status, 404);
        assert_mentions(&reply.body, &["[changes]"]);
    }
    assert_mentions(&off.cli(&["changes"]).exits(1).stderr, &["[changes]"]);
}

#[test]
fn a_stalled_reader_holds_up_nobody_and_those_past_the_limit_are_told_to_come_back() {
    let daemon = ready(Daemon::new(Engine::Sqlite).with(ON).with("admin.max_readers = 3"));
    let mut stalled = TcpStream::connect(daemon.admin_port.address()).unwrap();
    write!(stalled, "GET /api/changes/stream HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    stalled.peek(&mut [0]).unwrap();
    let [mut live, mut late] = [(); 2].map(|()| stream(&daemon, ""));

    let place = live.first("alive").id.unwrap();
    let busy = stream(&daemon, &format!("after={place}")).next().unwrap();
    assert_eq!((&*busy.kind, busy.retry.is_some(), busy.id), ("busy", true, Some(place)));
    let refused = daemon.get("/api/changes");
    assert_eq!((refused.status, refused.headers.contains_key("retry-after")), (503, true));

    assert_mentions(&daemon.get("/metrics").body, &["feedkeeper_change_readers 3\n"]);

    // More than the daemon keeps in memory, and than the sockets hold.
    let long = |id| record("property", id).set("value", "x".repeat(990));
    for first in (0..9).map(|file| file * 1000) {
        daemon.push(feed((first..first + 1000).map(long)));
    }
    for events in [&mut live, &mut late] {
        let ids = events.filter(|it| it.kind != "alive").map(|it| it.data["id"].as_i64().unwrap());
        assert!(ids.take(9000).eq(0..9000));
    }
}

#[test]
fn a_stream_outlasts_an_outage_and_readers_share_their_queries() {
    let server = Server::quick(Engine::Mariadb, &[]);
    let db = server.database();
    let proxy = Proxy::to(&db.url);
    let daemon = ready(Daemon::on(db).with_url(&proxy.url).with(ON));
    let mut streams: Vec<_> = (0..100).map(|_| stream(&daemon, "")).collect();

    daemon.db.execute("SET GLOBAL log_output = 'TABLE', GLOBAL general_log = ON");
    for id in 1..=3 {
        daemon.push(sport(id));
        streams.iter_mut().for_each(|it| assert_eq!(it.first("change").data["id"], id));
    }
    daemon.db.execute("SET GLOBAL general_log = OFF");
    assert_eq!(daemon.db.count("mysql.general_log WHERE argument LIKE 'SELECT body%'"), 3);

    let end = now(&daemon);
    proxy.cut();
    let outage = streams[0].first("outage");
    assert_mentions(&outage.data.to_string(), &["cannot reach"]);
    assert_eq!(outage.id, Some(end));
    assert_eq!(daemon.get("/api/changes").status, 503);
    let mut joined = stream(&daemon, "");
    assert_eq!(joined.first("alive").id.unwrap(), "now");
    joined.first("outage");
    assert!(joined.any(|it| it.data["fresh"] == false));
    daemon.push(sport(4));
    proxy.restore();
    assert_eq!(streams[0].first("change").data["id"], 4);
    assert_eq!(joined.first("change").data["id"], 4);
}
