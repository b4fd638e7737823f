//! One match of the league: turns each action of its script into records.
//!
//! Ids derive from the match's number, so that matches never need to agree on them.

use fastrand::Rng;
use jiff::civil::DateTime;

use super::bets::MatchState;
use super::clock::{self, PERIODS};
use super::event::Event;
use super::market::Market;
use super::names;
use super::record::{Record, Update};
use super::reference::{self, Kind, PERIOD_NAMES};
use super::script::{Action, Side};
use super::standings::Standings;
use super::statistics::Statistics;
use super::team::Team;

/// A match as the fixture list gives it.
pub struct Listing {
    /// Counted from 1. It is the id of the event.
    pub number: u64,
    pub division: u64,
    pub clubs: [String; 2],
    pub kick_off: u32,
    pub start_date: DateTime,
    /// The goals that each side can expect.
    pub strength: [f64; 2],
}

pub struct Fixture {
    listing: Listing,
    event: Event,
    teams: [Team; 2],
    /// Seconds since kick-off, or `None` before it.
    played: Option<u32>,
    /// The status that the match will end with.
    ending: Kind,
    /// From kick-off.
    statistics: Option<Statistics>,
    under_review: Option<(Side, Record)>,
    market: Market,
}

impl Listing {
    pub fn club_ids(&self) -> [u64; 2] {
        [2 * self.number - 1, 2 * self.number]
    }
}

impl Fixture {
    pub fn announce(update: &mut Update, listing: Listing) -> Self {
        let (number, name) = (listing.number, listing.clubs.join("-"));
        let mut event =
            Event::announce(update, number, &name, listing.division, listing.start_date);
        event.property(update, "Round", &1);
        event.property(update, "Live", &"yes");
        let venue = format!("{} Park", names::town(&listing.clubs[0]));
        event.set_venue(update, &venue, reference::COUNTRY);
        let teams = [0, 1].map(|side| {
            let club = listing.club_ids()[side];
            Team::announce(update, club, &listing.clubs[side], listing.number, side + 1)
        });
        Self {
            listing,
            event,
            teams,
            played: None,
            ending: reference::FINISHED,
            statistics: None,
            under_review: None,
            market: Market::default(),
        }
    }

    pub fn play(
        &mut self,
        update: &mut Update,
        rng: &mut Rng,
        now: u32,
        action: Action,
        standings: &mut Standings,
    ) {
        self.played = now.checked_sub(self.listing.kick_off);
        match action {
            Action::Lineups => {
                self.teams.iter().for_each(|team| team.announce_lineup(update, rng));
                self.event.set_referee(update, &names::player(rng));
                self.event.property(update, "LineupConfirmed", &"yes");
            }
            Action::MarketOpens => {
                let (event, clubs) = (self.listing.number, self.listing.club_ids());
                self.market = Market::open(update, rng, event, clubs, &self.match_state());
            }
            Action::OddsMove => self.market.drift(update, rng, &self.match_state()),
            Action::PeriodStarts(period) => self.start_period(update, rng, period),
            Action::PeriodEnds(period) => self.end_period(update, period),
            Action::Goal(side) => {
                let [scorer, provider] = self.teams[side].pick(rng);
                let kind =
                    if self.is_extra_time() { reference::EXTRA_TIME_GOAL } else { reference::GOAL };
                self.incident(update, side, kind, scorer);
                self.incident(update, side, reference::ASSIST, provider);
                self.add_goals(update, rng, side, 1);
            }
            Action::Penalty { side, is_scored } => {
                let kind = if is_scored { reference::PENALTY } else { reference::MISSED_PENALTY };
                self.random_incident(update, rng, side, kind);
                self.add_goals(update, rng, side, is_scored.into());
            }
            Action::GoalUnderReview(side) => {
                let goal = self.random_incident(update, rng, side, reference::GOAL);
                self.under_review = Some((side, goal));
                self.add_goals(update, rng, side, 1);
            }
            Action::GoalWithdrawn | Action::GoalCancelled => {
                let Some((side, mut goal)) = self.under_review.take() else { return };
                if let Action::GoalWithdrawn = action {
                    update.delete(goal);
                } else {
                    update.change(&mut goal, &[("incident_typeFK", &reference::CANCELLED_GOAL.id)]);
                }
                self.add_goals(update, rng, side, -1);
            }
            Action::Chance(side) => {
                if let Some(statistics) = &mut self.statistics {
                    statistics.count_chance(update, rng, side);
                }
            }
            Action::Booking(side) => {
                let [player, _] = self.teams[side].pick(rng);
                if self.teams[side].book(player) {
                    self.incident(update, side, reference::SECOND_YELLOW_CARD, player);
                    self.teams[side].remove_picked();
                } else {
                    self.incident(update, side, reference::YELLOW_CARD, player);
                }
            }
            Action::SendingOff(side) => {
                self.random_incident(update, rng, side, reference::RED_CARD);
                self.teams[side].remove_picked();
            }
            Action::Substitution(side) => {
                self.random_incident(update, rng, side, reference::SUBSTITUTION_OFF);
                let substitute = self.teams[side].replace_picked();
                self.incident(update, side, reference::SUBSTITUTION_ON, substitute);
            }
            Action::ShootOutStarts => {
                self.ending = reference::AFTER_PENALTIES;
                self.event.set_status(update, reference::PENALTIES);
                self.publish(update, reference::SHOOT_OUT, |_| 0);
            }
            Action::ShootOutKick { side, is_scored } => {
                let kind = if is_scored { reference::KICK_SCORED } else { reference::KICK_MISSED };
                self.random_incident(update, rng, side, kind);
                self.teams[side].add_to_result(update, reference::SHOOT_OUT, is_scored.into());
            }
            Action::FinalWhistle => self.finish(update, standings),
        }
    }

