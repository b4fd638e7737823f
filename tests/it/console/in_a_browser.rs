//! The console as an operator uses it.

use serde_json::json;

use super::browser::Browser;
use super::*;

const OVERFLOWS: &str =
    "document.documentElement.scrollWidth > document.documentElement.clientWidth";
/// The elements that reach past the screen's edge, even if a box around them scrolls.
const OFF_SCREEN: &str = "[...document.querySelectorAll('body *:not(.causes *)')]
    .filter((it) => it.getBoundingClientRect().right > document.documentElement.clientWidth + 1)
    .map((it) => it.outerHTML.slice(0, 80))";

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

    browser.click("In play");
    assert_page_shows("Timeline");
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

on_engines!(a_link_with_the_token_opens_pages_that_fit_a_phone_with_large_text: mysql Mysql);
fn a_link_with_the_token_opens_pages_that_fit_a_phone_with_large_text(engine: Engine) {
    let settings = "admin.token = 'secret'\nfeed.time_zone = 'Europe/Copenhagen'";
    let daemon =
        Daemon::new(engine).with(settings).with("backup.history = ['bettingoffer']").started();
    let offer = record("bettingoffer", 7).set("outcomeFK", 1).set("currency", "EUR");
    daemon.load(feed([offer.clone().set("odds", 2.1)]));
    daemon.wait_for("history", || {
        daemon.cli(&["history", "bettingoffer", "7"]).stdout.contains("2.1")
    });
    daemon.load(feed([offer.n(1).set("odds", 1.85).set("couponKey", "k".repeat(100))]));
    let healthy = r#"<sport id="1" name="Golf"/>"#.repeat(200);
    let bad = r#"<bettingoffer id="8" odds="2,10" volume="many"/>"#;
    daemon.reject(gzip(format!("<spocosy>{healthy}{bad}{healthy}</spocosy>")));

    let browser = Browser::start();
    browser.open(&daemon.admin_port.url("/?span=day&token=secret"));
    assert_eq!(browser.evaluate("[location.search, document.cookie]"), json!(["?span=day", ""]));
    browser.resize(360, 2000);
    for text_size in [16, 32] {
        browser.set_text_size(text_size);
        let assert_fits = |name: &str, text: &str| {
            browser.wait_for_text(text);
            browser.screenshot(&format!("{name}-{text_size}"));
            assert_eq!(browser.evaluate(OFF_SCREEN), json!([]), "{name}, {text_size}");
            let size = browser.evaluate("getComputedStyle(document.documentElement).fontSize");
            assert_eq!(size, format!("{text_size}px"));
        };
        browser.click("Overview");
        assert_fits("overview", "New errors");
        browser.click("Errors");
        browser.click("Retry all");
        assert_fits("errors", "Retried 1 file: 1 failed again");
        browser.click("retry-push-");
        assert_fits("error", "The file is gzip");
        let marks = "[...document.querySelectorAll('mark')].map((mark) => mark.textContent)";
        assert_eq!(browser.evaluate(marks), json!(["odds=\"2,10\"", "volume=\"many\""]));
        browser.click("Discard…");
        assert_fits("discard", "The number has a comma");
        browser.open(&daemon.admin_port.url("/history?table=bettingoffer&id=7"));
        assert_fits("history", "times are in Europe/Copenhagen");
        browser.wait_for_text("2.1 → 1.85");
    }

    // The page follows a retry that has to wait.
    daemon.pause();
    browser.click("Errors");
    browser.click("Retry all");
    browser.wait_for_text("1 still waiting in the inbox. The feed is paused");
    daemon.resume();
    browser.wait_for_text("1 failed again");
    assert_eq!(browser.complaints(), json!([]));
}
