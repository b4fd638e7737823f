//! A cycling stage, with ranks that change on the way.

use super::Day;
use crate::simulator::reference::{self, Competition, FINISHED, Kind, ORESIA, kind};

const TOUR: Competition = Competition {
    id: 1003,
    name: ["Tour of Øresia", "Øresien-Rundfahrt"],
    sport: reference::CYCLING,
    country: ORESIA,
};
const UNDER_WAY: Kind = kind(920, "In progress", "inprogress");
const RANK: Kind = kind(100, "Rank", "rank");
const DURATION: Kind = kind(101, "Duration", "duration");

/// As in the real feed, the first is a group and gets no rank.
const ENTRANTS: [(&str, &str); 7] = [
    ("Peloton", "undefined"),
    ("Émile Varnier", "athlete"),
    ("Koen Dravers", "athlete"),
    ("Iker Zubelar", "athlete"),
    ("Matej Hrovin", "athlete"),
    ("Sindre Åsvoll", "athlete"),
    ("Bruno Taveiro", "athlete"),
];

/// The riders in order, by their place among the entrants: the leader's time, and the others' gaps.
type Order = [(usize, &'static str); 6];
/// The second at which each order is sent. The last is the result.
const ORDERS: [(u32, Order); 3] = [
    (55, [(1, "0:48"), (2, "+0:01"), (5, "+0:01"), (3, "+0:03"), (6, "+0:04"), (4, "+0:06")]),
    (960, [(5, "15:04"), (3, "+0:06"), (1, "+0:21"), (2, "+0:21"), (4, "+0:47"), (6, "+0:52")]),
    (2520, [(3, "38:12"), (5, "+0:04"), (2, "+0:31"), (1, "+1:10"), (6, "+2:33"), (4, "+2:33")]),
];

pub(super) fn play(day: &mut Day) {
    day.announce(&TOUR);
    reference::announce_statuses(day.opening, &[UNDER_WAY]);
    reference::announce_results(day.opening, &[RANK, DURATION]);
    let mut race = day.add(1004, "Stage 1", &TOUR, &ENTRANTS);
    race.event.property(day.opening, "Kilometers", &28.5);

    day.at(0, |update| race.start(update, UNDER_WAY));
    for (sent, (second, order)) in (1..).zip(ORDERS) {
        day.at(second, |update| {
            for (rank, (rider, duration)) in (1..).zip(order) {
                race.set(update, rider, RANK, &rank);
                race.set(update, rider, DURATION, &duration);
            }
            if sent == ORDERS.len() {
                race.finish(update, FINISHED);
            }
        });
    }
}
