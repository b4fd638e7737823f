//! Missing data stays visible: gaps, refusals by cause, and records by table.

use jiff::SignedDuration;

use super::*;

/// That many minutes after 2026-03-20 00:00.
fn time(minute: i64) -> String {
    let time = jiff::civil::date(2026, 3, 20).at(0, 0, 0, 0) + SignedDuration::from_mins(minute);
    time.strftime("%F %T").to_string()
}

fn updates(subscription: &str, periods: impl IntoIterator<Item = (i64, i64)>) -> String {
    let updates = periods.into_iter().map(|(from, to)| {
        let (from, to) = (time(from), time(to));
        format!(
            r#"<subscription-update subscriptionid="{subscription}" last_push="{from}" current_push="{to}"/>"#
        )
    });
    format!("<spocosy>{}</spocosy>", updates.collect::<String>())
}

#[track_caller]
fn assert_gaps(daemon: &Daemon, periods: &[(i64, i64)]) {
    let listed = daemon.cli(&["gaps", "list", "--json"]).succeeds().json();
    let ends = |gap: &Value| ["from", "to"].map(|end| gap[end].as_str().unwrap().to_owned());
    let listed: Vec<_> = listed.as_array().unwrap().iter().map(ends).collect();
    let expected: Vec<_> = periods.iter().map(|(from, to)| [time(*from), time(*to)]).collect();
    assert_eq!(listed, expected);
}

on_every_engine!(a_gap_is_listed_until_it_is_filled_or_dismissed);
fn a_gap_is_listed_until_it_is_filled_or_dismissed(engine: Engine) {
    let daemon = Daemon::small(engine).with("feed.time_zone = 'Europe/Copenhagen'").started();
    daemon.load(updates("7", [(0, 1), (241, 242), (243, 244), (250, 251)]));
    daemon.restart();
    let line = "2026-03-20 00:01:00 to 2026-03-20 04:01:00 Europe/Copenhagen (4h";
    shown(&daemon, &["3 open", &format!("subscription \"7\": {line}"), "04:02:00 to"]);
    wait_for_page(&daemon, "/", &["3 open gaps", line]);
    let labels = r#"subscription="7",from="2026-03-20 00:01:00",to="2026-03-20 04:01:00""#;
    let sample = format!("_gap_seconds{{{labels},time_zone=\"Europe/Copenhagen\"}} 14400\n");
    wait_for_page(&daemon, "/metrics", &["\nfeedkeeper_subscription_gaps 3", &sample]);
    let gap = &api_status(&daemon)["feed"]["gaps"][0];
    assert!(gap["subscription"] == "7" && gap["noticed_at"].is_string(), "{gap}");

    daemon.write("data/inbox/resend.xml", updates("7", [(60, 120)]));
    daemon.wait_for("the resend in the archive", || daemon.files("Parsed").len() == 2);
    let file = daemon.write("more.xml", updates("7", [(0, 30)]));
    daemon.cli(&["import", file.to_str().unwrap()]).succeeds();
    assert_gaps(&daemon, &[(30, 60), (120, 241), (242, 243), (244, 250)]);

    daemon.cli(&["gaps", "dismiss", "--yes"]).exits(2);
    daemon.cli(&["gaps", "dismiss", "--all"]).exits(1);
    daemon.cli(&["gaps", "dismiss", "--subscription", "8", "--yes"]).exits(1);
    daemon.cli(&["gaps", "dismiss", "--from", &time(40), "--to", &time(243), "--yes"]).succeeds();
    daemon.cli(&["replay"]).succeeds();
    assert_gaps(&daemon, &[(30, 60), (244, 250)]);
}

