//! A match's outcomes, and the odds that each provider offers on them.

use fastrand::Rng;

use super::bets::{BETS, Bet, MatchState};
use super::record::{Record, Update};
use super::reference::{EXCHANGE, PRE_MATCH_ONLY, PROVIDERS};

/// Real outcome ids are of this size.
const FIRST_OUTCOME: u64 = 400_000_000;
/// Real offer ids have outgrown 32 bits, which is what breaks careless receivers.
const FIRST_OFFER: u64 = 5 << 30;
/// The ids set aside for each match's outcomes.
const OUTCOMES_PER_MATCH: u64 = 20;

struct Offer {
    provider: usize,
    bet: usize,
    is_back: bool,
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
        for (bet, Bet { kind, scope, subtype, backs, line, .. }) in BETS.into_iter().enumerate() {
            let outcome = event * OUTCOMES_PER_MATCH + bet as u64;
            let probability = BETS[bet].probability(match_state);
            update.create(
                "outcome",
                FIRST_OUTCOME + outcome,
                &[
                    ("object", &"event"),
                    ("objectFK", &event),
                    ("type", &kind),
                    ("event_participant_number", &0),
                    ("scope", &scope),
                    ("subtype", &subtype),
                    ("iparam", &[0, clubs[0], clubs[1]][backs]),
                    ("iparam2", &0),
                    ("dparam", &line),
                    ("dparam2", &0),
                    ("sparam", &""),
                ],
            );
            for (slot, (provider, is_back)) in (0..).zip(quotes(&BETS[bet])) {
                let odds = price(rng, provider, is_back, probability);
                let record = update.create(
                    "bettingoffer",
                    FIRST_OFFER + outcome * 10 + slot,
                    &[
                        ("outcomeFK", &(FIRST_OUTCOME + outcome)),
                        ("odds_providerFK", &(provider + 1)),
                        ("odds", &odds),
                        ("odds_old", &odds),
                        ("active", &"yes"),
                        ("is_back", &if is_back { "yes" } else { "no" }),
                        ("is_single", &"yes"),
                        ("is_live", &"no"),
                        ("volume", &0),
                        ("currency", &"none"),
                        ("couponKey", &format!("event={event}&pick={bet}")),
                    ],
                );
                offers.push(Offer { provider, bet, is_back, odds, record });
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
            moving[usize::from(rng.u8(..PRE_MATCH_ONLY as u8))] = true;
        }
        self.reprice(update, rng, match_state, moving);
    }

    /// Withdraws the offers on the bets that this period has decided.
    pub fn close_after(&mut self, update: &mut Update, period: usize) {
        let is_decided = |offer: &mut Offer| *BETS[offer.bet].halves().end() == period;
        for mut offer in self.offers.extract_if(.., is_decided) {
            if offer.provider != PRE_MATCH_ONLY {
                update.change(&mut offer.record, &[("active", &"no")]);
            }
        }
    }

    fn reprice(
        &mut self,
        update: &mut Update,
        rng: &mut Rng,
        match_state: &MatchState,
        mut moving: [bool; PROVIDERS.len()],
    ) {
        moving[PRE_MATCH_ONLY] = !match_state.live;
        let probabilities = BETS.map(|bet| bet.probability(match_state));
        let live = if match_state.live { "yes" } else { "no" };
        for offer in self.offers.iter_mut().filter(|offer| moving[offer.provider]) {
            let odds = price(rng, offer.provider, offer.is_back, probabilities[offer.bet]);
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

/// Who quotes a bet, and whether to back it. Only one provider quotes the halves, and the exchange
/// also has lay prices on the match's result.
fn quotes(bet: &Bet) -> impl Iterator<Item = (usize, bool)> + use<> {
    let providers = if bet.scope == "ord" { PROVIDERS.len() } else { 1 };
    let lay = (bet.scope == "ord" && bet.kind == "1x2").then_some((EXCHANGE, false));
    (0..providers).map(|provider| (provider, true)).chain(lay)
}

/// Decimal odds after the provider's margin and a little noise, within the range that bookmakers
/// quote.
fn price(rng: &mut Rng, provider: usize, is_back: bool, probability: f64) -> f64 {
    let (_, margin) = PROVIDERS[provider];
    let margin = if is_back { margin } else { 1.0 / margin };
    let noise = 0.98 + 0.04 * rng.f64();
    ((100.0 / (probability * margin * noise)).round() / 100.0).clamp(1.01, 501.0)
}
