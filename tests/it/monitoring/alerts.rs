use super::hook::{Hook, SECRET_PATH};
use super::*;

#[test]
fn an_alert_is_posted_once_with_its_recovery_through_refusals_and_restarts() {
    let hook = Hook::start();
    let daemon = Daemon::new(Engine::Sqlite).with(&hook.settings(&["database_down"]));
    daemon.write("hook.txt", format!("\u{feff}{}\r\n", hook.url));
    daemon.configure("[alerts]\nwebhook = 'http://127.0.0.1:9/'\nwebhook_file = 'hook.txt'");
    hook.refuse(true);
    let daemon = daemon.started();
    daemon.write("data/inbox/<!channel> & @here.xml", "no feed");
    let text = shown(&daemon, &["1 post waiting", "it answered 503"]);
    daemon.restart();
    hook.refuse(false);
    hook.expect("new_errors", &["WARNING"]);
    let post = &hook.posts("new_errors")[0];
    assert_mentions(post["text"].as_str().unwrap(), &["&lt;!channel&gt; &amp; @\u{200b}here"]);
    assert_eq!(post["mrkdwn"], false);

    daemon.restart();
    daemon.reject("<spocosy>");
    daemon.load(feed([record("sport", 1).set("colour", "red")]));
    hook.expect("new_drift", &["ADVISORY"]);
    daemon.files("Error").iter().for_each(|file| std::fs::remove_file(file).unwrap());
    hook.expect("new_errors", &["WARNING", "RECOVERED"]);
    assert!(!(text + &daemon.log() + &daemon.get("/api/status").body).contains(SECRET_PATH));
}

#[test]
fn alerts_are_posted_while_the_database_is_down() {
    let (hook, daemon) = (Hook::start(), Daemon::new(Engine::Mariadb));
    let proxy = Proxy::to(&daemon.db.url);
    proxy.cut();
    let daemon = daemon.with_url(&proxy.url).with(&hook.settings(&[]));
    daemon.configure("alerts.silent_after = '1s'");
    daemon.start();
    hook.expect("database_down", &["CRITICAL"]);
    assert_eq!(alert(&api_status(&daemon), "feed_silent"), None, "no push has ever come");
    daemon.push(sport(1));
    hook.expect("feed_silent", &["CRITICAL"]);
    daemon.configure("alerts.silent_after = '1h'");
    daemon.restart();
    daemon.push(sport(2));
    hook.expect("feed_silent", &["CRITICAL", "RECOVERED"]);
    hook.expect("database_down", &["CRITICAL"]);
    proxy.restore();
    // A busy machine can look like another outage afterwards.
    wait_for("the recovery", || hook.posts("RECOVERED: Database down").len() == 1);
}

#[test]
fn each_failing_part_has_an_alert_of_its_own_with_its_cause() {
    let daemon = Daemon::new(Engine::Sqlite)
        .with("[statistics]\n[[reports]]\nname = 'hot'\nquery = 'hot.sql'\nevery = '1s'")
        .with("[alerts]\ndisk_low = '1000PB'\nbehind_after = '1s'");
    daemon.write("statistics.sql", "SELECT * FROM no_such_table;");
    daemon.write("hot.sql", "SELECT no_such_column FROM sport");
    let daemon = daemon.started();
    daemon.load(sport(1));
    assert_mentions(&wait_for_alert(&daemon, "statistics_failing"), &["no_such_table"]);
    assert_mentions(&wait_for_alert(&daemon, "report_failing"), &["hot: ", "no_such_column"]);
    assert_mentions(&wait_for_alert(&daemon, "disk_low"), &["pushes are refused at"]);
    shown(&daemon, &["no_such_table", "last good run never", "hot: failing"]);
    daemon.write("statistics.sql", "SELECT 1;");
    wait_for_recovery(&daemon, "statistics_failing");

    let mut blocker = daemon.db.session();
    wait_for("the database", || blocker.try_rows("BEGIN IMMEDIATE").is_ok());
    daemon.push(sport(2));
    assert_mentions(&wait_for_alert(&daemon, "falling_behind"), &["1 file waiting"]);
    blocker.execute("ROLLBACK");
    daemon.drain();
    wait_for_recovery(&daemon, "falling_behind");

    daemon.terminate();
    daemon.db.execute("DELETE FROM feedkeeper_checkpoints");
    daemon.configure("push.min_free = '1000PB'");
    daemon.start();
    assert_mentions(&wait_for_alert(&daemon, "database_restored"), &["feedkeeper replay --from"]);
    assert_mentions(&wait_for_alert(&daemon, "cannot_accept"), &["push.min_free"]);
    assert_eq!(api_status(&daemon)["state"], "failing");
}

fn update(subscription: &str, from: u32, to: u32) -> String {
    format!(
        r#"<subscription-update subscriptionid="{subscription}" last_push="2026-03-20 17:00:{from:02}"
           current_push="2026-03-20 17:00:{to:02}"/>"#
    )
}

