//! The example site in `deploy/site`, in a real browser behind the shipped proxies.

use std::fmt::Display;

use rustix::process::Signal;
use serde_json::json;

use crate::changes::proxies::{self, Proxy};
use crate::changes::{ON, TOKENS, ready};
use crate::console::browser::Browser;
use crate::support::*;

/// The daemon's heartbeat comes each second here.
const SHORT_WAITS: &str = "silenceMs: 3000, timeoutMs: 2000, retryMs: 50, gatherMs: 50,";
/// A blue square of one pixel.
const LOGO: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";
const HOSTILE: &str = "<img src=x onerror=alert(1)>";

struct Site {
    browser: Browser,
    _proxy: Proxy,
    port: Port,
    daemon: Daemon,
}

impl Site {
    /// Not yet opened. `options` go to the page's `Feed`.
    fn start(proxy: fn(&Daemon, &Port) -> Proxy, options: &str) -> Self {
        let daemon = ready(Daemon::new(Engine::Sqlite).with(ON).with(TOKENS).with_short_waits());
        for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/site")).unwrap()
        {
            let file = file.unwrap();
            let text = std::fs::read_to_string(file.path()).unwrap();
            let text = text.replace("new Feed({", &format!("new Feed({{ {options}"));
            daemon.write(&format!("www/{}", file.file_name().display()), text);
        }
        let port = Port::claim();
        let site = Self { _proxy: proxy(&daemon, &port), browser: Browser::start(), port, daemon };
        site.browser.set_time_zone(&zone_at_noon());
        site
    }

    fn open(&self) {
        self.browser.open(&self.port.url("/index.html"));
    }

    #[track_caller]
    fn wait_for_state(&self, state: &str) {
        self.browser.wait_for_value("document.getElementById('state').textContent", state);
    }

    /// Waits for a match's row to have these words, after its time. No words mean no row.
    #[track_caller]
    fn wait_for_row(&self, id: i64, words: &str) {
        let parts =
            format!("document.querySelectorAll('#match-{id} :is(.status, .title, .side > *)')");
        let text = format!("[...{parts}].map((it) => it.textContent).filter(Boolean).join(' ')");
        self.browser.wait_for_value(&text, words);
    }
}

/// A zone in which it is about noon, so that no test meets midnight. Its sign is inverted.
fn zone_at_noon() -> String {
    format!("Etc/GMT{:+}", jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now()).hour() - 12)
}

/// A match that starts `hours` from now. Its sides' ids are ten times its own, plus their number.
fn game(id: i64, hours: i64, status: &str, names: &[&str]) -> Vec<Record> {
    let mut records = vec![event(id, hours, status)];
    for (number, name) in (1..).zip(names) {
        let side = id * 10 + number;
        let place = record("event_participant", side).set("eventFK", id).set("number", number);
        records.push(record("participant", side).set("name", name));
        records.push(place.set("participantFK", side));
    }
    records
}

fn event(id: i64, hours: i64, status: &str) -> Record {
    let start = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours);
    let event = record("event", id).set("name", format!("Event {id}")).set("status_type", status);
    event.set("startdate", start.strftime("%Y-%m-%d %H:%M:%S"))
}

fn result(id: i64, side: i64, code: &str, value: impl Display) -> Record {
    let result = record("result", id).set("event_participantsFK", side);
    result.set("result_code", code).set("value", value)
}

fn score(side: i64, goals: i64) -> Record {
    result(side, side, "runningscore", goals).set("result_typeFK", 6).n(goals)
}

/// Match 1, in play at 0-0.
fn derby() -> Vec<Record> {
    [game(1, 0, "inprogress", &["Nord", "Syd"]), vec![score(11, 0), score(12, 0)]].concat()
}

#[test]
fn the_page_outlasts_an_outage_behind_nginx() {
    the_page_outlasts_an_outage(proxies::nginx);
}

#[test]
fn the_page_outlasts_an_outage_behind_apache() {
    the_page_outlasts_an_outage(|daemon, port| proxies::apache("event", daemon, port));
}

