//! Match documents, an undo and a purge, each through another node than the one that loaded.

use super::Site;
use crate::matches::{duel, get, offer, outcome};
use crate::support::*;

/// Far above the ids of the traffic's results.
pub const MATCH: i64 = 10_000_000;
/// More than one step of a purge takes.
const OFFERS: i64 = 1500;

pub fn documents_an_undo_and_a_purge_work_on_every_member(site: &Site) {
    let [first, second, third] = &site.nodes;
    let on_every_member = |what: &str, rows: &str, count: usize| {
        wait_for(what, || site.cluster.members.iter().all(|member| member.count(rows) == count));
    };
    let assert_scores = || {
        let cursor = get(first, "/api/changes?after=now")["next"].as_str().unwrap().to_owned();
        for node in &site.nodes {
            let game = get(node, &format!("/api/matches/{MATCH}?min={cursor}"));
            assert_eq!([&game["sides"][0]["score"], &game["sides"][1]["score"]], [2, 1]);
        }
    };
    // The match ended months ago.
    let odds =
        (1..=OFFERS).map(|id| offer(id, 1, 2.0)).chain([outcome(1, MATCH, ["1x2", "ord", "draw"])]);
    first.load(feed(duel(MATCH, "finished", &[("runningscore", [2, 1])]).into_iter().chain(odds)));
    assert_scores();

    let results = format!("result WHERE id > {MATCH}");
    on_every_member("the history", &format!("sports_backup.result_history WHERE id > {MATCH}"), 2);
    // Paused, since the statistics script counts results, and would take this for a feed write.
    first.pause();
    site.primary().execute(&format!("DELETE FROM {results}"));
    second.cli(&["backup", "restore", "--deleted-since", "2026-01-01", "--yes"]).succeeds();
    first.resume();
    on_every_member("the rows to be back", &results, 2);
    wait_for("the documents", || {
        get(first, &format!("/api/matches/{MATCH}"))["sides"][0]["score"] == 2
    });
    assert_scores();

    let before = get(first, "/api/changes?after=now")["next"].as_str().unwrap().to_owned();
    third.configure("retention.odds_after = '7d'");
    third.restart();
    on_every_member("the purge", "bettingoffer", 0);
    let last =
        get(first, &format!("/api/changes?after={before}&table=bettingoffer&id={OFFERS}&wait=30"));
    assert_eq!(last["changes"][0]["op"], "purge");
    site.wait_for_agreement();
    site.assert_nothing_was_blamed(site.primary());
}
