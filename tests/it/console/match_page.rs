//! Finding a match, and following it.

use serde_json::json;

use super::browser::Browser;
use super::*;
use crate::matches::{SHOOT_OUT, duel, offer, outcome, property};

const SAMPLES: [&str; 2] = [
    include_str!("../../../sample_feeds/flat_push.xml"),
    include_str!("../../../sample_feeds/odds.xml"),
];

/// The elements that reach past the window, or cut off what is in them. A wide table scrolls.
const CUT_OFF: &str =
    "[...document.querySelectorAll('.top, main *:not(.scrolls, .scrolls *, .unseen)')]
    .filter((it) => it.getBoundingClientRect().right > document.documentElement.clientWidth + 1
        || (it.clientWidth > 0 && it.scrollWidth > it.clientWidth + 1 && it.tagName !== 'INPUT'))
    .map((it) => it.outerHTML.slice(0, 80))";
const SMALL_TARGETS: &str = "[...document.querySelectorAll('a:not(.skip), button, summary, label')]
    .filter((it) => it.checkVisibility() && Math.min(it.offsetWidth, it.offsetHeight) < 44)
    .map((it) => it.outerHTML.slice(0, 80))";

fn incident(id: i64, kind: i64, elapsed: i64) -> Record {
    let incident = record("incident", id).set("event_participantsFK", 11).set("elapsed", elapsed);
    incident.set("incident_typeFK", kind).set("incident_code", "goal")
}

/// The text of each element, with single spaces.
fn texts(browser: &Browser, selector: &str) -> Value {
    browser.evaluate(&format!(
        "[...document.querySelectorAll('{selector}')].map((it) => it.innerText.replace(/\\s+/g, ' ').trim())"
    ))
}

on_engines!(a_match_is_found_by_name_and_followed_on_a_phone: sqlite Sqlite, mysql Mysql);
fn a_match_is_found_by_name_and_followed_on_a_phone(engine: Engine) {
    let daemon = Daemon::new(engine).with("[backup]\n[changes]").started();
    let mut records = duel(1, "inprogress", &SHOOT_OUT[..1]);
    records.extend([
        record("participant", 12).n(1).set("name", HOSTILE),
        record("odds_provider", 1).set("name", "Quill & Ledger"),
        incident(1, 33, 45).set("elapsed_plus", 2),
        property(1, 1, HOSTILE, ""),
        outcome(1, 1, ["1x2", "ord", "win"]).set("iparam", 11),
        offer(1, 1, 1.5).set("odds_old", 2.25).set("is_live", "yes"),
    ]);
    daemon.load(feed(records));

    let browser = Browser::start();
    browser.resize(360, 700);
    let assert_fits = |texts: &[&str]| {
        texts.iter().for_each(|text| browser.wait_for_text(text));
        assert_eq!(browser.evaluate("document.querySelector('main img')"), Value::Null);
        for pixels in [32, 16] {
            browser.set_text_size(pixels);
            assert_eq!(browser.evaluate(CUT_OFF), json!([]), "{texts:?} at {pixels}px");
        }
        assert_eq!(browser.evaluate(SMALL_TARGETS), json!([]), "{texts:?}");
    };
    browser.open(&daemon.admin_port.url("/matches"));
    assert_fits(&["Today"]);
    browser.evaluate("document.querySelector('[name=search]').value = 'nord'");
    browser.click("Find");
    assert_fits(&["Nearest to now", "1–1", HOSTILE]);
    browser.click("In play");
    assert_fits(&["45+2'", "Cancelled goal", "Nord 1.50", "Quill & Ledger"]);

    // An update moves neither the focus nor what the reader has opened.
    browser.evaluate("document.querySelector('#result details').open = true");
    browser.evaluate("document.querySelector('#incident-1 a').focus()");
    let mut records = duel(1, "inprogress", &SHOOT_OUT);
    records.retain(|record| record.to_string().starts_with("<result"));
    daemon.load(feed(records.into_iter().chain([incident(2, 10, 6), incident(3, 12, 0)])));
    let file = daemon.files("Parsed").pop().unwrap();
    assert_fits(&["2–2", "5-4 pens", "finalresult", file.file_name().unwrap().to_str().unwrap()]);
    assert_eq!(browser.evaluate("document.activeElement.innerText"), "Cancelled goal Nord");
    assert_eq!(
        texts(&browser, "#incidents li"),
        json!(["6' Own goal Nord", "45+2' Cancelled goal Nord", "Scored in the shoot-out Nord"])
    );

    daemon.pause();
    browser.wait_for_text("Loading is paused");
    assert_eq!(texts(&browser, "#refresh"), json!(["Delayed"]));
    daemon.resume();
    wait_for("Live", || texts(&browser, "#refresh") == json!(["Live"]));
    assert_eq!(browser.complaints(), json!([]));

    browser.open(&daemon.admin_port.url("/match?id=2"));
    browser.wait_for_text("There is no match 2");
    daemon.load(feed(duel(2, "notstarted", &[])));
    browser.wait_for_text("There is no score");
    browser.open(&daemon.admin_port.url("/matches?live=yes"));
    daemon.load(feed([record("event", 2).n(1).set("status_type", "inprogress")]));
    wait_for("the new match", || texts(&browser, ".fixtures li").as_array().unwrap().len() == 2);
}

