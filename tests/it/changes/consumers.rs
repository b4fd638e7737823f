//! The consumers that `docs/changes.md` shows, run as they stand there.

use std::process::Command;

use super::*;
use crate::console::browser::Browser;

fn example(language: &str, first_line: &str) -> String {
    let page = include_str!("../../../docs/changes.md");
    let start = page.find(&format!("```{language}\n{first_line}")).expect("the example");
    let (_, code) = page[start..].split_once('\n').unwrap();
    code.split("```").next().unwrap().to_owned()
}

#[test]
fn the_page_shows_a_goal_from_another_host_and_suspends_its_odds() {
    let (daemon, port) = (Daemon::new(Engine::Sqlite).with(ON).with(TOKENS), Port::claim());
    let daemon = ready(daemon.with(&format!("admin.allow_origins = '{}'", port.url(""))));
    let data_port = Port::claim();
    let _data = proxies::nginx(&daemon, &data_port);
    let page = example("html", "<p")
        .replace("https://scores.example.com", &data_port.url(""))
        .replace("READ_TOKEN", "for-sites");
    daemon.write("index.html", page);
    let _site = proxies::nginx(&daemon, &port);
    let team = |id, name| {
        let side = side(id, 4711).set("number", id).set("participantFK", id);
        let score = score(id, id, 0).set("result_code", "runningscore").set("result_typeFK", 6);
        [record("participant", id).set("name", name), side, score]
    };
    let event = record("event", 4711).set("status_type", "inprogress");
    daemon.load(feed([event].into_iter().chain(team(1, "Nord")).chain(team(2, "Syd"))));

    let browser = Browser::start();
    // The proxy's 502 makes the browser give up on its first stream.
    daemon.terminate();
    browser.open(&port.url("/index.html"));
    daemon.start();
    browser.wait_for_text("Nord 0, Syd 0");
    daemon.push(feed([score(1, 1, 1)]));
    browser.wait_for_text("Nord 1, Syd 0");
    browser.wait_for_text("Live");
    daemon.kill();
    browser.wait_for_text("Suspended");
    daemon.write("data/inbox/meanwhile.xml", feed([score(2, 2, 1)]));
    daemon.start();
    browser.wait_for_text("Nord 1, Syd 1");
}

#[test]
fn the_script_resumes_where_it_stopped_and_notices_a_reset() {
    let daemon = ready(Daemon::new(Engine::Sqlite).with(ON).with(TOKENS));
    let script = example("sh", "#!/bin/sh").replace("127.0.0.1:8081", &daemon.admin_port.address());
    let script = daemon.write("follow.sh", script.replace("wait=30", "wait=1"));
    let start = || {
        let mut command = Command::new("sh");
        command.arg(&script).current_dir(daemon.path("")).env("READ_TOKEN", "for-sites");
        Process::spawn(command.env("no_proxy", "*"))
    };
    let saved = || std::fs::read_to_string(daemon.path("cursor")).unwrap_or_default();
    daemon.write("cursor", "1-000000000001");
    let mut first = start();
    wait_for("the reset", || first.output().stdout.contains("reload: restored"));
    daemon.load(feed([score(1, 7, 1)]));
    let end = page(&daemon, "after=now&token=for-sites")["next"].take();
    wait_for("the cursor", || end == saved().trim());
    assert_eq!(first.output().stdout.lines().nth(1), Some("result 1 is now 1"));
    first.kill();

    daemon.load(feed([score(1, 7, 2)]));
    let mut second = start();
    wait_for("the next goal", || second.output().stdout == "result 1 is now 2\n");
}