on_every_engine!(a_gap_in_a_subscription_is_shown_until_any_node_gets_the_late_push);
fn a_gap_in_a_subscription_is_shown_until_any_node_gets_the_late_push(engine: Engine) {
    let first = Daemon::new(engine).with("alerts.behind_after = '1s'").started();
    let second = Daemon::on(first.db.clone()).started();
    let push = |updates: &[String]| format!("<spocosy>{}</spocosy>", updates.concat());
    first.load(push(&[update("it's", 0, 5), update("8", 30, 35)]));
    second.load(push(&[update("it's", 5, 10)]));
    first.load(push(&[update("it's", 0, 5), update("it's", 15, 20), update("8", 35, 40)]));
    let cause = wait_for_alert(&first, "subscription_gap");
    assert_mentions(&cause, &["\"it's\"", "17:00:10 to 2026-03-20 17:00:15"]);
    second.load(push(&[update("it's", 10, 15)]));
    wait_for_recovery(&first, "subscription_gap");

    for round in 0..2 {
        let many: Vec<_> = (0..150).map(|it| update(&format!("{round}-{it}"), 0, 5)).collect();
        first.load(push(&many));
        assert_eq!(first.db.count("feedkeeper_subscriptions"), 100);
    }
}

#[test]
fn a_wrong_alert_setting_is_named_and_the_webhook_is_not_quoted() {
    let cases = [
        ("webhook = 'hooks.example/not-for-logs'", "alerts.webhook"),
        ("ignore = ['feed_quiet']", "feed_silent"),
        ("silent_after = '0s'", "alerts.silent_after"),
    ];
    for (setting, named) in cases {
        let daemon = Daemon::new(Engine::Sqlite).with(&format!("alerts.{setting}"));
        let text = daemon.cli(&["status"]).exits(2).text();
        assert!(text.contains(named) && !text.contains("not-for-logs"), "{text}");
    }
}

#[test]
fn refused_pushes_are_an_alert_until_one_is_accepted() {
    let daemon = Daemon::new(Engine::Sqlite).with("push.token = 'secret'").started();
    for _ in 0..5 {
        assert_eq!(request("GET", &daemon.push_port.url("/"), &[], &[]).status, 405);
        assert_eq!(daemon.try_push(sport(1)).status, 401);
    }
    let cause = "5 pushes refused in a row, the latest from 127.0.0.1 with 401: the token is";
    assert_mentions(&wait_for_alert(&daemon, "pushes_refused"), &[cause]);
    assert_mentions(&daemon.get("/").body, &[cause, "No push is being accepted"]);
    shown(&daemon, &[cause]);
    assert!(daemon.post("/?token=secret", &[], sport(1)).is_acknowledgement());
    assert_eq!(alert(&api_status(&daemon), "pushes_refused"), None);
}

on_every_engine!(on_the_first_day_a_silence_during_a_match_is_an_alert_within_minutes);
fn on_the_first_day_a_silence_during_a_match_is_an_alert_within_minutes(engine: Engine) {
    let daemon = Daemon::running(engine);
    let event = |id, minutes_ago, status| {
        let start = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(minutes_ago);
        record("event", id).set("startdate", start.strftime("%F %T")).set("status_type", status)
    };
    let (left_unfinished, live) = (event(1, 300, "inprogress"), event(2, 30, "inprogress"));
    daemon.write("day.xml", feed([left_unfinished, live, event(3, 120, "finished")]));
    daemon.cli(&["import", "day.xml"]).succeeds();
    let last_push = jiff::Timestamp::now().as_millisecond() - 11 * 60_000;
    daemon.db.execute(&format!("UPDATE feedkeeper_monitoring SET last_push_at = {last_push}"));
    assert_mentions(&wait_for_alert(&daemon, "feed_silent"), &["while a match is in progress"]);

    daemon.load(feed([event(2, 30, "finished").n(1)]));
    status_when(&daemon, "the night", |it| it["feed"]["silent_after_seconds"] == 12 * 3600);
}

#[test]
fn the_readmes_sample_is_no_match_in_progress() {
    let daemon = Daemon::new(Engine::Sqlite);
    daemon.write("sample.xml", include_str!("../../../sample_feeds/flat_push.xml"));
    daemon.cli(&["import", "sample.xml"]).succeeds();
    let status = api_status(&daemon.started());
    assert_eq!(status["database"]["set_up"], true);
    assert!(status["feed"]["live_since"].is_null());
    assert_eq!(status["feed"]["silent_after_seconds"], 12 * 3600);
}

#[test]
fn the_advice_for_text_in_an_element_ends_its_alert() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(feed(["<sport id='1'>text</sport>"]));
    let status = status_when(&daemon, "the drift", |it| alert(it, "new_drift").is_some());
    let advice = alert(&status, "new_drift").unwrap()["next_step"].as_str().unwrap();
    let command: Vec<_> = advice.split('`').nth(1).unwrap().split(' ').skip(1).collect();
    daemon.cli(&command).succeeds();
    wait_for_recovery(&daemon, "new_drift");
}