fn the_page_outlasts_an_outage(proxy: fn(&Daemon, &Port) -> Proxy) {
    let site = Site::start(proxy, SHORT_WAITS);
    let Site { daemon, browser, .. } = &site;
    let logo = record("image", 5).set("object", "participant").set("objectFK", 11);
    let logo = logo.set("type", "logo").set("contenttype", "image/png").set("value", LOGO);
    daemon.load(feed([derby(), vec![logo]].concat()));
    site.open();
    site.wait_for_row(1, "Nord 0 Syd 0");
    site.wait_for_state("Live");
    browser.wait_for_value("document.querySelector('.loaded img')?.naturalWidth", 1);
    assert_eq!(browser.complaints(), json!([]));

    daemon.kill();
    site.wait_for_state("Delayed");
    wait_for("the proxy to refuse the stream", || {
        browser.complaints().to_string().contains("a status of 50")
    });
    daemon.write("data/inbox/meanwhile.xml", feed([score(12, 1)]));
    daemon.start();
    daemon.push(sport(1));
    site.wait_for_row(1, "Nord 0 Syd 1");
    site.wait_for_state("Live");
    daemon.push(feed([score(11, 1)]));
    site.wait_for_row(1, "Nord 1 Syd 1");
}

#[test]
fn the_page_is_live_only_while_the_feed_is_fresh() {
    let site = Site::start(proxies::nginx, SHORT_WAITS);
    let Site { daemon, browser, .. } = &site;
    site.open();
    browser.wait_for_text("No matches today");
    // The first heartbeat has come once a fetch names its cursor.
    browser.wait_for_value("performance.getEntries().some((it) => it.name.includes('min='))", true);
    assert_eq!(browser.evaluate("document.getElementById('state').textContent"), "Delayed");
    daemon.load(feed(derby()));
    site.wait_for_row(1, "Nord 0 Syd 0");
    site.wait_for_state("Live");

    daemon.pause();
    site.wait_for_state("Delayed");
    daemon.resume();
    site.wait_for_state("Live");

    daemon.process().signal(Signal::STOP);
    site.wait_for_state("Delayed");
    // A page that opens now must give up its first fetches.
    site.open();
    wait_for("a fetch to time out", || {
        browser.evaluate(
            "performance.getEntriesByType('resource').some((it) => it.name.includes('/matches'))",
        ) == true
    });
    daemon.process().signal(Signal::CONT);
    daemon.push(feed([score(11, 1)]));
    site.wait_for_row(1, "Nord 1 Syd 0");
    site.wait_for_state("Live");
}

#[test]
fn seven_windows_share_a_stream_and_outlast_the_one_that_reads_it() {
    let site = Site::start(proxies::nginx, "");
    let Site { daemon, browser, .. } = &site;
    daemon.load(feed(derby()));
    let mut windows = Vec::new();
    for _ in 0..7 {
        windows.push(browser.new_window());
        site.open();
        site.wait_for_row(1, "Nord 0 Syd 0");
    }
    for goals in [1, 2] {
        daemon.push(feed([score(11, goals)]));
        for window in &windows {
            browser.switch_to(window);
            site.wait_for_row(1, &format!("Nord {goals} Syd 0"));
            site.wait_for_state("Live");
        }
        browser.switch_to(&windows.remove(0));
        browser.open("about:blank");
    }
}

