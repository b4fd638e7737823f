//! One match: turns each action of its script into records.
//!
//! Ids derive from the match's number, so that matches never need to agree on them.

use std::fmt::Display;

use fastrand::Rng;
use jiff::civil::DateTime;

use super::bets::MatchState;
use super::clock::{self, PERIODS};
use super::market::Market;
use super::record::{Record, Update, feed_time};
use super::reference::{self, Kind, PERIOD_NAMES};
use super::script::{Action, Side};
use super::standings::Standings;
use super::team::Team;

/// The ids set aside for each match's incidents, and for its properties: many times what it has.
const IDS_PER_MATCH: u64 = 200;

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
    event: Record,
    teams: [Team; 2],
    /// Seconds since kick-off, or `None` before it.
    played: Option<u32>,
    /// The status that the match will end with.
    ending: Kind,
    incidents: u64,
    properties: u64,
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
        let event = update.create(
            "event",
            listing.number,
            &[
                ("name", &listing.clubs.join("-")),
                ("tournament_stageFK", &listing.division),
                ("startdate", &feed_time(listing.start_date)),
                ("status_type", &reference::NOT_STARTED.code),
                ("status_descFK", &reference::NOT_STARTED.id),
            ],
        );
        let teams = [0, 1].map(|side| {
            let club = listing.club_ids()[side];
            Team::announce(update, club, &listing.clubs[side], listing.number, side + 1)
        });
        let mut fixture = Self {
            listing,
            event,
            teams,
            played: None,
            ending: reference::FINISHED,
            incidents: 0,
            properties: 0,
            under_review: None,
            market: Market::default(),
        };
        fixture.property(update, "Round", &1);
        fixture.property(update, "Live", &"yes");
        fixture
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
                self.property(update, "LineupConfirmed", &"yes");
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
                self.set_status(update, reference::PENALTIES);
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
        self.set_status(update, status);
        self.instant(update, started);
        if self.is_extra_time() {
            self.ending = reference::AFTER_EXTRA_TIME;
            self.publish(update, reference::EXTRA_TIME, |team| team.result(reference::EXTRA_TIME));
        }
        self.market.jump(update, rng, &self.match_state());
    }

    fn end_period(&mut self, update: &mut Update, period: usize) {
        self.instant(update, PERIOD_NAMES[period].2);
        if period == 0 {
            self.set_status(update, reference::HALF_TIME);
            self.publish(update, reference::HALF_TIME_SCORE, |team| {
                team.result(reference::RUNNING_SCORE)
            });
        }
        self.market.close_after(update, period);
    }

    /// As in the real feed, the final result includes the shoot-out.
    fn finish(&mut self, update: &mut Update, standings: &mut Standings) {
        self.set_status(update, self.ending);
        self.instant(update, "GameEnded");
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

    fn set_status(&mut self, update: &mut Update, status: Kind) {
        update.change(
            &mut self.event,
            &[("status_type", &status.code), ("status_descFK", &status.id)],
        );
    }

    fn add_goals(&mut self, update: &mut Update, rng: &mut Rng, side: Side, goals: i32) {
        let phase =
            if self.is_extra_time() { reference::EXTRA_TIME } else { reference::ORDINARY_TIME };
        for kind in [phase, reference::RUNNING_SCORE] {
            self.teams[side].add_to_result(update, kind, goals);
        }
        self.market.jump(update, rng, &self.match_state());
    }

    fn publish(&mut self, update: &mut Update, kind: Kind, goals: fn(&Team) -> u32) {
        for team in &mut self.teams {
            team.set_result(update, kind, goals(team));
        }
    }

    /// Records the present time under `name`.
    fn instant(&mut self, update: &mut Update, name: &str) {
        let now = update.time().to_owned();
        self.property(update, name, &now);
    }

    fn property(&mut self, update: &mut Update, name: &str, value: &dyn Display) {
        self.properties += 1;
        update.create(
            "property",
            self.listing.number * IDS_PER_MATCH + self.properties,
            &[
                ("object", &"event"),
                ("objectFK", &self.listing.number),
                ("type", &"metadata"),
                ("name", &name),
                ("value", value),
            ],
        );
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
        let (minute, added) = clock::minute_at(self.played.unwrap_or(0));
        self.incidents += 1;
        update.create(
            "incident",
            self.listing.number * IDS_PER_MATCH + self.incidents,
            &[
                ("event_participantsFK", &self.teams[side].id),
                ("incident_typeFK", &kind.id),
                ("incident_code", &kind.code),
                ("elapsed", &minute),
                ("elapsed_plus", &added),
                ("sortorder", &self.incidents),
                ("ref_participantFK", &player),
            ],
        )
    }
}
