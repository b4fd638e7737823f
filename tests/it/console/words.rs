//! The console says each thing once, plainly, and only if it is known.

use super::*;

fn with_reports(daemon: Daemon, query: &str) -> Daemon {
    daemon.write("query.sql", query);
    let report = |name| format!("[[reports]]\nname = '{name}'\nquery = 'query.sql'\n");
    daemon.with(&(report("hot") + &report("cold")))
}

#[test]
fn a_failure_is_told_once_and_names_keep_their_case() {
    let daemon = with_reports(Daemon::new(Engine::Sqlite), "SELECT * FROM nowhere");
    daemon.write("script.sql", "DELETE FROM no_table");
    let daemon = daemon.with("statistics.script = 'script.sql'").started();
    daemon.load(sport(1));
    let page = wait_for_page(&daemon, "/", &["The report hot: ", "The report cold: ", "no_table"]);
    let said = ["nowhere", "no_table", "Correct the query", "stay published"];
    assert_eq!(said.map(|it| page.matches(it).count()), [2, 1, 1, 1], "{page}");
}

#[test]
fn an_outage_is_told_once_and_leaves_nothing_green_that_needs_the_database() {
    let daemon = with_reports(Daemon::new(Engine::Mariadb), "SELECT 1 AS id, 'A' AS title");
    let proxy = Proxy::to(&daemon.db.url);
    let daemon = daemon.with_url(&proxy.url).started();
    wait_for_page(&daemon, "/", &["\"good\"><dt>Reports"]);
    proxy.cut();
    let page = wait_for_page(&daemon, "/", &["Database down", "\"quiet\"><dt>Reports"]);
    assert_eq!(page.matches("Check that it runs").count(), 1);
    assert_eq!(page.matches("\"good\"><dt>").count(), 1, "only the disk");
}

#[test]
fn a_backlog_is_behind_only_if_it_does_not_drain_after_a_resume() {
    let daemon = Daemon::new(Engine::Mariadb).with("alerts.behind_after = '3s'").started();
    daemon.load(feed([record("sport", 1)]));
    daemon.pause();
    let mut holder = daemon.db.session();
    holder.execute("START TRANSACTION; UPDATE sport SET name = 'Held'");
    daemon.push(feed([record("sport", 1).n(1)]));
    let status = || get_json(&daemon, "/api/status");
    daemon.wait_for("an old backlog", || status()["backlog"]["age_seconds"].as_u64() > Some(3));
    let resumed = jiff::Timestamp::now();
    daemon.resume();
    wait_for_page(&daemon, "/", &["Falling behind"]);
    let since: jiff::Timestamp = status()["alerts"][0]["since"].as_str().unwrap().parse().unwrap();
    assert!(since.duration_since(resumed).as_secs() >= 3, "{resumed} {since}");
}

#[test]
fn a_wrong_address_or_form_is_refused_in_plain_words() {
    let daemon = Daemon::running(Engine::Sqlite);
    assert_mentions(&daemon.get("/history?version=x").body, &["it is not a whole number"]);
    assert_mentions(&daemon.get("/?span=x").body, &["unknown value"]);
    let long = format!("name={}", "a".repeat(300_000));
    let reply = request("POST", &daemon.admin_port.url("/retry"), &[], long.as_bytes());
    assert_mentions(&reply.body, &["Select fewer files"]);
}
