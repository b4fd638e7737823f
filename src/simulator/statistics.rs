//! A football match's statistics, which the provider sends as a standing of the event.

use fastrand::Rng;

use super::event::Event;
use super::record::{Record, Update};
use super::reference::{Kind, kind};
use super::script::Side;
use super::standings;

const MATCH_STATISTICS: u64 = 17;
/// The provider's codes for these are not known.
const FIGURES: [Kind; 4] = [
    kind(11, "Ball possession", "possession"),
    kind(12, "Shots on target", "shoton"),
    kind(13, "Shots off target", "shotoff"),
    kind(14, "Corners", "corner"),
];
const POSSESSION: usize = 0;
const ON_TARGET: usize = 1;

pub fn announce(update: &mut Update) {
    standings::announce_type(update, MATCH_STATISTICS, "Match statistics", &FIGURES);
}

/// By side, then by figure.
pub struct Statistics([[(u32, Record); FIGURES.len()]; 2]);

impl Statistics {
    pub fn open(update: &mut Update, event: &mut Event, clubs: [u64; 2]) -> Self {
        let standing = event.next_id();
        let owner = ("event", event.id);
        standings::create(update, standing, owner, MATCH_STATISTICS, "Match statistics");
        Self([0, 1].map(|side| {
            let place = event.next_id();
            standings::create_place(update, place, standing, clubs[side], side + 1);
            std::array::from_fn(|figure| {
                let value = if figure == POSSESSION { 50 } else { 0 };
                let id = event.next_id();
                (value, standings::create_figure(update, id, place, FIGURES[figure], value))
            })
        }))
    }

    pub fn count_goal(&mut self, update: &mut Update, side: Side) {
        self.add(update, side, ON_TARGET, 1);
    }

    /// A shot or a corner, which also wins the side a little possession.
    pub fn count_chance(&mut self, update: &mut Update, rng: &mut Rng, side: Side) {
        self.add(update, side, rng.u8(ON_TARGET as u8..FIGURES.len() as u8).into(), 1);
        self.add(update, side, POSSESSION, 1);
        self.add(update, 1 - side, POSSESSION, -1);
    }

    fn add(&mut self, update: &mut Update, side: Side, figure: usize, more: i32) {
        let (value, record) = &mut self.0[side][figure];
        *value = value.saturating_add_signed(more);
        update.change(record, &[("value", value)]);
    }
}