#[test]
fn the_page_shows_every_sport_and_fetches_only_what_has_changed() {
    let site = Site::start(proxies::nginx, "");
    let Site { daemon, browser, .. } = &site;
    let pair = |side: i64| {
        let team = record("property", side).set("object", "event_participants");
        team.set("objectFK", side).set("name", "Team").set("value", 2 - side % 2)
    };
    let sets = [("setswon", [1, 0]), ("set1", [7, 6]), ("tiebreak1", [7, 5])];
    let sets = (0..).zip(sets).flat_map(|(index, (code, values))| {
        [0, 1].map(|at| result(200 + index * 2 + at, 21 + at, code, values[at as usize]))
    });
    let ranks = (1..=4).map(|number| result(300 + number, 30 + number, "rank", 5 - number));
    let records = [
        derby(),
        game(2, -30, "inprogress", &["Ada", "Bea", "Cia", "Dea"]),
        sets.chain((21..=24).map(pair)).collect(),
        game(3, -10, "finished", &["Fourth", "Third", "Second", "First"]),
        ranks.chain([result(310, 34, "duration", "4:01:30")]).collect(),
        game(4, 10, "notstarted", &[HOSTILE, "Vest"]),
        game(5, 14, "notstarted", &["Late", "Later"]),
        // More than a page.
        (1000..2000).map(|id| event(id, 1, "notstarted")).collect(),
    ];
    daemon.load(feed(records.concat()));
    site.open();
    site.wait_for_state("Live");
    site.wait_for_row(2, "Ada / Cia 77 1 Bea / Dea 65 0");
    site.wait_for_row(3, "Event 3 1 First 4:01:30 2 Second 3 Third");
    site.wait_for_row(4, &format!("{HOSTILE} Vest"));
    assert_eq!(browser.evaluate("document.querySelector('.winner .name').textContent"), "First");
    assert_eq!(browser.evaluate("document.querySelectorAll('article').length"), 1004);

    // Only now is it certain that no full load is still to come.
    daemon.load(feed([score(11, 1)]));
    site.wait_for_row(1, "Nord 1 Syd 0");
    browser.evaluate("performance.clearResourceTimings()");
    let outcome = record("outcome", 1).set("object", "event").set("objectFK", 4);
    let offer = record("bettingoffer", 1).set("outcomeFK", 1).set("odds", 2.5);
    daemon.load(feed([outcome, offer, score(51, 0)]));
    daemon.load(feed([score(11, 2), score(12, 1), result(202, 21, "set1", 7).n(1)]));
    site.wait_for_row(1, "Nord 2 Syd 1");
    let fetched = "performance.getEntries().filter((it) => it.initiatorType === 'fetch')
        .map((it) => new URL(it.name).searchParams.get('ids'))";
    assert_eq!(browser.evaluate(fetched), json!(["1,2"]));

    let (early, moved) = (event(5, 14, "inprogress"), event(4, 40, "notstarted"));
    daemon.load(feed([early.n(1), moved.n(1), event(3, 0, "finished").n(1).set("del", "yes")]));
    site.wait_for_row(5, "Late 0 Later");
    site.wait_for_row(4, "");
    site.wait_for_row(3, "");
    assert_eq!(browser.complaints(), json!([]));
}

#[test]
fn the_manuals_recipe_announces_a_goal_once_and_takes_it_back_from_another_host() {
    let site = Site::start(proxies::nginx, "");
    let Site { daemon, browser, .. } = &site;
    daemon.configure(&format!("admin.allow_origins = '{}'", site.port.url("")));
    daemon.restart();
    let manual = include_str!("../../docs/site.md");
    let recipe = manual.split("```js\n").last().unwrap().split("```").next().unwrap();
    let page = format!(
        "<script type=module>
         import {{ Feed }} from './feedkeeper.js';
         const feed = new Feed({{ {SHORT_WAITS} api: '{}', token: 'for-sites' }});
         window.said = '';
         const announce = (goal) => (said += `+${{goal.id}}`), takeBack = (goal) => (said += `-${{goal.id}}`);
         const follow = feed.followMatch.bind(feed);
         feed.followMatch = (id, onMatch) => follow(id, (match) => {{ onMatch(match); window.shown = match?.name; }});
         {}</script>",
        daemon.admin_port.url("/api"),
        recipe.replace("4711", "1"),
    );
    daemon.write("www/goals.html", page);
    let goal =
        |id| record("incident", id).set("event_participantsFK", 11).set("incident_typeFK", 7);
    daemon.load(feed([derby(), vec![goal(1), score(11, 1)]].concat()));
    browser.open(&site.port.url("/goals.html"));
    browser.wait_for_value("window.shown", "Event 1");

    let steps = [
        (vec![goal(2)], 1, ""),
        (vec![], 2, "+2"),
        (vec![goal(2).n(1).set("elapsed", 12)], 2, ""),
        (vec![goal(2).n(2).set("del", "yes")], 2, "-2"),
        (vec![goal(3)], 2, "+3"),
        (vec![goal(3).n(1).set("incident_typeFK", 33)], 2, "-3"),
        (vec![goal(4)], 2, "+4"),
        (vec![], 1, "-4"),
        (vec![goal(5)], 2, "+5"),
    ];
    for (step, (mut records, goals, said)) in (2..).zip(steps) {
        records.extend([score(11, goals).n(step), record("event", 1).n(step).set("name", step)]);
        daemon.push(feed(records));
        browser.wait_for_value("window.shown", step.to_string());
        assert_eq!(browser.evaluate("[said, said = ''][0]"), said, "step {step}");
    }
}