#[test]
fn each_sport_of_the_simulated_day_reads_as_it_is_published() {
    let daemon = Daemon::new(Engine::Sqlite).with("[backup]\n[changes]").started();
    daemon.cli(&["simulate", "--matches", "1", "--output", "day"]).succeeds();
    daemon.cli(&["import", "day"]).succeeds();
    let browser = Browser::start();
    let open = |name: &str, address: &str| {
        for width in [1200, 360] {
            browser.resize(width, 4 * 800);
            browser.open(&daemon.admin_port.url(address));
            browser.screenshot(&format!("{name}-{width}"));
            assert_eq!(browser.evaluate(CUT_OFF), json!([]), "{name} at {width}px");
        }
        assert_eq!(browser.evaluate(SMALL_TARGETS), json!([]), "{name}");
    };
    open("day", "/matches?date=2026-03-21");
    assert_mentions(
        &texts(&browser, ".fixtures li").to_string(),
        &[
            "2–3 Rimeholt Owls 1-1 1-0 0-1 · 1-2 in the shoot-out Ice Hockey · Ice League",
            "6-4 6-7(5) 6-3",
            "Brandvik / ",
            "1. Iker Zubelar 38:12 · 2. ",
            "Abandoned 2026-03-21 Brønnvik 2–1",
            "Postponed 2026-03-21 Saltcote v",
        ],
    );
    open("hockey", "/match?id=1001");
    assert_mentions(&texts(&browser, "#incidents").to_string(), &["22:05"]);
    open("tennis", "/match?id=1002");
    assert_mentions(&texts(&browser, "#timeline").to_string(), &["Score: 2-1 (6-4 6-7(5) 6-3)"]);
    open("race", "/match?id=1004");
    let ranking = texts(&browser, "#result tbody tr");
    assert_eq!((&ranking[0], &ranking[6]), (&json!("1 Iker Zubelar 38:12"), &json!("– Peloton")));

    open("football", "/match?id=1");
    let cards = browser
        .evaluate("[...document.querySelectorAll('section.card')].map((it) => it.id).join()");
    assert_eq!(cards, "contest,result,incidents,lineups,statistics,standings,odds,timeline");
    assert_eq!(texts(&browser, "#incidents .void .pill"), json!(["Withdrawn"]));
    assert_eq!(
        texts(&browser, "#odds caption"),
        json!(["Pre-match, closing prices", "In play, last prices"])
    );
    assert_eq!(browser.evaluate("document.querySelectorAll('.moves path[d^=M]').length"), 4);
    wait_for("the logos", || {
        browser.evaluate("document.querySelector('h1 img').naturalWidth > 0") == true
    });
    assert_eq!(browser.complaints(), json!([]));
}

