//! The routes that programs use.

use serde_json::json;

use super::*;

#[test]
fn a_script_can_watch_pause_and_resume() {
    let daemon = Daemon::running(Engine::Sqlite);
    for path in ["/healthz", "/readyz", "/", "/metrics"] {
        assert_eq!(
            [daemon.get(path).status, request_json(&daemon, "HEAD", path, &[]).0],
            [200; 2],
            "{path}"
        );
    }
    assert_mentions(&daemon.get("/metrics").body, &["# TYPE feedkeeper_"]);

    let paused = request_json(&daemon, "POST", "/api/pause", &[]);
    assert_eq!(paused, (200, json!({ "paused": true, "was_paused": false })));
    daemon.push(sport(1));
    daemon.wait_for("the backlog", || {
        let status = get_json(&daemon, "/api/status");
        status["state"] == "paused" && status["backlog"]["files"] == 1
    });
    assert_eq!(daemon.db.count("sport"), 0);
    assert_eq!(request_json(&daemon, "POST", "/api/resume", &[]).1["was_paused"], true);
    daemon.drain();

    for (span, length) in [("hour", 60), ("day", 96)] {
        let series = get_json(&daemon, &format!("/api/series?span={span}"));
        let pushes: Vec<_> =
            series.as_array().unwrap().iter().flat_map(|it| it["pushes"].as_u64()).collect();
        assert_eq!((pushes.len(), pushes.iter().sum::<u64>()), (length, 1));
    }
    let (status, body) = request_json(&daemon, "GET", "/api/series?span=week", &[]);
    assert_eq!(status, 400);
    assert_mentions(body["error"].as_str().unwrap(), &["hour", "day"]);
}

#[test]
fn errors_are_chosen_exactly_and_downloaded_as_they_are() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.reject(bad_odds(7));
    let odd_name = "Malmö \"x\"; a=%41\r\nSet-Cookie: b.xml";
    write_error_file(&daemon, odd_name, "it is odd");
    write_error_file(&daemon, "other.xml", "it is odd");
    let listed = get_json(&daemon, "/api/errors");
    let of = |column: Value| {
        listed.as_array().unwrap().iter().find(|it| it["column"] == column).unwrap()
    };
    let (odds, odd) = (of(json!("odds")), of(Value::Null));

    let name = odds["name"].as_str().unwrap();
    let (text, mark) = ("<bettingoffer id=\"7\" odds=\"two\"/>", json!({ "start": 21, "end": 31 }));
    let faulty = json!({ "number": 3, "text": text, "faulty": true, "mark": mark });
    assert_eq!(get_json(&daemon, &format!("/api/errors/{name}"))["context"][2], faulty);
    let encoded =
        percent_encoding::utf8_percent_encode(odd_name, percent_encoding::NON_ALPHANUMERIC);
    let download = daemon.get(&format!("/api/errors/{encoded}/download"));
    assert_eq!(download.body, sport(1));
    assert_eq!(download.headers["content-type"], "application/octet-stream");
    assert_eq!(
        download.headers["content-disposition"],
        format!(
            "attachment; filename=\"Malm___x___a__41__Set-Cookie__b.xml\"; filename*=UTF-8''{encoded}"
        )
    );
    daemon.write("data/outside.xml", "private");
    assert_eq!(daemon.get("/api/errors/..%2Foutside.xml/download").status, 404);

    let discard =
        |query: &str| request_json(&daemon, "POST", &format!("/api/errors/discard?{query}"), &[]);
    for unclear in
        ["", "all=false", "all=true&name=other.xml", "all=true&untill=2020-01-01T00:00:00Z"]
    {
        assert_eq!(discard(unclear).0, 400, "{unclear}");
    }
    for absent in ["name=other.xml&name=gone.xml", "name=../outside.xml", "cause=00000000"] {
        assert_eq!(discard(absent).0, 404, "{absent}");
    }
    assert_eq!(discard("all=true&until=2020-01-01T00:00:00Z").1["done"], json!([]));
    assert_eq!(error_names(&daemon).len(), 3);
    assert_eq!(discard(&format!("cause={}", odd["cause_id"].as_str().unwrap())).0, 200);
    assert_eq!(error_names(&daemon), [name]);

    fix_error_file(&daemon, "two", "2.5");
    let retried = request_json(&daemon, "POST", &format!("/api/errors/retry?name={name}"), &[]);
    assert_eq!(retried, (200, json!({ "done": [name], "failed": [] })));
    daemon.drain();
    assert_eq!(daemon.db.row("bettingoffer", 7).unwrap()["odds"], "2.5");
}

#[test]
fn only_configured_reports_are_served_and_readers_can_cache_them() {
    let daemon = Daemon::new(Engine::Sqlite).with(
        "reports = [{ name = 'hot', query = 'hot.sql', every = '10m' }, \
                    { name = 'broken', query = 'broken.sql' }]",
    );
    daemon.write("hot.sql", "SELECT 'A goal' AS title");
    daemon.write("broken.sql", "SELECT title FROM nowhere");
    daemon.write("data/reports/stray.xml", "<rss/>");
    let daemon = daemon.started();
    wait_for_page(&daemon, "/reports/hot.xml", &["<rss", "A goal"]);

    for (path, content_type) in
        [("/reports/hot.xml", "application/rss+xml"), ("/reports/hot.json", "application/json")]
    {
        let reply = daemon.get(path);
        let header = |name: &str| reply.headers[name].to_str().unwrap();
        assert!(header("content-type").starts_with(content_type));
        let lifetime: u64 =
            header("cache-control").strip_prefix("public, max-age=").unwrap().parse().unwrap();
        assert!((300..=600).contains(&lifetime), "{lifetime}");
        let again = |tag| request_json(&daemon, "GET", path, &[("If-None-Match", tag)]).0;
        assert_eq!([again(header("etag")), again("\"older\"")], [304, 200]);
    }
    for (file, why) in [
        ("broken.xml", "has not finished a run"),
        ("stray.xml", "no such report"),
        ("hot", "no such report"),
        ("..%2Fmonitoring.json", "no such report"),
    ] {
        let reply = daemon.get(&format!("/reports/{file}"));
        assert_eq!(reply.status, 404, "{file}");
        assert_mentions(&reply.body, &[why]);
    }
    wait_for_page(&daemon, "/", &["reports/hot.xml", "broken: not published yet", "nowhere"]);
}
