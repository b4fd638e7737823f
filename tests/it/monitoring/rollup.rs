use super::*;

fn this_minute() -> i64 {
    jiff::Timestamp::now().as_second() / 60
}

/// Minutes as another process would have stored them.
fn store(db: &Database, minutes: impl Iterator<Item = i64>, pushes: u32) {
    let rows: Vec<_> =
        minutes.map(|at| format!("({}, 0, {pushes}, 0, 0, 0)", at * 60_000)).collect();
    db.execute(&format!("INSERT INTO feedkeeper_minutes VALUES {}", rows.join(",")));
}

/// The pushes, records and errors in a series.
fn series_totals(daemon: &Daemon, span: &str) -> [u64; 3] {
    let reply = daemon.get(&format!("/api/series?span={span}"));
    let points: Vec<Value> = serde_json::from_str(&reply.body).unwrap();
    ["pushes", "records", "errors"].map(|key| points.iter().flat_map(|it| it[key].as_u64()).sum())
}

on_both_servers!(minutes_of_an_outage_are_shown_at_once_and_stored_later_in_a_bounded_table);
fn minutes_of_an_outage_are_shown_at_once_and_stored_later_in_a_bounded_table(engine: Engine) {
    let daemon = Daemon::new(engine);
    let proxy = Proxy::to(&daemon.db.url);
    let daemon = daemon.with_url(&proxy.url).started();
    store(&daemon.db, [this_minute() - 9 * 24 * 60, this_minute() - 1].into_iter(), 10);
    status_when(&daemon, "the other's pushes", |it| it["feed"]["pushes_last_hour"] == 10);
    proxy.cut();
    daemon.push(feed([record("sport", 1), record("sport", 2), record("sport", 3)]));
    daemon.push("<spocosy>");
    wait_for_alert(&daemon, "database_down");
    daemon.wait_for("the charts", || series_totals(&daemon, "hour") == [12, 0, 0]);
    proxy.restore();
    let sums = "SELECT CONCAT_WS(' ', SUM(pushes), SUM(records), SUM(errors), MAX(worst_lag_ms) > 0) \
                FROM feedkeeper_minutes";
    daemon.wait_for("the minutes", || daemon.db.column(sums) == ["12 3 1 1"]);
    status_when(&daemon, "the database", |it| it["database"]["set_up"] == true);
    assert_eq!(series_totals(&daemon, "hour"), [12, 3, 1], "nothing may count twice");
    assert_eq!(series_totals(&daemon, "day"), [12, 3, 1]);
}

#[test]
fn the_rate_and_the_silence_are_judged_by_the_stored_days() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.terminate();
    let now = this_minute();
    store(&daemon.db, now - 2 * 24 * 60..now - 15, 60);
    store(&daemon.db, now - 15..now + 5, 1);
    daemon.start();
    assert_mentions(&wait_for_alert(&daemon, "rate_unusual"), &["15 pushes", "900 lately"]);

    let last_push = (now - 11) * 60_000;
    daemon.db.execute(&format!(
        "DELETE FROM feedkeeper_minutes WHERE started_at > {last_push};
         UPDATE feedkeeper_monitoring SET last_push_at = {last_push}"
    ));
    assert_mentions(&wait_for_alert(&daemon, "feed_silent"), &["no push has come for 1"]);
    // A trickle that dries up has not recovered.
    wait_for_alert(&daemon, "rate_unusual");
    daemon.push(sport(1));
    wait_for_recovery(&daemon, "feed_silent");
}
