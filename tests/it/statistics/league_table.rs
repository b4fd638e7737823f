//! The shipped script against a full recomputation that shares nothing with it.

use std::collections::BTreeMap;

use super::with_script;
use crate::support::*;

const SETUP: &str = include_str!("../../../schema/examples/league_table_setup.sql");
const SCRIPT: &str = include_str!("../../../schema/examples/league_table.sql");
const MATCHES: i64 = 60;

#[derive(Clone)]
struct Match {
    stage: i64,
    teams: [i64; 2],
    goals: [Option<i64>; 2],
    day: i64,
    is_finished: bool,
    is_deleted: bool,
}

impl Match {
    fn random(rng: &mut fastrand::Rng) -> Self {
        let home = rng.i64(0..4);
        Self {
            stage: rng.i64(1..3),
            teams: [home, (home + rng.i64(1..4)) % 4],
            goals: [0, 1].map(|_| (rng.u8(..12) > 0).then(|| rng.i64(0..4))),
            day: rng.i64(10..29),
            is_finished: rng.u8(..6) > 0,
            is_deleted: rng.u8(..10) == 0,
        }
    }

    /// Its event, its two sides and its two results.
    fn records(&self, id: i64, n: i64) -> [Vec<Record>; 3] {
        let event = record("event", id)
            .set("tournament_stageFK", self.stage)
            .set("startdate", format!("2026-03-{}", self.day))
            .set("status_type", if self.is_finished { "finished" } else { "inprogress" })
            .set("del", if self.is_deleted { "yes" } else { "no" });
        let side = |at: usize| {
            let side = record("event_participant", 2 * id + at as i64);
            side.set("eventFK", id).set("participantFK", self.teams[at]).n(n)
        };
        let result = |at: usize| {
            let value = self.goals[at].map_or("+2:33".into(), |goals| goals.to_string());
            let result = record("result", 2 * id + at as i64).set("result_code", "finalresult");
            result.set("event_participantsFK", 2 * id + at as i64).set("value", value).n(n)
        };
        [vec![event.n(n)], vec![side(0), side(1)], vec![result(0), result(1)]]
    }
}

fn recomputed(matches: &[Match]) -> Vec<String> {
    let mut newest_first: Vec<_> =
        matches.iter().filter(|it| it.is_finished && !it.is_deleted).collect();
    newest_first.sort_by_key(|it| it.day);
    let mut teams = BTreeMap::<_, (String, i64, i64)>::new();
    for played in newest_first.into_iter().rev() {
        let [Some(home), Some(away)] = played.goals else { continue };
        for (team, scored, conceded) in
            [(played.teams[0], home, away), (played.teams[1], away, home)]
        {
            let (outcomes, goals_for, goals_against) =
                teams.entry((played.stage, team)).or_default();
            outcomes.push(['L', 'D', 'W'][(scored.cmp(&conceded) as i8 + 1) as usize]);
            (*goals_for, *goals_against) = (*goals_for + scored, *goals_against + conceded);
        }
    }
    let line = |((stage, team), (outcomes, scored, conceded)): ((i64, i64), (String, i64, i64))| {
        let [won, drawn, lost] = ['W', 'D', 'L'].map(|outcome| outcomes.matches(outcome).count());
        let (played, points) = (outcomes.len(), 3 * won + drawn);
        format!(
            "{stage} {team} {played} {won} {drawn} {lost} {scored} {conceded} {points} {outcomes:.5}"
        )
    };
    teams.into_iter().map(line).collect()
}

on_every_engine!(the_league_table_equals_a_full_recomputation_after_any_corrections);
fn the_league_table_equals_a_full_recomputation_after_any_corrections(engine: Engine) {
    let daemon = with_script(engine, SCRIPT, "track = ['event', 'event_participants', 'result']");
    daemon.db.execute(SETUP);
    let mut rng = fastrand::Rng::with_seed(7);
    let mut matches: Vec<_> = (0..MATCHES).map(|_| Match::random(&mut rng)).collect();
    // Children first, as the feed may send them.
    for part in (0..3).rev() {
        daemon.load(feed((0..).zip(&matches).flat_map(|(id, it)| it.records(id, 0)[part].clone())));
    }
    for n in 1..=12 {
        daemon.wait_for("a run", || daemon.db.count("feedkeeper_changes") == 0);
        let columns = "tournament_stageFK, participantFK, played, won, drawn, lost, goals_for, goals_against, points, form";
        let sql = format!("SELECT CONCAT_WS(' ', {columns}) FROM league_table ORDER BY 1");
        assert_eq!(daemon.db.column(&sql), recomputed(&matches), "before round {n}");

        // Only the changed part is sent, so each of the script's ways to find a match is needed.
        let part = n as usize % 3;
        let corrections = rng.choose_multiple(0..MATCHES, 8).into_iter().flat_map(|id| {
            let (old, new) = (&mut matches[id as usize], Match::random(&mut rng));
            *old = match part {
                0 => Match { teams: old.teams, goals: old.goals, ..new },
                1 => Match { teams: new.teams, ..*old },
                _ => Match { goals: new.goals, ..*old },
            };
            old.records(id, n)[part].clone()
        });
        daemon.load(feed(corrections.collect::<Vec<_>>()));
    }
}
