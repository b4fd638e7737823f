//! What will happen in a match, and when. Times are seconds on the match day's clock.

use fastrand::Rng;

pub const MINUTE: u32 = 60;
const HALF: u32 = 45 * MINUTE;
const BREAK: u32 = 15 * MINUTE;
/// What a side scores in an average match.
pub const USUAL_GOALS: f64 = 1.4;
/// How long a goal stands before a review withdraws it.
const REVIEW: u32 = 70;

/// 0 is the home side, and 1 the away side.
pub type Side = usize;

#[derive(Clone, Copy)]
pub enum Action {
    Lineups,
    MarketOpens,
    OddsMove,
    KickOff,
    Goal(Side),
    GoalUnderReview(Side),
    GoalWithdrawn,
    Booking(Side),
    SendingOff(Side),
    HalfTime,
    SecondHalf,
    FullTime,
}

/// The seconds of play by `now`, in a match that starts at `kick_off`.
pub fn played(kick_off: u32, now: u32) -> u32 {
    let since = now.saturating_sub(kick_off);
    since.min(HALF) + since.saturating_sub(HALF + BREAK).min(HALF)
}

/// The share of the match that is still to be played.
pub fn remaining(kick_off: u32, now: u32) -> f64 {
    1.0 - f64::from(played(kick_off, now)) / f64::from(2 * HALF)
}

/// A match's actions in order. The first match always has an early goal and a withdrawn one,
/// so that even a short demo shows both.
pub fn write(
    rng: &mut Rng,
    kick_off: u32,
    strength: [f64; 2],
    is_first_match: bool,
) -> Vec<(u32, Action)> {
    let full_time = kick_off + 2 * HALF + BREAK;
    let mut script = vec![
        (rng.u32(1..10), Action::MarketOpens),
        (kick_off - rng.u32(20..40), Action::Lineups),
        (kick_off, Action::KickOff),
        (kick_off + HALF, Action::HalfTime),
        (kick_off + HALF + BREAK, Action::SecondHalf),
        (full_time, Action::FullTime),
    ];
    if is_first_match {
        script.push((kick_off + rng.u32(15..40), Action::Goal(0)));
    }
    if is_first_match || rng.u8(..5) == 0 {
        let scored = kick_off + rng.u32(3 * MINUTE..if is_first_match { 6 } else { 40 } * MINUTE);
        script.push((scored, Action::GoalUnderReview(usize::from(rng.bool()))));
        script.push((scored + REVIEW, Action::GoalWithdrawn));
    }
    for minute in 0..90 {
        let from = kick_off + minute * MINUTE + if minute < 45 { 0 } else { BREAK };
        for side in [0, 1] {
            let per_match = [
                (strength[side], Action::Goal(side)),
                (1.8, Action::Booking(side)),
                (0.1, Action::SendingOff(side)),
            ];
            for (expected, action) in per_match {
                if rng.f64() < expected / 90.0 {
                    script.push((from + rng.u32(1..MINUTE), action));
                }
            }
        }
    }
    let mut moves = rng.u32(10..30);
    while moves < full_time {
        script.push((moves, Action::OddsMove));
        moves += rng.u32(5..35);
    }
    script.sort_by_key(|(second, _)| *second);
    script
}