#[test]
fn markets_are_in_order_and_a_finished_match_has_its_closing_prices() {
    let daemon = Daemon::new(Engine::Sqlite).with("[backup]").started();
    let bets = [
        (["1x2", "1h", "draw"], 0, 0.0),
        (["ah", "ord", "win"], 12, 0.5),
        (["ah", "ord", "win"], 11, -0.5),
        (["ah", "ord", "win"], 12, 0.0),
        (["ou", "ord", "under"], 0, 2.5),
        (["ou", "ord", "over"], 0, 2.5),
        (["1x2", "ord", "win"], 12, 0.0),
        (["1x2", "ord", "draw"], 11, 0.0),
        (["1x2", "ord", "win"], 11, 0.0),
    ];
    let odds = (1..).zip(bets).flat_map(|(id, (codes, team, line))| {
        [outcome(id, 1, codes).set("iparam", team).set("dparam", line), offer(id, id, 2.0)]
    });
    let rival = offer(10, 9, 2.4).set("odds_providerFK", 2);
    let lay = offer(11, 9, 9.0).set("odds_providerFK", 2).set("is_back", "no");
    daemon.load(feed(duel(1, "finished", &[]).into_iter().chain(odds).chain([rival.clone(), lay])));
    wait_for_page(&daemon, "/match?id=1", &["closing prices", "<svg"]);
    daemon.load(feed([
        rival.n(1).ut("2026-03-21 18:05:00").set("odds", 7).set("active", "no"),
        offer(12, 9, 1.1).ut("2026-03-21 19:00:00").set("is_live", "yes"),
    ]));

    let browser = Browser::start();
    browser.open(&daemon.admin_port.url("/match?id=1"));
    assert_eq!(
        texts(&browser, ".markets > li > a"),
        json!([
            "Result, full time Nord 2.40 Draw 2.00 Syd 2.00",
            "Over or under 2.5, full time Over 2.5 2.00 Under 2.5 2.00",
            "Asian handicap -0.5, full time Nord -0.5 2.00 Syd +0.5 2.00",
            "Asian handicap 0, full time Syd 0 2.00",
            "Result, 1st half Draw 2.00",
        ])
    );
    assert_eq!(
        texts(&browser, "#odds tbody tr"),
        json!([
            "Provider 1 2.00 2.00 (best) 2.00 (best)",
            "Provider 2 2.40 (best)",
            "Provider 2 (lay) 9.00",
            "Provider 1 1.10 (best)",
        ])
    );
    browser.click("Asian handicap -0.5");
    wait_for("the market", || texts(&browser, "#odds thead tr") == json!(["Nord -0.5 Syd +0.5"]));
}

#[test]
fn the_sample_push_shows_at_once_among_many_live_matches() {
    let daemon = Daemon::running(Engine::Sqlite);
    let sides = [("Home", 0), ("Away", 0)];
    daemon.load(feed((1..=10).flat_map(|id| match_records(id, 0, "inprogress", &sides))));
    SAMPLES.iter().for_each(|sample| daemon.load(sample));
    assert_mentions(&daemon.get("/").body, &["Måkevik FK", "2–1", "match?id=900001"]);
    assert_mentions(&daemon.get("/matches?live=yes").body, &["Måkevik FK"]);
    let page = daemon.get("/match?id=900001").body;
    assert_mentions(&page, &["Coastal League", "Example Odds", "5.333", "[changes]"]);
    assert!(!page.contains("history?"), "no history is kept");
    assert_eq!(daemon.get("/matches?date=soon").status, 400);
}