    fn start_period(&mut self, update: &mut Update, rng: &mut Rng, period: usize) {
        let (status, started, _) = PERIOD_NAMES[period];
        self.event.set_status(update, status);
        self.event.instant(update, started);
        let clubs = self.listing.club_ids();
        self.statistics.get_or_insert_with(|| Statistics::open(update, &mut self.event, clubs));
        if self.is_extra_time() {
            self.ending = reference::AFTER_EXTRA_TIME;
            self.publish(update, reference::EXTRA_TIME, |team| team.result(reference::EXTRA_TIME));
        }
        self.market.jump(update, rng, &self.match_state());
    }

    fn end_period(&mut self, update: &mut Update, period: usize) {
        self.event.instant(update, PERIOD_NAMES[period].2);
        if period == 0 {
            self.event.set_status(update, reference::HALF_TIME);
            self.publish(update, reference::HALF_TIME_SCORE, |team| {
                team.result(reference::RUNNING_SCORE)
            });
        }
        self.market.close_after(update, period);
    }

    /// As in the real feed, the final result includes the shoot-out.
    fn finish(&mut self, update: &mut Update, standings: &mut Standings) {
        self.event.set_status(update, self.ending);
        self.event.instant(update, "GameEnded");
        self.publish(update, reference::FINAL_RESULT, |team| {
            team.result(reference::RUNNING_SCORE) + team.result(reference::SHOOT_OUT)
        });
        standings.count(update, self.listing.club_ids(), self.score(reference::RUNNING_SCORE));
    }

    fn period(&self) -> usize {
        clock::period_at(self.played.unwrap_or(0))
    }

    fn is_extra_time(&self) -> bool {
        self.period() > 1
    }

    fn score(&self, kind: Kind) -> [u32; 2] {
        self.teams.each_ref().map(|team| team.result(kind))
    }

    fn match_state(&self) -> MatchState {
        let score = self.score(reference::ORDINARY_TIME);
        let first = if self.period() == 0 { score } else { self.score(reference::HALF_TIME_SCORE) };
        let to_come = |half: usize| {
            let remaining = PERIODS[half].remaining(self.played.unwrap_or(0));
            self.listing.strength.map(|goals| goals / 2.0 * remaining)
        };
        MatchState {
            scored: [first, [0, 1].map(|side| score[side] - first[side])],
            to_come: [0, 1].map(to_come),
            live: self.played.is_some(),
        }
    }

    fn add_goals(&mut self, update: &mut Update, rng: &mut Rng, side: Side, goals: i32) {
        let phase =
            if self.is_extra_time() { reference::EXTRA_TIME } else { reference::ORDINARY_TIME };
        for kind in [phase, reference::RUNNING_SCORE] {
            self.teams[side].add_to_result(update, kind, goals);
        }
        if let Some(statistics) = self.statistics.as_mut().filter(|_| goals > 0) {
            statistics.count_goal(update, side);
        }
        self.market.jump(update, rng, &self.match_state());
    }

    fn publish(&mut self, update: &mut Update, kind: Kind, goals: fn(&Team) -> u32) {
        for team in &mut self.teams {
            team.set_result(update, kind, goals(team));
        }
    }

    fn random_incident(
        &mut self,
        update: &mut Update,
        rng: &mut Rng,
        side: Side,
        kind: Kind,
    ) -> Record {
        let [player, _] = self.teams[side].pick(rng);
        self.incident(update, side, kind, player)
    }

    fn incident(&mut self, update: &mut Update, side: Side, kind: Kind, player: u64) -> Record {
        let minute = clock::minute_at(self.played.unwrap_or(0));
        self.event.incident(update, self.teams[side].id, kind, minute, player)
    }
}
