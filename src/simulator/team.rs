//! One side of a match: its players and its results.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::record::{Record, Update};
use super::reference::{self, Kind, LINEUP};
use super::{event, logo, names};

/// Clubs and players share one table, so players are numbered above every club.
const FIRST_PLAYER: u64 = 100_000;
const GOALKEEPER: u64 = 1;

pub struct Team {
    pub id: u64,
    /// The shirts of the outfield players.
    on_pitch: Vec<u64>,
    next_substitute: u64,
    booked: Vec<u64>,
    /// By the result's type.
    results: BTreeMap<u64, (u32, Record)>,
}

impl Team {
    /// As in the real feed, the score exists as 0 long before kick-off.
    pub fn announce(update: &mut Update, id: u64, name: &str, event: u64, number: usize) -> Self {
        event::create_participant(update, id, name, "team");
        event::create_side(update, event, number, id);
        logo::announce(update, id);
        reference::translate(update, "participant", id, &format!("FC {}", names::town(name)));
        let mut team = Self {
            id,
            on_pitch: (2..=11).collect(),
            next_substitute: 12,
            booked: Vec::new(),
            results: BTreeMap::new(),
        };
        team.set_result(update, reference::ORDINARY_TIME, 0);
        team.set_result(update, reference::RUNNING_SCORE, 0);
        team
    }

    pub fn result(&self, kind: Kind) -> u32 {
        self.results.get(&kind.id).map_or(0, |(goals, _)| *goals)
    }

    pub fn set_result(&mut self, update: &mut Update, kind: Kind, goals: u32) {
        if let Some((stored, record)) = self.results.get_mut(&kind.id) {
            *stored = goals;
            return update.change(record, &[("value", &goals)]);
        }
        let record = event::create_result(update, self.id * 10 + kind.id, self.id, kind, &goals);
        self.results.insert(kind.id, (goals, record));
    }

    pub fn add_to_result(&mut self, update: &mut Update, kind: Kind, goals: i32) {
        self.set_result(update, kind, self.result(kind).saturating_add_signed(goals));
    }

    pub fn announce_lineup(&self, update: &mut Update, rng: &mut Rng) {
        let roles = LINEUP.into_iter().flat_map(|(role, count)| std::iter::repeat_n(role, count));
        for (place, role) in (1..).zip(roles) {
            let name = names::player(rng);
            event::create_player(update, self.player(place), &name, self.id, role, place);
        }
    }

    /// Two different outfield players. [`Self::remove_picked`] removes the first.
    pub fn pick(&mut self, rng: &mut Rng) -> [u64; 2] {
        rng.shuffle(&mut self.on_pitch);
        let mut shirts = self.on_pitch.iter().rev().copied();
        [0, 1].map(|_| self.player(shirts.next().unwrap_or(GOALKEEPER)))
    }

    pub fn remove_picked(&mut self) {
        self.on_pitch.pop();
    }

    /// Returns the player who replaces the picked one.
    pub fn replace_picked(&mut self) -> u64 {
        self.remove_picked();
        self.on_pitch.push(self.next_substitute);
        self.next_substitute += 1;
        self.player(self.next_substitute - 1)
    }

    /// Returns whether the player was booked before.
    pub fn book(&mut self, player: u64) -> bool {
        let was_booked = self.booked.contains(&player);
        self.booked.push(player);
        was_booked
    }

    fn player(&self, shirt: u64) -> u64 {
        FIRST_PLAYER + self.id * 100 + shirt
    }
}