#[test]
fn the_timeline_tells_the_whole_story_in_pages_however_many_prices_follow() {
    let daemon = Daemon::new(Engine::Sqlite).with("[changes]").started();
    let score = |n, goals| record("result", 110).n(n).set("value", goals);
    let games = [1, 2].map(|id| duel(id, "inprogress", &[("runningscore", [0, 0])])).concat();
    let prices =
        (100..200).map(|id| offer(id, 1, 2.0)).chain([outcome(1, 1, ["1x2", "ord", "draw"])]);
    let mut pushes = vec![
        feed(games.into_iter().chain([record("participant", 9).set("name", "Aron Halvquist")])),
        feed([incident(1, 7, 6).set("ref_participantFK", 9), score(1, 1)]),
        feed([record("incident", 1).n(1).set("del", "yes"), score(2, 0)]),
        feed([incident(2, 8, 9)]),
        feed([score(3, 1)]),
        feed([record("incident", 2).n(1).set("elapsed", 10)]),
        feed([record("incident", 2).n(2).set("incident_typeFK", 62), score(4, 0)]),
        feed([record("result", 210).n(1).set("value", 5)]),
    ];
    pushes.extend((20..50).map(|id| feed([incident(id, 14, id)])));
    daemon.load_together(pushes.into_iter().chain([feed(prices)]));

    let browser = Browser::start();
    browser.open(&daemon.admin_port.url("/match?id=1"));
    assert_eq!(texts(&browser, "#timeline li span")[0], "Yellow card: Nord, 49'");
    browser.click("Earlier");
    browser.wait_for_text("Status: In play");
    assert_eq!(
        texts(&browser, "#timeline li span"),
        json!([
            "Penalty goal withdrawn: Nord, 10' (Cancelled penalty), now 0-0",
            "Penalty goal corrected: Nord, 10'",
            "Score: 1-0",
            "Penalty goal: Nord, 9'",
            "Goal withdrawn: Nord, Aron Halvquist, 6', now 0-0",
            "Goal: Nord, Aron Halvquist, 6', now 1-0",
            "Status: In play",
        ])
    );
    let files = daemon.files("Parsed");
    assert_eq!(
        texts(&browser, "#timeline code")[4],
        files[2].file_name().unwrap().to_str().unwrap()
    );
}

#[test]
fn a_log_that_begins_at_the_kick_off_has_the_score_of_each_goal() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(feed(duel(1, "notstarted", &[("runningscore", [0, 0])])));
    daemon.configure("[changes]");
    daemon.restart();
    let away = |id, minute| incident(id, 7, minute).set("event_participantsFK", 12);
    let score = |id, goals| record("result", id).n(goals).set("value", goals);
    let event = |n| record("event", 1).n(n).ut("2026-03-21 18:01:00");
    daemon.load_together([
        feed([event(1).set("name", "Nord v Syd")]),
        feed([event(2).set("status_type", "inprogress")]),
        feed([incident(1, 7, 6), score(110, 1)]),
        feed([incident(2, 7, 20)]),
        feed([score(110, 2), away(3, 21)]),
        feed([score(120, 1), event(3).set("status_type", "finished")]),
    ]);
    let page = daemon.get("/match?id=1").body;
    let lines = page.split("</time><span>").skip(1).map(|rest| rest.split('<').next().unwrap());
    assert_eq!(
        Vec::from_iter(lines),
        [
            "Status: Finished",
            "Score: 2-1",
            "Score: 2-0",
            "Goal: Syd, 21'",
            "Goal: Nord, 20'",
            "Goal: Nord, 6', now 1-0",
            "Status: In play"
        ]
    );
    assert_mentions(&page, &["Nord won."]);
}

#[test]
fn a_search_begins_with_the_matches_nearest_to_now() {
    let daemon = Daemon::running(Engine::Sqlite);
    let hours = (1..=110).map(|week| 168 * week).chain([-20, -900]);
    let games = (1..)
        .zip(hours)
        .flat_map(|(id, hours)| match_records(id, hours, "finished", &[("Nord", 0)]));
    daemon.load(feed(games));
    let ids = |page: &str| {
        let links = page.split("match?id=").skip(1);
        Vec::from_iter(links.map(|rest| rest.split('"').next().unwrap().parse::<i64>().unwrap()))
    };
    let first = daemon.get("/matches?search=nord").body;
    assert_eq!(ids(&first)[..8], [111, 1, 2, 3, 4, 5, 112, 6]);
    let more = first.split_once("href=\"matches?").unwrap().1.split('"').next().unwrap();
    assert_eq!(
        ids(&daemon.get(&format!("/matches?{}", more.replace("&amp;", "&"))).body),
        Vec::from_iter(99..=110)
    );
}