#[test]
fn the_console_dismisses_one_gap_and_a_subscriptions_name_stays_text() {
    let daemon = Daemon::small(Engine::Sqlite).started();
    daemon.load(updates("&lt;b&gt;&quot;&amp;", [(0, 1), (2, 3), (4, 5)]));
    let page = wait_for_page(&daemon, "/", &["2 open gaps", "Data may be missing", "&lt;b&gt;"]);
    assert_mentions(&daemon.get("/metrics").body, &[r#"{subscription="<b>\"&",from="#]);
    let query = page.split("href=\"dismiss").nth(1).unwrap().split('"').next().unwrap();
    let path = format!("/dismiss{}", query.replace("&amp;", "&"));
    assert_mentions(&daemon.get(&path).body, &["Dismiss this gap?", "&lt;b&gt;", query]);
    let post = |path: &str| request("POST", &daemon.admin_port.url(path), &[], &[]).status;
    assert_eq!(post("/dismiss"), 400);
    assert_gaps(&daemon, &[(1, 2), (3, 4)]);
    assert!(post(&path) < 400);
    assert_gaps(&daemon, &[(3, 4)]);
}

on_every_engine!(many_small_gaps_hide_no_outage_and_no_missing_time_is_forgotten);
fn many_small_gaps_hide_no_outage_and_no_missing_time_is_forgotten(engine: Engine) {
    let daemon = Daemon::small(engine).started();
    let pushes = |steps: std::ops::Range<i64>, shift: i64| -> Vec<String> {
        let periods: Vec<_> = steps.map(|it| (it * 2 + shift, it * 2 + shift + 1)).collect();
        periods.chunks(1000).map(|periods| updates("7", periods.to_vec())).collect()
    };
    daemon.load_together(pushes(0..30, 0).into_iter().chain(pushes(150..180, 0)));
    let outage = format!("{} to {}", time(59), time(300));
    shown(&daemon, &["59 open", &outage, "and 39 more gaps"]);
    wait_for_page(&daemon, "/", &[&outage, "And 39 more gaps"]);
    // As when another node loads its backlog.
    daemon.load_together(pushes(0..29, 1).into_iter().chain(pushes(150..179, 1)));
    assert_gaps(&daemon, &[(59, 300)]);

    daemon.load_together(pushes(180..10_181, 0));
    let later = (182..10_181).map(|it| (it * 2 - 1, it * 2));
    assert_gaps(&daemon, &[(59, 362)].into_iter().chain(later).collect::<Vec<_>>());
}

#[test]
fn a_replay_during_an_outage_does_not_hide_it() {
    let daemon = Daemon::small(Engine::Sqlite).started();
    daemon.load(r#"<spocosy><subscription-update subscriptionid="7"/></spocosy>"#);
    daemon.load(updates("7", [(0, 1)]));
    daemon.cli(&["replay"]).succeeds();
    daemon.load(updates("7", [(240, 241)]));
    assert_gaps(&daemon, &[(1, 240)]);
}

#[test]
fn a_whole_replay_fills_the_gap_that_a_restored_database_has() {
    let daemon = Daemon::small(Engine::Sqlite).started();
    daemon.load(updates("7", [(0, 1), (1, 2)]));
    daemon.db.execute(&format!("UPDATE feedkeeper_subscriptions SET reached = '{}'", time(1)));
    daemon.load(updates("7", [(2, 3)]));
    daemon.cli(&["replay", "--tables", "sport"]).succeeds();
    assert_gaps(&daemon, &[(1, 2)]);
    daemon.cli(&["replay"]).succeeds();
    assert_gaps(&daemon, &[]);
}

on_every_engine!(the_gaps_that_an_earlier_release_stored_are_listed);
fn the_gaps_that_an_earlier_release_stored_are_listed(engine: Engine) {
    let daemon = Daemon::small(engine).started();
    daemon.load(sport(1));
    daemon.terminate();
    let periods: Vec<_> = (0..20).map(|it| (it * 2, it * 2 + 1)).collect();
    let noticed_at = "2026-03-20T17:00:00.123456789Z";
    let gaps = periods.iter().map(|(from, to)| {
        serde_json::json!({ "from": time(*from), "to": time(*to), "noticed_at": noticed_at })
    });
    daemon.db.execute(&format!(
        "DROP TABLE feedkeeper_gaps; DELETE FROM feedkeeper_migrations WHERE version >= 8; \
         DELETE FROM feedkeeper_subscriptions; \
         ALTER TABLE feedkeeper_subscriptions DROP COLUMN is_open_ended; \
         INSERT INTO feedkeeper_subscriptions VALUES ('7', '{}', '{}', 1), ('8', '', 'damaged', 1)",
        time(40),
        gaps.collect::<Value>()
    ));
    daemon.start();
    status_when(&daemon, "the gaps", |it| it["feed"]["gaps"][19]["noticed_at"] == noticed_at);
    assert_gaps(&daemon, &periods);
    daemon.load(updates("7", [(0, 1)]));
    assert_gaps(&daemon, &periods[1..]);
}

#[test]
fn refusals_show_by_cause_while_other_pushes_get_through() {
    let daemon = Daemon::small(Engine::Sqlite).with("push.token = 'secret'").started();
    assert_eq!(daemon.post("/?token=secret", &[], "").status, 400);
    assert_eq!(request("GET", &daemon.push_port.url("/"), &[], &[]).status, 405);
    for _ in 0..2 {
        assert!(daemon.post("/?token=secret", &[], sport(1)).is_acknowledgement());
        assert_eq!([(); 2].map(|()| daemon.try_push(sport(1)).status), [401; 2]);
    }
    wait_for_page(&daemon, "/metrics", &["_pushes_refused_total{reason=\"token\"} 4"]);
    daemon.terminate();
    daemon.start();
    let parts = ["4 pushes with 401", "1 push with 400", "from 127.0.0.1", "token is missing"];
    shown(&daemon, &parts);
    wait_for_page(&daemon, "/", &parts);
    let status = api_status(&daemon);
    assert_eq!(alert(&status, "pushes_refused"), None);
    let reasons: Vec<_> =
        status["refusals"].as_array().unwrap().iter().map(|it| &it["reason"]).collect();
    assert_eq!(reasons, ["empty", "token"]);
}

#[test]
fn only_committed_rows_are_counted_by_table() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.reject(feed([record("sport", 9), record("bettingoffer", 9).set("odds", "two")]));
    let records = [("sport", 1), ("sport", 2), ("result", 1), ("unheard_of", 1)];
    let document = feed(records.map(|(element, id)| format!("<{element} id=\"{id}\"/>")));
    daemon.load(&document);
    daemon.load(&document);
    let metrics = wait_for_page(&daemon, "/metrics", &["\nfeedkeeper_files_parsed_total 2\n"]);
    let counts = metrics.lines().filter_map(|it| it.strip_prefix("feedkeeper_table_records_"));
    let mut counts: Vec<_> = counts.collect();
    counts.sort_unstable();
    assert_eq!(counts, ["written_total{table=\"result\"} 1", "written_total{table=\"sport\"} 2"]);
}
