//! What the console and the commands say about faulty files, and that their advice works.

use std::process::Command;

use serde_json::json;

use super::*;

/// Posts a form, and returns the page that it leads to.
fn submit(daemon: &Daemon, path: &str) -> String {
    let reply = request("POST", &daemon.admin_port.url(path), &[], &[]);
    assert_eq!(reply.status, 303, "{}", reply.body);
    format!("/{}", reply.headers["location"].to_str().unwrap())
}

/// The marked text of each fault of a file.
fn marks(daemon: &Daemon, name: &str) -> Vec<String> {
    let detail = get_json(daemon, &format!("/api/errors/{name}"));
    let lines = detail["faults"].as_array().unwrap().iter().flat_map(|it| it["context"].as_array());
    let marked = lines.flatten().filter_map(|line| {
        let (start, end) = (line["mark"]["start"].as_u64()?, line["mark"]["end"].as_u64()?);
        Some(line["text"].as_str()?[start as usize..end as usize].to_owned())
    });
    marked.collect()
}

#[test]
fn every_fault_of_a_file_is_listed_up_to_a_bound() {
    let daemon = Daemon::running(Engine::Sqlite);
    let offer = |id| record("bettingoffer", id).set("odds", format!("bad{id}"));
    // The last is in another piece of the file than the first.
    let filler = (0..6000).map(|id| record("sport", id).set("name", "x".repeat(900)));
    let first = [offer(1).set("volume", "many"), offer(2), offer(3)];
    daemon.reject(feed(first.into_iter().chain(filler).chain([offer(4)])));
    let name = error_names(&daemon).remove(0);
    let odds = |id| format!("odds=\"bad{id}\"");
    assert_eq!(
        marks(&daemon, &name),
        [odds(1), "volume=\"many\"".into(), odds(2), odds(3), odds(4)]
    );
    assert_mentions(&daemon.get(&format!("/error?name={name}")).body, &["5 faults", "bad4"]);
    assert_mentions(&daemon.cli(&["errors", "list"]).succeeds().stdout, &["\"bad1\", and 4 more"]);

    let reason = daemon.reject(feed((1..100).map(offer)));
    assert_eq!(reason.matches("Cause:").count(), 20);
    assert_mentions(&reason, &["No more than 20 faults are listed"]);
    let cut_short = daemon.reject(feed([offer(1)]).replace("</spocosy>", ""));
    assert_mentions(&cut_short, &["cut short", "Value: bad1"]);
    assert_eq!(daemon.db.count("sport"), 0);
}

