//! Tables that are right pass.

use super::*;

on_every_engine!(a_match_day_passes_while_it_loads_and_afterwards);
fn a_match_day_passes_while_it_loads_and_afterwards(engine: Engine) {
    let daemon = Daemon::running(engine);
    let day = simulated(&["--pushes", "60"]);
    daemon.load(results(1..=20, "0"));
    std::thread::scope(|threads| {
        let runs = threads.spawn(|| (0..3).for_each(|_| drop(verify(&daemon, &[], 0))));
        // Corrections and new versions of the same rows go on for as long as the runs do.
        for round in (0..).take_while(|round| *round < day.len() || !runs.is_finished()) {
            day.get(round).into_iter().for_each(|push| daemon.push(push));
            let value = round.to_string();
            daemon.load(feed((1..=20).map(|id| result(id, &value).n(round as i64 / 3))));
        }
    });
    let rows: usize = daemon.db.dump().values().map(Vec::len).sum();
    assert_eq!(counts(&verify(&daemon, &[], 0)), [rows as u64, 0]);
}

#[test]
fn files_that_wait_or_were_refused_and_attributes_without_a_column_are_no_difference() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(feed([result(1, "a").set("colour", "red"), record("unheard_of", 1)]));
    daemon.reject(with_fault(&results(1..=2, "refused")));
    daemon.pause();
    daemon.push(results(1..=3, "waiting"));
    assert_eq!(counts(&verify(&daemon, &[], 0)), [1, 0]);
}

#[test]
fn a_record_answers_only_for_the_attributes_that_it_has() {
    let daemon = Daemon::running(Engine::Sqlite);
    let coded = |id, code| record("result", id).set("result_code", code);
    daemon.load(feed([result(1, "a").set("result_code", "x")]));
    daemon.load(feed([coded(1, "y").n(1), result(2, "a").set("result_code", "x"), coded(2, "y")]));
    daemon.load(feed([result(3, "a").without("n").without("ut")]));
    assert_eq!(counts(&verify(&daemon, &[], 0)), [3, 0]);
}

on_both_servers!(values_are_compared_as_their_columns_store_them);
fn values_are_compared_as_their_columns_store_them(engine: Engine) {
    let daemon = Daemon::new(engine);
    let common = "id INT UNSIGNED PRIMARY KEY, n INT, ut DATETIME(3), del ENUM('no', 'yes')";
    daemon.db.execute(&format!(
        "CREATE TABLE bettingoffer ({common}, odds FLOAT, odds_old DECIMAL(9,3),
           active ENUM('no', 'yes'), currency CHAR(10), volume INT(6) ZEROFILL,
           couponKey VARCHAR(20) CHARACTER SET latin1);
         CREATE TABLE event ({common}, startdate DATETIME(3))"
    ));
    let daemon = daemon.started();
    let offer = |id| {
        let prices = record("bettingoffer", id).set("odds", "2.10").set("odds_old", "1.5");
        prices.set("active", "yes").set("currency", "EUR").set("volume", 7).set("couponKey", "Åby")
    };
    let event = record("event", 1).set("startdate", "2026-03-21 15:00:00");
    daemon.load(feed((1..=6).map(offer).chain([event])));
    assert_eq!(counts(&verify(&daemon, &[], 0)), [7, 0]);

    let edits = [
        ("odds", "2.11"),
        ("odds_old", "1.501"),
        ("active", "'no'"),
        ("currency", "'eur'"),
        ("volume", "70"),
        ("couponKey", "'Aby'"),
    ];
    for (id, (column, value)) in (1..).zip(edits) {
        daemon.db.execute(&format!("UPDATE bettingoffer SET {column} = {value} WHERE id = {id}"));
    }
    daemon.db.execute("UPDATE event SET startdate = '2026-03-21 15:00:01'");
    let report = verify(&daemon, &[], 1);
    let found = differences(&report).into_iter().flat_map(|it| it["columns"].as_array().unwrap());
    let expected = edits.iter().map(|(column, _)| *column).chain(["startdate"]);
    assert_eq!(Vec::from_iter(found), Vec::from_iter(expected));
}
