//! The matches that every day has beside its league: other sports, and football that does not end
//! normally. Each follows a fixed script, so its result is the same for every seed.
//!
//! Where the provider's id for a status or a result type is not known, one from 900 up stands in.

mod football;
mod hockey;
mod race;
mod tennis;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use jiff::civil::DateTime;

use super::clock::MINUTE;
use super::event::{self, Event};
use super::logo;
use super::record::{Record, Update};
use super::reference::{self, Competition, Kind};
use super::script::Side;

/// With the first of the league's matches, so that a demo shows them at once.
const START: u32 = MINUTE;

/// Adds their fixtures to `opening`. Gives each later update with its second on the day's clock.
pub fn write(opening: &mut Update, start: DateTime) -> Vec<(u32, String)> {
    let mut day = Day { opening, start, updates: Vec::new() };
    for play in [hockey::play, tennis::play, race::play, football::play] {
        play(&mut day);
    }
    day.updates
}

struct Day<'a> {
    opening: &'a mut Update,
    start: DateTime,
    updates: Vec<(u32, String)>,
}

impl Day<'_> {
    fn time(&self, second: u32) -> DateTime {
        self.start.saturating_add(Duration::from_secs(second.into()))
    }

    fn announce(&mut self, competition: &Competition) {
        reference::announce_competition(self.opening, competition, self.start);
        reference::announce_stage(
            self.opening,
            competition,
            competition.id,
            competition.name,
            self.start,
        );
    }

    /// Each side is a name and a participant's type.
    fn add(
        &mut self,
        id: u64,
        name: &str,
        competition: &Competition,
        sides: &[(&str, &str)],
    ) -> Game {
        let start = self.time(START);
        let mut event = Event::announce(self.opening, id, name, competition.id, start);
        event.property(self.opening, "Live", &"yes");
        let sides = (1..).zip(sides).map(|(number, (name, kind))| {
            let side = event.next_id();
            event::create_participant(self.opening, side, name, kind);
            event::create_side(self.opening, id, number, side);
            if *kind == "team" {
                logo::announce(self.opening, side);
            }
            side
        });
        Game { sides: sides.collect(), event, results: BTreeMap::new() }
    }

    /// Sends as one update what `write` changes, so many seconds after the matches' start.
    fn at(&mut self, second: u32, write: impl FnOnce(&mut Update)) {
        let mut update = Update::at(self.time(START + second));
        write(&mut update);
        self.updates.push((START + second, update.into_xml()));
    }
}

struct Game {
    event: Event,
    sides: Vec<u64>,
    /// By side, then by the result's type.
    results: BTreeMap<(Side, u64), (String, Record)>,
}

impl Game {
    fn start(&mut self, update: &mut Update, status: Kind) {
        self.event.set_status(update, status);
        self.event.instant(update, "GameStarted");
    }

    fn finish(&mut self, update: &mut Update, status: Kind) {
        self.event.set_status(update, status);
        self.event.instant(update, "GameEnded");
    }

    fn score(&self, side: Side, kind: Kind) -> u32 {
        self.results.get(&(side, kind.id)).and_then(|(value, _)| value.parse().ok()).unwrap_or(0)
    }

    fn set(&mut self, update: &mut Update, side: Side, kind: Kind, value: &dyn Display) {
        if let Some((stored, record)) = self.results.get_mut(&(side, kind.id)) {
            *stored = value.to_string();
            return update.change(record, &[("value", value)]);
        }
        let record =
            event::create_result(update, self.event.next_id(), self.sides[side], kind, value);
        self.results.insert((side, kind.id), (value.to_string(), record));
    }

    fn set_both(&mut self, update: &mut Update, kind: Kind, values: [impl Display; 2]) {
        for (side, value) in values.iter().enumerate() {
            self.set(update, side, kind, value);
        }
    }

    /// Gives both sides these results at 0.
    fn open(&mut self, update: &mut Update, kinds: &[Kind]) {
        kinds.iter().for_each(|kind| self.set_both(update, *kind, [0, 0]));
    }

    fn add_one(&mut self, update: &mut Update, side: Side, kinds: &[Kind]) {
        for kind in kinds {
            self.set(update, side, *kind, &(self.score(side, *kind) + 1));
        }
    }
}
