//! An abandoned match and a postponed one. The provider lists both as `notstarted`.

use super::Day;
use crate::simulator::clock::{self, MINUTE};
use crate::simulator::reference::{
    self, Competition, GOAL, Kind, NORVALE, ORDINARY_TIME, PERIOD_NAMES, RUNNING_SCORE, SOCCER,
    kind,
};
use crate::simulator::script::Side;

const CUP: Competition =
    Competition {
        id: 1004, name: ["Coastal Cup", "Küstenpokal"], sport: SOCCER, country: NORVALE
    };
const POSTPONED: Kind = kind(5, "Postponed", "notstarted");
const ABANDONED: Kind = kind(930, "Abandoned", "notstarted");

/// The second of each, and who scores it.
const GOALS: [(u32, Side); 3] = [(70, 0), (200, 1), (410, 0)];
const ABANDONED_AT: u32 = 9 * MINUTE;

pub(super) fn play(day: &mut Day) {
    day.announce(&CUP);
    reference::announce_statuses(day.opening, &[POSTPONED, ABANDONED]);
    let ties = [(1005, ["Brønnvik", "Łęgowo"]), (1006, ["Saltcote", "İnceköy"])];
    let [mut abandoned, mut postponed] = ties.map(|(id, clubs)| {
        let mut game = day.add(id, &clubs.join("-"), &CUP, &clubs.map(|club| (club, "team")));
        game.open(day.opening, &[ORDINARY_TIME, RUNNING_SCORE]);
        game
    });

    day.at(0, |update| postponed.event.set_status(update, POSTPONED));
    day.at(0, |update| abandoned.start(update, PERIOD_NAMES[0].0));
    for (second, side) in GOALS {
        day.at(second, |update| {
            // 0 says that the scorer is not known.
            abandoned.event.incident(
                update,
                abandoned.sides[side],
                GOAL,
                clock::minute_at(second),
                0,
            );
            abandoned.add_one(update, side, &[ORDINARY_TIME, RUNNING_SCORE]);
        });
    }
    day.at(ABANDONED_AT, |update| abandoned.event.set_status(update, ABANDONED));
}
