//! A singles match with a tiebreak, and a doubles match.

use super::{Day, Game};
use crate::simulator::reference::{self, Competition, FINAL_RESULT, FINISHED, Kind, ORESIA, kind};

const OPEN: Competition = Competition {
    id: 1002,
    name: ["Harbour Open", "Hafenturnier"],
    sport: reference::TENNIS,
    country: ORESIA,
};

const SETS_WON: Kind = kind(910, "Sets won", "setswon");
const GAME_SCORE: Kind = kind(911, "Game score", "gamescore");
/// Each set's status, its games and its tiebreak.
const SETS: [[Kind; 3]; 3] = [
    [
        kind(911, "1st set", "inprogress"),
        kind(912, "Set 1", "set1"),
        kind(915, "Tiebreak 1", "tiebreak1"),
    ],
    [
        kind(912, "2nd set", "inprogress"),
        kind(913, "Set 2", "set2"),
        kind(916, "Tiebreak 2", "tiebreak2"),
    ],
    [
        kind(913, "3rd set", "inprogress"),
        kind(914, "Set 3", "set3"),
        kind(917, "Tiebreak 3", "tiebreak3"),
    ],
];

/// Who wins each game of each set, as the provider names the sides: 6-4 6-7 6-3, and 3-6 4-6.
const SINGLES: [&str; 3] = ["ababaababa", "babababababab", "aabababaa"];
const DOUBLES: [&str; 2] = ["babbababb", "ababbababb"];
/// The points of a game's winner and loser when it is half over, in rotation.
const POINTS: [[&str; 2]; 4] = [["30", "15"], ["40", "30"], ["15", "0"], ["30", "40"]];
const TIEBREAK_GAME: usize = 12;
const TIEBREAK: [u32; 2] = [7, 5];
const HALF_A_GAME: u32 = 75;

pub(super) fn play(day: &mut Day) {
    day.announce(&OPEN);
    reference::announce_statuses(day.opening, &SETS.map(|it| it[0]));
    reference::announce_results(day.opening, &[SETS_WON, GAME_SCORE]);
    SETS.iter().for_each(|set| reference::announce_results(day.opening, &set[1..]));

    let players = ["Teo Marchetto", "Jonas Ødegrav"];
    let singles = day.add(1002, &players.join("-"), &OPEN, &players.map(|it| (it, "athlete")));
    play_sets(day, singles, &SINGLES);

    // Numbers 1 and 3 play 2 and 4, and the results hang on 1 and 2.
    let players = ["Ivo Brandvik", "Luc Desmarin", "Pau Corvell", "Nils Ekvold"];
    let name = "Brandvik/Corvell-Desmarin/Ekvold";
    let mut doubles = day.add(1003, name, &OPEN, &players.map(|it| (it, "athlete")));
    for (side, team) in doubles.sides.iter().zip(["a", "b", "a", "b"]) {
        let side = ("event_participants", *side);
        doubles.event.property_of(day.opening, side, "metadata", "Team", &team);
    }
    play_sets(day, doubles, &DOUBLES);
}

/// Whoever wins a set's last game wins the set, and likewise the match.
fn play_sets(day: &mut Day, mut game: Game, sets: &[&str]) {
    game.event.property(day.opening, "BestOf", &SETS.len());
    game.open(day.opening, &[SETS_WON]);
    let (mut now, mut winner) = (0, 0);
    for (winners, [status, set, tiebreak]) in sets.iter().zip(SETS) {
        day.at(now, |update| {
            if now == 0 {
                game.start(update, status);
            }
            game.event.set_status(update, status);
            game.open(update, &[set, GAME_SCORE]);
        });
        for (index, letter) in winners.chars().enumerate() {
            winner = usize::from(letter == 'b');
            if index != TIEBREAK_GAME {
                let points = [0, 1].map(|side| POINTS[index % POINTS.len()][side ^ winner]);
                day.at(now + HALF_A_GAME, |update| game.set_both(update, GAME_SCORE, points));
            }
            now += 2 * HALF_A_GAME;
            day.at(now, |update| {
                game.open(update, &[GAME_SCORE]);
                game.add_one(update, winner, &[set]);
                if index == TIEBREAK_GAME {
                    game.set_both(update, tiebreak, [0, 1].map(|side| TIEBREAK[side ^ winner]));
                }
                if index + 1 == winners.len() {
                    game.add_one(update, winner, &[SETS_WON]);
                }
            });
        }
        now += HALF_A_GAME;
    }
    day.at(now, |update| {
        game.finish(update, FINISHED);
        game.set_both(update, FINAL_RESULT, [0, 1].map(|side| game.score(side, SETS_WON)));
        game.event.property(update, "Winner", &["a", "b"][winner]);
    });
}
