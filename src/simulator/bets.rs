//! What can be bet on, and how likely each bet is.

use std::ops::RangeInclusive;

/// More goals than this for one side are too unlikely to move a price.
const MAX_GOALS: u32 = 9;

#[derive(Clone, Copy)]
pub struct Bet {
    pub kind: &'static str,
    pub scope: &'static str,
    pub subtype: &'static str,
    /// The side that is backed, counted from 1.
    pub backs: usize,
    pub line: f64,
    wins: fn(u32, u32) -> bool,
}

const fn bet(kind: &'static str, subtype: &'static str, wins: fn(u32, u32) -> bool) -> Bet {
    Bet { kind, scope: "ord", subtype, backs: 0, line: 0.0, wins }
}

const HOME: Bet = Bet { backs: 1, ..bet("1x2", "win", |home, away| home > away) };
const DRAW: Bet = bet("1x2", "draw", |home, away| home == away);
const AWAY: Bet = Bet { backs: 2, ..bet("1x2", "win", |home, away| home < away) };

pub const BETS: [Bet; 13] = [
    HOME,
    DRAW,
    AWAY,
    Bet { line: 2.5, ..bet("ou", "over", |home, away| home + away > 2) },
    Bet { line: 2.5, ..bet("ou", "under", |home, away| home + away < 3) },
    bet("bts", "yes", |home, away| home * away > 0),
    bet("bts", "no", |home, away| home * away == 0),
    Bet { scope: "1h", ..HOME },
    Bet { scope: "1h", ..DRAW },
    Bet { scope: "1h", ..AWAY },
    Bet { scope: "2h", ..HOME },
    Bet { scope: "2h", ..DRAW },
    Bet { scope: "2h", ..AWAY },
];

/// What the providers know when they set a price. Goals are by half, then by side.
pub struct MatchState {
    pub scored: [[u32; 2]; 2],
    pub to_come: [[f64; 2]; 2],
    pub live: bool,
}

impl Bet {
    /// The halves whose goals decide it.
    pub fn halves(&self) -> RangeInclusive<usize> {
        match self.scope {
            "1h" => 0..=0,
            "2h" => 1..=1,
            _ => 0..=1,
        }
    }

    /// Assumes that the goals to come follow Poisson distributions.
    pub fn probability(&self, state: &MatchState) -> f64 {
        let [home, away] = [0, 1].map(|side| {
            let scored: u32 = self.halves().map(|half| state.scored[half][side]).sum();
            let to_come: f64 = self.halves().map(|half| state.to_come[half][side]).sum();
            let mut weight = 1.0;
            let weights = (0..=MAX_GOALS).map(|more| {
                let this = weight;
                weight *= to_come / f64::from(more + 1);
                (scored + more, this)
            });
            weights.collect::<Vec<_>>()
        });
        let (mut winning, mut all) = (0.0, 0.0);
        for (home, home_weight) in home {
            for (away, away_weight) in &away {
                all += home_weight * away_weight;
                if (self.wins)(home, *away) {
                    winning += home_weight * away_weight;
                }
            }
        }
        winning / all
    }
}
