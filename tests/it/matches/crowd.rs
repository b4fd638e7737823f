//! Many clients on one match: shared reads, ETags and cursors.

use std::thread;
use std::time::Instant;

use super::*;

const CLIENTS: usize = 8;
const GOALS: i64 = 5;

/// The status, the ETag and the cursor.
fn ask(daemon: &Daemon, path: &str, etag: &str) -> (u16, String, String) {
    let reply = request("GET", &daemon.admin_port.url(path), &[("If-None-Match", etag)], &[]);
    let header = |name: &str| reply.headers.get(name).map_or("", |it| it.to_str().unwrap()).into();
    (reply.status, header("etag"), header("feedkeeper-cursor"))
}

/// Follows match 1 until the last goal, and asks for its document at each one.
fn follow(daemon: &Daemon, mut cursor: String) {
    let mut heard = 0;
    while heard < GOALS {
        let page =
            get(daemon, &format!("/api/changes?after={cursor}&match=1&table=result&wait=50"));
        let last = page["changes"].as_array().unwrap().last().expect("a goal");
        (cursor, heard) = (last["cursor"].as_str().unwrap().into(), last["n"].as_i64().unwrap());
        let game = get(daemon, &format!("/api/matches/1?min={cursor}"));
        let score = game["sides"][0]["score"].as_i64().unwrap();
        assert!(score >= heard, "heard of {heard} goals, and got {score}");
        assert_eq!(game["incidents"].as_array().unwrap().len() as i64, score, "half a push");
    }
}

on_every_engine!(a_crowd_shares_reads_and_never_gets_a_score_older_than_its_cursor);
fn a_crowd_shares_reads_and_never_gets_a_score_older_than_its_cursor(engine: Engine) {
    let daemon = Daemon::new(engine).with("[changes]").started();
    daemon.load(feed(duel(1, "inprogress", &[("runningscore", [0, 0])])));
    let started = Instant::now();
    let (_, first_tag, first_cursor) = ask(&daemon, "/api/matches/1", "\"\"");
    thread::scope(|scope| {
        for _ in 0..CLIENTS {
            scope.spawn(|| follow(&daemon, first_cursor.clone()));
        }
        for goals in 1..=GOALS {
            let goal = record("incident", goals).set("event_participantsFK", 11);
            daemon.load(feed([goal, record("result", 110).n(goals).set("value", goals)]));
            (0..10).for_each(|_| drop(get(&daemon, "/api/matches/1")));
        }
    });
    let metrics = daemon.get("/metrics").body;
    let reads = metrics.lines().find_map(|line| line.strip_prefix("feedkeeper_match_reads_total "));
    let reads: f64 = reads.unwrap().parse().unwrap();
    assert!(reads <= 1.0 + 10.0 * started.elapsed().as_secs_f64(), "{reads} reads");

    let (status, tag, cursor) = ask(&daemon, "/api/matches/1", &first_tag);
    assert_eq!(status, 200);
    // Another row moves the cursor, but not the tag. A proxy may have weakened that.
    daemon.load(sport(1));
    let newer = get(&daemon, "/api/changes?after=now")["next"].as_str().unwrap().to_owned();
    assert_ne!(newer, cursor);
    let unchanged = ask(&daemon, &format!("/api/matches/1?min={newer}"), &format!("W/{tag}"));
    assert_eq!(unchanged, (304, tag, newer.clone()));
    let (_, tag, _) = ask(&daemon, "/api/matches?status=inprogress", "\"\"");
    assert_eq!(ask(&daemon, "/api/matches?status=inprogress", &tag), (304, tag, newer.clone()));
    assert_eq!(ask(&daemon, "/api/matches/2", "\"\""), (404, String::new(), newer));
}

#[test]
fn a_cursor_that_the_log_never_reaches_is_refused() {
    let daemon = Daemon::new(Engine::Sqlite).with("[changes]").started();
    daemon.load(feed(duel(1, "inprogress", &[])));
    assert_eq!(daemon.get("/api/matches/1?min=soon").status, 400);
    let reply = daemon.get("/api/matches/1?min=ffff-000000000001");
    assert_eq!(reply.status, 410);
    assert_mentions(&reply.body, &["restored", "next"]);
}

#[test]
fn an_outage_is_a_503_and_reading_resumes_after_it() {
    let daemon = Daemon::new(Engine::Mariadb);
    let proxy = Proxy::to(&daemon.db.url);
    let daemon = daemon.with_url(&proxy.url).started();
    daemon.load(feed(duel(1, "inprogress", &[])));
    let (status, _, cursor) = ask(&daemon, "/api/matches/1", "\"\"");
    assert_eq!((status, &*cursor), (200, ""), "the change log is off");
    proxy.cut();
    daemon.wait_for("a 503", || daemon.get("/api/matches/1").status == 503);
    proxy.restore();
    daemon.wait_for("a document", || daemon.get("/api/matches/1").status == 200);
}