#[test]
fn a_reason_of_the_first_release_is_marked_as_exactly() {
    let daemon = Daemon::running(Engine::Sqlite);
    let healthy = r#"<sport id="7" name="Golf"/>"#.repeat(4000);
    daemon.write("data/Error/a.xml", format!(r#"<spocosy>{healthy}<sport id="7" name="Go"#));
    daemon.write(
        "data/Error/a.xml.reason.txt",
        "Line: 1\nTable: sport\nId: 7\nColumn: name\nValue: Go\nCause: other words\nAdvice: Fix it.\n",
    );
    assert_eq!(marks(&daemon, "a.xml"), ["name=\"Go"]);
    let shown = daemon.cli(&["errors", "show", "a.xml"]).succeeds().stdout;
    assert_mentions(&shown, &["<sport id=\"7\" name=\"Go\n", " ^^^^^^^^\n"]);
}

#[test]
fn a_reason_of_the_first_release_is_shown_with_a_command_that_widens() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.write("data/Error/a.xml", sport(1));
    daemon.write(
        "data/Error/a.xml.reason.txt",
        "Line: 3\nTable: sport\nId: 1\nColumn: name\nValue: Soccer\n\
         Cause: the text is too long for the column's 5 characters\n\
         Advice: Run `feedkeeper schema widen` to make room for it.\n",
    );
    let pages = ["/errors", "/error?name=a.xml", "/api/errors"].map(|path| daemon.get(path).body);
    let printed = ["list", "show"].map(|it| daemon.cli(&["errors", it, "--all"]).succeeds().stdout);
    for shown in pages.iter().chain(&printed) {
        assert_mentions(shown, &["feedkeeper schema widen --apply"]);
    }
}

on_both_servers!(each_narrow_column_is_a_cause_whose_commands_work);
fn each_narrow_column_is_a_cause_whose_commands_work(engine: Engine) {
    let db = Database::new(engine);
    for table in ["sport", "country"] {
        db.execute(&format!(
            "CREATE TABLE {table} (id INT PRIMARY KEY, name VARCHAR(5), enetID INT, n INT, \
             ut DATETIME, del VARCHAR(3), KEY (name))"
        ));
    }
    let daemon = Daemon::on(db).started();
    let named = |table, id, length| feed([record(table, id).set("name", "x".repeat(length))]);
    for (table, id, length) in
        [("sport", 1, 9), ("sport", 2, 1200), ("sport", 3, 9), ("country", 1, 9)]
    {
        daemon.reject(named(table, id, length));
    }
    let too_large = |id| record("country", id).set("enetID", 5_000_000_000 + id);
    daemon.reject(feed([too_large(2), record("country", 3), too_large(4)]));
    let refused = error_names(&daemon).pop().unwrap();
    assert_eq!(marks(&daemon, &refused), ["enetID=\"5000000002\"", "enetID=\"5000000004\""]);

    let listed = daemon.cli(&["errors", "list"]).succeeds().stdout;
    let widen = "characters\n  Run `feedkeeper schema widen --apply`.";
    assert_mentions(
        &listed,
        &["4 causes", "2 files: sport.name: ", "1 file: country.name: ", widen],
    );
    daemon.cli(&["schema", "widen", "--apply"]).succeeds();
    daemon.drain();
    assert_eq!(error_names(&daemon).len(), 1);
    // Our own table, in which this column is part of an index.
    daemon.reject(feed([record("outcome", 1).set("object", "x".repeat(300))]));
    let listed = daemon.cli(&["errors", "list"]).succeeds().stdout;
    for command in listed.split('`').filter_map(|it| it.strip_prefix("feedkeeper schema ")) {
        daemon.cli(&Vec::from_iter(["schema"].into_iter().chain(command.split(' ')))).succeeds();
    }
    daemon.drain();
    assert_eq!(daemon.db.count("outcome"), 1);
    assert_mentions(&daemon.cli(&["schema", "widen", "sport.nmae"]).exits(1).stderr, &["nmae"]);
    assert_eq!([daemon.db.count("sport"), daemon.db.count("country")], [3, 4]);
}

#[test]
fn a_value_that_is_too_long_gets_advice_that_fits_sqlite() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.reject(feed([record("sport", 1).set("name", "x".repeat(1001))]));
    let listed = daemon.cli(&["errors", "list"]).succeeds().stdout;
    assert_mentions(&listed, &["SQLite cannot widen a column. Correct or shorten the value"]);
}

on_both_servers!(a_negative_number_in_an_unsigned_column_is_out_of_range);
fn a_negative_number_in_an_unsigned_column_is_out_of_range(engine: Engine) {
    let db = Database::new(engine);
    db.execute(
        "CREATE TABLE country (id INT PRIMARY KEY, enetID INT UNSIGNED, n INT, ut DATETIME, del VARCHAR(3))",
    );
    let daemon = Daemon::on(db).started();
    daemon.reject(feed([record("country", 1).set("enetID", -1)]));
    let listed = daemon.cli(&["errors", "list"]).succeeds().stdout;
    assert_mentions(&listed, &["country.enetID", "outside its column's range"]);
}

