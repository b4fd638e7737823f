//! The scoreboard's choice of matches.

use super::*;

/// Each match as `Home 1-0 Away`, or by its name if it has no two sides.
fn scoreboard_lines(daemon: &Daemon) -> Vec<String> {
    let (_, scores) = request_json(daemon, "GET", "/api/scoreboard", &[]);
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let line = |match_records: &Value| match &match_records["sides"].as_array().unwrap()[..] {
        [home, away] => {
            let [home, away] = [home, away].map(|side| (text(&side["name"]), text(&side["score"])));
            format!("{} {}-{} {}", home.0, home.1, away.1, away.0)
        }
        _ => text(&match_records["name"]),
    };
    scores["matches"].as_array().into_iter().flatten().map(line).collect()
}

#[track_caller]
fn wait_for_board(daemon: &Daemon, expected: &[&str]) {
    daemon.wait_for(&format!("the scoreboard to be {expected:?}"), || {
        scoreboard_lines(daemon) == expected
    });
}

on_every_engine!(live_matches_come_first_and_then_the_nearest_however_old);
fn live_matches_come_first_and_then_the_nearest_however_old(engine: Engine) {
    let daemon = Daemon::running(engine);
    let mut records = match_records(1, -9000, "finished", &[("Old", 1), ("Older", 1)]);
    for (id, side, code, goals) in [
        (901, 18, "ordinarytime", 1),
        (902, 17, "ordinarytime", 1),
        (903, 18, "penaltyshootout", 5),
        (904, 17, "penaltyshootout", 4),
        (905, 18, "finalresult", 6),
        (906, 17, "finalresult", 5),
    ] {
        records.push(crate::matches::result(id, side, code).set("value", goals));
    }
    daemon.load(feed(records));
    wait_for_board(&daemon, &["Old 1-1 Older"]);

    let mut records = match_records(2, -20, "inprogress", &[("Home", 3), ("Away", 0)]);
    records.extend(match_records(3, 2, "notstarted", &[("Next", 0), ("Up", 0)]));
    records.extend(match_records(4, -3, "finished", &[("First", 1), ("Second", 2), ("Third", 3)]));
    records
        .extend(match_records(5, -1, "inprogress", &[]).into_iter().map(|it| it.set("del", "yes")));
    records.extend((10..19).flat_map(|id| match_records(id, 6 - id, "finished", &[])));
    daemon.load(feed(records));
    let nearest = ["Event 14", "Event 13", "Event 12", "Event 11", "Event 10", "Event 4"];
    wait_for_board(&daemon, &[&["Home 3-0 Away"], &nearest[..], &["Next - Up"]].concat());

    // Matches that were never marked as finished do not crowd out today's.
    daemon.load(feed((20..30).flat_map(|id| match_records(id, -100 * id, "inprogress", &[]))));
    let live = ["Event 29", "Event 28", "Home 3-0 Away"];
    wait_for_board(&daemon, &[&live, &nearest[2..], &["Next - Up"]].concat());
}
