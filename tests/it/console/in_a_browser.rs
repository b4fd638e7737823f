//! The console as an operator uses it.

use serde_json::json;

use super::browser::Browser;
use super::*;

const OVERFLOWS: &str =
    "document.documentElement.scrollWidth > document.documentElement.clientWidth";

#[test]
fn the_console_escapes_hostile_text_and_its_buttons_work() {
    let daemon = Daemon::new(Engine::Sqlite).with("admin.token = 'secret'\n[backup]").started();
    let mut records = match_records(1, 0, "inprogress", &[(HOSTILE, 2), ("Away", 1)]);
    records[0] = records[0].clone().set("name", HOSTILE);
    daemon.load(feed(records));
    daemon.reject(
        bad_odds(7)
            .replace("two", HOSTILE_XML)
            .replace("<sport", &format!("<!-- {HOSTILE} --><sport")),
    );
    write_error_file(&daemon, &format!("{HOSTILE}.xml"), HOSTILE);

    let browser = Browser::start();
    browser.resize(360, 700);
    let assert_page_shows = |text: &str| {
        browser.wait_for_text(text);
        browser.wait_for_text(HOSTILE);
        assert_eq!(
            browser.evaluate("document.querySelector('main img')"),
            Value::Null,
            "at {text}"
        );
        assert_eq!(browser.evaluate(OVERFLOWS), false, "at {text}");
    };
    browser.open(&format!("http://operator:secret@{}/", daemon.admin_port.address()));
    assert_page_shows("2–1");
    browser.click("Pause");
    browser.wait_for_text("Paused");
    browser.click("Errors");
    assert_page_shows("2 files in Error/");
    browser.click("Discard…");
    assert_page_shows("Discard 1 file?");
    assert_eq!(error_names(&daemon).len(), 2);
    browser.click("Discard for good");
    browser.wait_for_text("Discarded 1 file");

    browser.click("push-");
    assert_page_shows("To fix it");
    let marked = browser.evaluate("document.querySelector('.faulty mark').textContent");
    assert_mentions(marked.as_str().unwrap(), &["odds=", HOSTILE_XML]);
    fix_error_file(&daemon, HOSTILE_XML, "2.5");
    browser.click("Retry");
    browser.wait_for_text("1 still waiting in the inbox");
    browser.click("Overview");
    browser.wait_for_text("The oldest arrived");
    assert_eq!(daemon.db.count("bettingoffer"), 0);
    browser.click("Resume");
    browser.wait_for_text("Nothing waits in the inbox");
    assert_eq!(daemon.db.row("bettingoffer", 7).unwrap()["odds"], "2.5");

    browser.click("inprogress");
    assert_page_shows("Incidents");
    browser.click("Event 1");
    assert_page_shows("event 1: 1 version");
    assert_eq!(browser.complaints(), json!([]));
}

#[test]
fn the_overview_refreshes_in_place_and_says_when_the_daemon_is_gone() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(feed(match_records(1, 0, "inprogress", &[("Home", 0), ("Away", 0)])));
    let browser = Browser::start();
    browser.resize(1200, 300);
    browser.open(&daemon.admin_port.url("/"));
    browser.wait_for_text("0–0");
    browser
        .evaluate("(window.kept = document.querySelector('.switch a')).focus(), scrollTo(0, 250)");

    daemon.load(feed([record("result", 18).n(9).set("value", 1)]));
    browser.wait_for_text("1–0");
    assert_eq!(
        browser.evaluate("[document.activeElement === window.kept, scrollY]"),
        json!([true, 250])
    );
    assert_eq!(browser.complaints(), json!([]));

    daemon.terminate();
    browser.wait_for_text("The daemon is not answering");
    assert_eq!(browser.evaluate("document.title"), "No answer · feedkeeper");
    daemon.start();
    wait_for("the warning to go", || {
        browser.evaluate("document.getElementById('silence').innerText") == ""
    });
}