#[test]
fn a_gzipped_file_is_unpacked_as_advised_and_retried_by_its_old_name() {
    let daemon = Daemon::running(Engine::Sqlite);
    for (id, name) in [(1, "it's.xml.gz"), (2, "misnamed.xml")] {
        daemon.write("upload", gzip(bad_odds(id)));
        std::fs::rename(daemon.path("upload"), daemon.path("data/inbox").join(name)).unwrap();
        daemon.drain();
        let unpack = &get_json(&daemon, &format!("/api/errors/{name}"))["unpack"];
        let [command, path] = ["command", "path"].map(|key| unpack[key].as_str().unwrap());
        assert_mentions(
            &daemon.get(&format!("/error?name={name}")).body,
            &[&command.replace('&', "&amp;")],
        );
        assert_mentions(&daemon.cli(&["errors", "show", name]).succeeds().stdout, &[command]);
        Process::spawn(Command::new("sh").args(["-c", command])).finish().succeeds();
        assert_eq!(get_json(&daemon, "/api/errors")[0]["column"], "odds");

        std::fs::write(path, bad_odds(id).replace("two", "2")).unwrap();
        assert_eq!(marks(&daemon, name), [""; 0]);
        let page = submit(&daemon, &format!("/retry?name={name}"));
        wait_for_page(&daemon, &page, &["Retried 1 file: 1 loaded."]);
        assert!(daemon.db.row("bettingoffer", id).is_some());
        assert_eq!(std::fs::read_dir(daemon.path("data/Error")).unwrap().count(), 0);
    }
}

#[test]
fn the_page_says_what_became_of_a_retry() {
    let daemon = Daemon::running(Engine::Sqlite);
    (1..=3).for_each(|id| drop(daemon.reject(bad_odds(id))));
    fix_error_file(&daemon, "two", "2");
    daemon.pause();
    let page = submit(&daemon, "/retry?all=true");
    let waiting = "Retried 3 files: 3 still waiting in the inbox. The feed is paused";
    assert_mentions(&daemon.get(&page).body, &[waiting]);
    assert_mentions(&daemon.get("/errors").body, &["waiting in the inbox: 3 files", "paused"]);
    daemon.resume();
    wait_for_page(
        &daemon,
        &page,
        &["Retried 3 files: 1 loaded, 2 failed again.", "2 files in Error/"],
    );
    daemon.pause();
    assert_mentions(&daemon.cli(&["errors", "retry", "--all"]).succeeds().stderr, &["paused"]);
}

#[test]
fn retries_that_overlap_both_succeed() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.pause();
    (0..20).for_each(|number| write_error_file(&daemon, &format!("{number}.xml"), "it is damaged"));
    let cause = get_json(&daemon, "/api/errors/0.xml")["cause_id"].as_str().unwrap().to_owned();
    // The folder's lock holds both back until both have listed the files.
    let folder = std::fs::File::open(daemon.path("data/Error")).unwrap();
    folder.lock().unwrap();
    let inode = format!(":{} ", std::os::unix::fs::MetadataExt::ino(&folder.metadata().unwrap()));
    let retry = || request_json(&daemon, "POST", &format!("/api/errors/retry?cause={cause}"), &[]);
    let replies = std::thread::scope(|scope| {
        let threads = [scope.spawn(retry), scope.spawn(retry)];
        wait_for("both to wait for the lock", || {
            let locks = std::fs::read_to_string("/proc/locks").unwrap();
            locks.lines().filter(|it| it.contains("->") && it.contains(&inode)).count() == 2
        });
        folder.unlock().unwrap();
        threads.map(|thread| thread.join().unwrap())
    });
    let total =
        |key| -> usize { replies.iter().flat_map(|it| it.1[key].as_array()).map(Vec::len).sum() };
    assert_eq!(
        json!([replies[0].0, replies[1].0, total("done"), total("gone")]),
        json!([200, 200, 20, 20])
    );
    assert_eq!(retry(), (200, json!({ "done": [], "failed": [] })));
    let too_late = submit(&daemon, &format!("/retry?cause={cause}"));
    assert_mentions(&daemon.get(&too_late).body, &["had already been retried"]);
}
