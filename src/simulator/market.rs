//! A match's outcomes, and the odds that each provider offers on them.

use fastrand::Rng;

use super::record::{Record, Update};
use super::reference::PROVIDERS;

/// Real outcome ids are of this size.
const FIRST_OUTCOME: u64 = 400_000_000;
/// Real offer ids have outgrown 32 bits, which is what breaks careless receivers.
const FIRST_OFFER: u64 = 5 << 30;
/// More goals than this for one side are too unlikely to move a price.
const MAX_GOALS: u32 = 9;

struct Bet {
    kind: &'static str,
    subtype: &'static str,
    /// The side that is backed, counted from 1.
    backs: usize,
    line: f64,
    wins: fn(u32, u32) -> bool,
}

const BETS: [Bet; 7] = [
    Bet { kind: "1x2", subtype: "win", backs: 1, line: 0.0, wins: |home, away| home > away },
    Bet { kind: "1x2", subtype: "draw", backs: 0, line: 0.0, wins: |home, away| home == away },
    Bet { kind: "1x2", subtype: "win", backs: 2, line: 0.0, wins: |home, away| home < away },
    Bet { kind: "ou", subtype: "over", backs: 0, line: 2.5, wins: |home, away| home + away > 2 },
    Bet { kind: "ou", subtype: "under", backs: 0, line: 2.5, wins: |home, away| home + away < 3 },
    Bet { kind: "bts", subtype: "yes", backs: 0, line: 0.0, wins: |home, away| home * away > 0 },
    Bet { kind: "bts", subtype: "no", backs: 0, line: 0.0, wins: |home, away| home * away == 0 },
];

/// What the providers know when they set a price.
pub struct MatchState {
    pub score: [u32; 2],
    pub goals_to_come: [f64; 2],
    pub live: bool,
}

impl MatchState {
    /// The probability of each bet, if the goals to come follow Poisson distributions.
    fn probabilities(&self) -> [f64; BETS.len()] {
        let [home, away] = [0, 1].map(|side| {
            let mut weight = 1.0;
            let weights = (0..=MAX_GOALS).map(|more| {
                let this = weight;
                weight *= self.goals_to_come[side] / f64::from(more + 1);
                (self.score[side] + more, this)
            });
            weights.collect::<Vec<_>>()
        });
        let weight_of = |wins: fn(u32, u32) -> bool| -> f64 {
            let endings = home.iter().flat_map(|home| away.iter().map(move |away| (home, away)));
            endings
                .filter(|(home, away)| wins(home.0, away.0))
                .map(|(home, away)| home.1 * away.1)
                .sum()
        };
        let all = weight_of(|_, _| true);
        BETS.map(|bet| weight_of(bet.wins) / all)
    }
}

struct Offer {
    provider: usize,
    bet: usize,
    odds: f64,
    record: Record,
}

#[derive(Default)]
pub struct Market {
    offers: Vec<Offer>,
}

impl Market {
    pub fn open(
        update: &mut Update,
        rng: &mut Rng,
        event: u64,
        clubs: [u64; 2],
        match_state: &MatchState,
    ) -> Self {
        let mut offers = Vec::new();
        for (bet, probability) in match_state.probabilities().into_iter().enumerate() {
            let outcome = event * 10 + bet as u64;
            let Bet { kind, subtype, backs, line, .. } = BETS[bet];
            update.create(
                "outcome",
                FIRST_OUTCOME + outcome,
                &[
                    ("object", &"event"),
                    ("objectFK", &event),
                    ("type", &kind),
                    ("event_participant_number", &backs),
                    ("scope", &"ord"),
                    ("subtype", &subtype),
                    ("iparam", &[0, clubs[0], clubs[1]][backs]),
                    ("iparam2", &0),
                    ("dparam", &line),
                    ("dparam2", &0),
                    ("sparam", &""),
                ],
            );
            for provider in 0..PROVIDERS.len() {
                let odds = price(rng, provider, probability);
                let record = update.create(
                    "bettingoffer",
                    FIRST_OFFER + outcome * 10 + provider as u64,
                    &[
                        ("outcomeFK", &(FIRST_OUTCOME + outcome)),
                        ("odds_providerFK", &(provider + 1)),
                        ("odds", &odds),
                        ("odds_old", &odds),
                        ("active", &"yes"),
                        ("is_back", &"yes"),
                        ("is_single", &"yes"),
                        ("is_live", &"no"),
                        ("volume", &0),
                        ("currency", &"none"),
                        ("couponKey", &format!("event={event}&pick={bet}")),
                    ],
                );
                offers.push(Offer { provider, bet, odds, record });
            }
        }
        Self { offers }
    }

    /// A goal or a kick-off moves every price at once.
    pub fn jump(&mut self, update: &mut Update, rng: &mut Rng, match_state: &MatchState) {
        self.reprice(update, rng, match_state, [true; PROVIDERS.len()]);
    }

    /// Between goals, the providers move one or two at a time.
    pub fn drift(&mut self, update: &mut Update, rng: &mut Rng, match_state: &MatchState) {
        let mut moving = [false; PROVIDERS.len()];
        for _ in 0..2 {
            moving[usize::from(rng.u8(..PROVIDERS.len() as u8))] = true;
        }
        self.reprice(update, rng, match_state, moving);
    }

    pub fn close(&mut self, update: &mut Update) {
        for mut offer in std::mem::take(&mut self.offers) {
            update.change(&mut offer.record, &[("active", &"no")]);
        }
    }

    fn reprice(
        &mut self,
        update: &mut Update,
        rng: &mut Rng,
        match_state: &MatchState,
        moving: [bool; PROVIDERS.len()],
    ) {
        let probabilities = match_state.probabilities();
        let live = if match_state.live { "yes" } else { "no" };
        for offer in self.offers.iter_mut().filter(|offer| moving[offer.provider]) {
            let odds = price(rng, offer.provider, probabilities[offer.bet]);
            if odds != offer.odds {
                let old = std::mem::replace(&mut offer.odds, odds);
                update.change(
                    &mut offer.record,
                    &[("odds", &odds), ("odds_old", &old), ("is_live", &live)],
                );
            }
        }
    }
}

/// Decimal odds after the provider's margin and a little noise, within the range that bookmakers
/// quote.
fn price(rng: &mut Rng, provider: usize, probability: f64) -> f64 {
    let (_, margin) = PROVIDERS[provider];
    let noise = 0.98 + 0.04 * rng.f64();
    ((100.0 / (probability * margin * noise)).round() / 100.0).clamp(1.01, 501.0)
}
