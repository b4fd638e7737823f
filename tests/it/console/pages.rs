//! What the pages say when things go wrong or grow large.

use super::*;

#[test]
fn with_the_database_down_the_console_says_so_and_errors_can_still_be_handled() {
    let daemon = Daemon::new(Engine::Mariadb);
    let proxy = Proxy::to(&daemon.db.url);
    let daemon = daemon.with_url(&proxy.url).started();
    wait_for_page(&daemon, "/", &["Waiting for the first push", "No matches yet", "[backup]"]);
    wait_for_page(&daemon, "/errors", &["Error/ is empty"]);
    daemon.reject(bad_odds(1));

    proxy.cut();
    daemon.push(sport(2));
    let said =
        ["Database down", "kept safe, but not loaded", "The oldest arrived", "1 × ", "<rect"];
    wait_for_page(&daemon, "/", &said);
    assert_eq!(daemon.get("/readyz").status, 200);
    let pause = request("POST", &daemon.admin_port.url("/pause"), &[("Accept", "text/html")], &[]);
    assert_eq!(pause.status, 503);
    assert_mentions(&pause.body, &["<h1>That could not be done", "database"]);
    let page = daemon.get(&format!("/error?name={}", error_names(&daemon)[0])).body;
    assert_mentions(&page, &["<mark>odds=&quot;two&quot;</mark>"]);
    fix_error_file(&daemon, "two", "2");
    assert_eq!(request_json(&daemon, "POST", "/retry?all=true", &[]).0, 303);

    proxy.restore();
    daemon.drain();
    wait_for_page(&daemon, "/", &["Accepting and loading pushes", "No file needs attention"]);
    assert_eq!(daemon.db.count("bettingoffer"), 1);
}

#[test]
fn the_scoreboard_leaves_the_database_alone_under_a_backlog() {
    let daemon = Daemon::running(Engine::Mariadb);
    daemon.load(feed(match_records(1, 0, "inprogress", &[("Before", 0), ("Away", 0)])));
    wait_for_page(&daemon, "/", &["Before"]);

    let mut holder = daemon.db.session();
    holder.execute("START TRANSACTION; UPDATE feedkeeper_turn SET turns = turns + 1");
    (0..120).for_each(|id| daemon.push(sport(id)));
    wait_for_page(&daemon, "/", &["120 files", "the backlog goes first"]);
    daemon.db.execute("UPDATE participant SET name = 'After' WHERE name = 'Before'");
    assert_mentions(&daemon.get("/").body, &["Before"]);

    drop(holder);
    wait_for_page(&daemon, "/", &["After"]);
}

#[test]
fn files_stranded_on_a_dead_node_are_shown() {
    let first = Daemon::running(Engine::Mariadb);
    let second = Daemon::on(first.db.clone()).started();
    first.pause();
    second.push(sport(1));
    first.wait_for("the file to be listed", || first.db.count("saved_xml") == 1);
    second.kill();
    first.db.execute("UPDATE feedkeeper_nodes SET seen_at = seen_at - 3600000");
    let inbox = second.path("data/inbox").display().to_string();
    wait_for_page(&first, "/", &["1 file stranded", "(this one)", ">down<", &inbox]);
}

#[test]
fn many_errors_are_paged_and_a_discard_keeps_later_files() {
    let daemon = Daemon::running(Engine::Sqlite);
    (0..2000)
        .for_each(|number| write_error_file(&daemon, &format!("{number}.xml"), "it is damaged"));
    let page = wait_for_page(&daemon, "/errors", &["2,000 files in Error/, 1 cause", "Show all"]);
    assert_eq!(page.matches("error?name=").count(), 5);
    let cause = get_json(&daemon, "/api/errors/0.xml")["cause_id"].as_str().unwrap().to_owned();
    let last = daemon.get(&format!("/errors?cause={cause}&page=40")).body;
    assert_mentions(&last, &["Page 40 of 40", ">49.xml<", ">0.xml<"]);

    let question = daemon.get(&format!("/discard?cause={cause}")).body;
    assert_mentions(&question, &["Discard 2,000 files?", "It is damaged"]);
    let until =
        question.split("name=\"until\" value=\"").nth(1).unwrap().split('"').next().unwrap();
    write_error_file(&daemon, "later.xml", "it is damaged");
    let reason = std::fs::File::open(daemon.path("data/Error/later.xml.reason.txt")).unwrap();
    reason.set_modified(std::time::SystemTime::now()).unwrap();
    let form = format!("cause={cause}&until={until}");
    let done = request("POST", &daemon.admin_port.url("/discard"), &[], form.as_bytes());
    assert_eq!(done.headers["location"], "errors?discarded=2000");
    assert_eq!(error_names(&daemon), ["later.xml"]);
}

#[test]
fn a_rows_history_marks_what_changed() {
    let daemon = Daemon::new(Engine::Sqlite).with("backup.history = ['result']").started();
    let result = record("result", 7).set("result_code", "runningscore");
    daemon.load(feed([result.clone().set("value", 0)]));
    wait_for_page(&daemon, "/history?table=result&id=7", &["result 7: 1 version"]);
    wait_for_page(&daemon, "/", &["<div class=\"good\"><dt>Backup</dt><dd>On; history has"]);
    daemon.load(feed([result.n(1).ut("2026-03-20 17:30:00").set("value", 1)]));

    let page = daemon.get("/history?table=result&id=+7+&as_of=").body;
    assert_mentions(&page, &["2 versions", "0 → </span><mark>1</mark>", "times are in UTC"]);
    assert_eq!(page.matches("<mark>").count(), 1);
    let by_command = daemon.cli(&["history", "result", "7", "--json"]).succeeds().json();
    assert_eq!(get_json(&daemon, "/api/history/result/7"), by_command);
    assert_eq!(
        get_json(&daemon, "/api/history/result/7?as_of=2026-03-20T17:10:00Z")[0],
        by_command[0]
    );
    for (query, status, advice) in [
        ("table=result&id=8", 200, "no such version"),
        ("table=result&id=seven", 400, "not a whole number"),
        ("table=result&id=7&as_of=soon", 400, "Cannot read the time"),
        ("table=sport&id=7", 404, "backup.history"),
    ] {
        let reply = daemon.get(&format!("/history?{query}"));
        assert_eq!(reply.status, status, "{query}");
        assert_mentions(&reply.body, &[advice, "<form"]);
    }

    assert!(!page.contains("no longer kept"));
    daemon.configure("backup.history = []");
    daemon.restart();
    let page = wait_for_page(&daemon, "/history?table=result&id=7", &["no longer kept"]);
    let warning = daemon.cli(&["history", "result", "7"]).succeeds().stderr;
    assert_mentions(&page, &[warning.trim_end(), "<option selected>result<"]);
    assert_eq!(
        daemon.get("/api/history/result/7").headers["feedkeeper-warning"],
        warning.trim_end()
    );
}
