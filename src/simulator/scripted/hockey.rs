//! An ice hockey game that is level after overtime, and goes to a shoot-out.

use fastrand::Rng;

use super::Day;
use crate::simulator::clock::MINUTE;
use crate::simulator::reference::{
    self, AFTER_PENALTIES, ASSIST, Competition, EXTRA_TIME, FINAL_RESULT, GOAL, KICK_MISSED,
    KICK_SCORED, Kind, NORVALE, ORDINARY_TIME, PENALTIES, PENALTY, RUNNING_SCORE, SHOOT_OUT, kind,
};
use crate::simulator::script::Side;
use crate::simulator::{event, names};

const LEAGUE: Competition = Competition {
    id: 1001,
    name: ["Ice League", "Eisliga"],
    sport: reference::ICE_HOCKEY,
    country: NORVALE,
};
const TEAMS: [&str; 2] = ["Frostvik Lynx", "Rimeholt Owls"];

/// Each period's status, its result, and the game clock's seconds at its start.
const PERIODS: [(Kind, Kind, u32); 4] = [
    (kind(901, "1st period", "inprogress"), kind(51, "Period 1", "period1"), 0),
    (kind(902, "2nd period", "inprogress"), kind(52, "Period 2", "period2"), 20 * MINUTE),
    (kind(903, "3rd period", "inprogress"), kind(53, "Period 3", "period3"), 40 * MINUTE),
    (kind(904, "Overtime", "inprogress"), EXTRA_TIME, 60 * MINUTE),
];
const OVERTIME_ENDS: u32 = 65 * MINUTE;
const INTERMISSION: u32 = 5 * MINUTE;

const POWER_PLAY_GOAL: Kind = kind(21, "Power play goal", "goal");
const SHORT_HANDED_GOAL: Kind = kind(22, "Short-handed goal", "goal");
const SUSPENSION: Kind = kind(23, "2 min suspension", "card");
const SECOND_ASSIST: Kind = kind(35, "Second assist", "assist");
const STARTER: Kind = kind(14, "Starter", "athlete");
const LINEUP: [(Kind, usize); 3] =
    [(STARTER, 6), (reference::SUBSTITUTE, 4), (reference::COACH, 1)];

/// The game clock's seconds, the side, and each incident with its player's place in the line-up.
type Play = (u32, Side, &'static [(Kind, usize)]);
const PLAYS: [Play; 7] = [
    (43, 0, &[(GOAL, 3), (ASSIST, 4), (SECOND_ASSIST, 1)]),
    (310, 0, &[(SUSPENSION, 2)]),
    (385, 1, &[(POWER_PLAY_GOAL, 5), (ASSIST, 3)]),
    (1262, 0, &[(SUSPENSION, 7)]),
    (1325, 0, &[(SHORT_HANDED_GOAL, 4)]),
    (2710, 1, &[(SUSPENSION, 1)]),
    (3434, 1, &[(PENALTY, 4)]),
];
/// The sides shoot in turn.
const SHOTS: [bool; 6] = [true, true, false, false, false, true];
const SHOT_INTERVAL: u32 = 30;

pub(super) fn play(day: &mut Day) {
    day.announce(&LEAGUE);
    reference::announce_statuses(day.opening, &PERIODS.map(|it| it.0));
    reference::announce_results(day.opening, &PERIODS.map(|it| it.1)[..3]);
    let incidents = [POWER_PLAY_GOAL, SHORT_HANDED_GOAL, SUSPENSION, SECOND_ASSIST];
    reference::announce_incidents(day.opening, &incidents);
    day.opening.create("lineup_type", STARTER.id, &[("name", &STARTER.name)]);

    let mut game = day.add(1001, &TEAMS.join("-"), &LEAGUE, &TEAMS.map(|team| (team, "team")));
    let mut rng = Rng::with_seed(game.event.id);
    game.open(day.opening, &[ORDINARY_TIME, RUNNING_SCORE]);
    game.event.set_venue(day.opening, "Frostvik Ice Hall", NORVALE);
    game.event.set_referee(day.opening, &names::player(&mut rng));
    let players = [0, 1].map(|side| {
        let roles = LINEUP.into_iter().flat_map(|(role, count)| std::iter::repeat_n(role, count));
        Vec::from_iter((1..).zip(roles).map(|(shirt, role)| {
            let (id, name) = (game.event.next_id(), names::player(&mut rng));
            event::create_player(day.opening, id, &name, game.sides[side], role, shirt);
            id
        }))
    });

    for (index, (status, period, start)) in PERIODS.into_iter().enumerate() {
        let breaks = index as u32 * INTERMISSION;
        let end = PERIODS.get(index + 1).map_or(OVERTIME_ENDS, |next| next.2);
        day.at(start + breaks, |update| {
            if index == 0 {
                game.start(update, status);
            }
            game.event.set_status(update, status);
            game.open(update, &[period]);
        });
        for (second, side, incidents) in PLAYS.into_iter().filter(|it| (start..end).contains(&it.0))
        {
            day.at(second + breaks, |update| {
                for &(kind, place) in incidents {
                    let player = players[side][place];
                    game.event.incident(update, game.sides[side], kind, (second, 0), player);
                    if kind.code == GOAL.code {
                        game.add_one(update, side, &[period, ORDINARY_TIME, RUNNING_SCORE]);
                    }
                }
            });
        }
    }

    let mut now = OVERTIME_ENDS + PERIODS.len() as u32 * INTERMISSION;
    day.at(now, |update| {
        game.event.set_status(update, PENALTIES);
        game.open(update, &[SHOOT_OUT]);
    });
    for (shot, is_scored) in SHOTS.into_iter().enumerate() {
        let (side, kind) = (shot % 2, if is_scored { KICK_SCORED } else { KICK_MISSED });
        let player = players[side][3 + shot / 2];
        now += SHOT_INTERVAL;
        day.at(now, |update| {
            game.event.incident(update, game.sides[side], kind, (OVERTIME_ENDS, 0), player);
            if is_scored {
                game.add_one(update, side, &[SHOOT_OUT]);
            }
        });
    }
    day.at(now + SHOT_INTERVAL, |update| {
        game.finish(update, AFTER_PENALTIES);
        let total = |side| game.score(side, RUNNING_SCORE) + game.score(side, SHOOT_OUT);
        game.set_both(update, FINAL_RESULT, [0, 1].map(total));
    });
}
