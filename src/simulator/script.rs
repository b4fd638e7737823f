//! What will happen in a match, and when.

use std::ops::Range;

use fastrand::Rng;

use super::clock::{MINUTE, PERIODS};

/// What a side scores in an average match.
pub const USUAL_GOALS: f64 = 1.4;
/// How long a goal stands before a review takes it back.
const REVIEW: u32 = 70;
const SUBSTITUTIONS: usize = 3;
/// Seconds between the kicks of a shoot-out.
const KICK_INTERVAL: u32 = 40;

/// 0 is the home side, and 1 the away side.
pub type Side = usize;

#[derive(Clone, Copy)]
pub enum Action {
    Lineups,
    MarketOpens,
    OddsMove,
    /// With an index into `PERIODS`.
    PeriodStarts(usize),
    PeriodEnds(usize),
    Goal(Side),
    Penalty {
        side: Side,
        is_scored: bool,
    },
    GoalUnderReview(Side),
    /// The goal under review is deleted.
    GoalWithdrawn,
    /// The goal under review stays, with another type.
    GoalCancelled,
    /// A shot or a corner, which only the statistics show.
    Chance(Side),
    Booking(Side),
    SendingOff(Side),
    Substitution(Side),
    ShootOutStarts,
    ShootOutKick {
        side: Side,
        is_scored: bool,
    },
    FinalWhistle,
}

/// Actions with their seconds since kick-off.
struct Script<'a> {
    rng: &'a mut Rng,
    actions: Vec<(u32, Action)>,
}

/// A match's actions in order, with their seconds on the match day's clock.
///
/// `index` counts the day's matches from 0. The first has an early goal, a withdrawn one and a
/// cancelled one, so that even a short demo shows them. Of every ten matches, the first ends in a
/// shoot-out and the fourth in extra time.
pub fn write(rng: &mut Rng, kick_off: u32, strength: [f64; 2], index: usize) -> Vec<(u32, Action)> {
    let before =
        [(rng.u32(1..10), Action::MarketOpens), (kick_off - rng.u32(20..40), Action::Lineups)];
    let mut script = Script { rng, actions: Vec::new() };
    script.add_ordinary_time(strength);
    if index == 0 {
        script.add(15..40, Action::Goal(0));
        script.add_review(3 * MINUTE..6 * MINUTE, Action::GoalWithdrawn);
        script.add_review(8 * MINUTE..12 * MINUTE, Action::GoalCancelled);
    } else if script.rng.u8(..5) == 0 {
        let verdict = if script.rng.bool() { Action::GoalWithdrawn } else { Action::GoalCancelled };
        script.add_review(3 * MINUTE..40 * MINUTE, verdict);
    }
    let end = match index % 10 {
        0 => {
            let level_at = script.add_extra_time(&[0, 1]);
            script.add_shoot_out(level_at)
        }
        3 => script.add_extra_time(&[1]),
        _ => PERIODS[1].end(),
    };
    script.actions.push((end, Action::FinalWhistle));

    let played = script.actions.into_iter().map(|(second, action)| (kick_off + second, action));
    let mut actions: Vec<_> = before.into_iter().chain(played).collect();
    let mut moves = rng.u32(10..30);
    while moves < kick_off + PERIODS[1].end() {
        actions.push((moves, Action::OddsMove));
        moves += rng.u32(5..35);
    }
    actions.sort_by_key(|(second, _)| *second);
    actions
}

impl Script<'_> {
    fn add(&mut self, within: Range<u32>, action: Action) -> u32 {
        let second = self.rng.u32(within);
        self.actions.push((second, action));
        second
    }

    /// Returns the seconds in which its ball is in play.
    fn add_period(&mut self, index: usize) -> Range<u32> {
        let (start, end) = (PERIODS[index].start(), PERIODS[index].end());
        self.actions
            .extend([(start, Action::PeriodStarts(index)), (end, Action::PeriodEnds(index))]);
        start + 1..end
    }

    fn add_ordinary_time(&mut self, strength: [f64; 2]) {
        let halves = [0, 1].map(|half| self.add_period(half));
        for side in [0, 1] {
            let per_match = [
                (0.9 * strength[side], Action::Goal(side)),
                (0.1 * strength[side], Action::Penalty { side, is_scored: true }),
                (0.05, Action::Penalty { side, is_scored: false }),
                (6.0 * strength[side], Action::Chance(side)),
                (1.8, Action::Booking(side)),
                (0.1, Action::SendingOff(side)),
            ];
            for minute in 0..90 {
                for (expected, action) in per_match {
                    if self.rng.f64() < expected / 90.0 {
                        self.add(halves[minute / 45].clone(), action);
                    }
                }
            }
            for _ in 0..SUBSTITUTIONS {
                self.add(halves[1].clone(), Action::Substitution(side));
            }
        }
        let side = usize::from(self.rng.bool());
        self.add(halves[1].end - 2 * MINUTE..halves[1].end, Action::Booking(side));
    }

    fn add_review(&mut self, within: Range<u32>, verdict: Action) {
        let side = usize::from(self.rng.bool());
        let scored = self.add(within, Action::GoalUnderReview(side));
        self.actions.push((scored + REVIEW, verdict));
    }

    /// Lets the trailing side draw level first. Returns when extra time ends.
    fn add_extra_time(&mut self, scorers: &[Side]) -> u32 {
        let mut goals = [0, 0];
        for (_, action) in &self.actions {
            if let Action::Goal(side) | Action::Penalty { side, is_scored: true } = *action {
                goals[side] += 1;
            }
        }
        for side in [0, 1] {
            for _ in goals[side]..goals[1 - side] {
                self.add(PERIODS[1].start() + 1..PERIODS[1].end(), Action::Goal(side));
            }
        }
        let halves = [2, 3].map(|period| self.add_period(period));
        for (half, side) in halves.into_iter().zip(scorers) {
            self.add(half, Action::Goal(*side));
        }
        PERIODS[3].end()
    }

    /// Five kicks each, and only the last one misses. Returns when it ends.
    fn add_shoot_out(&mut self, after: u32) -> u32 {
        let (start, first) = (after + 4 * MINUTE, usize::from(self.rng.bool()));
        self.actions.push((start, Action::ShootOutStarts));
        for kick in 1..=10 {
            let side = (first + kick as usize) % 2;
            let action = Action::ShootOutKick { side, is_scored: kick < 10 };
            self.actions.push((start + kick * KICK_INTERVAL, action));
        }
        start + 11 * KICK_INTERVAL
    }
}
