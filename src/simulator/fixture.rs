//! One match: turns each action of its script into records.
//!
//! Ids derive from the match's number, so that matches never need to agree on them.

use fastrand::Rng;
use jiff::civil::DateTime;

use super::market::{Market, MatchState};
use super::names;
use super::record::{Record, Update, feed_time};
use super::reference::{self, COUNTRY, FORMATION, Kind};
use super::script::{self, Action, MINUTE, Side};
use super::standings::Standings;

/// Clubs and players share one table, so players are numbered above every club.
const FIRST_PLAYER: u64 = 100_000;
/// The ids set aside for each match's incidents: many times what a match has.
const INCIDENTS_PER_MATCH: u64 = 200;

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
    score: [u32; 2],
    running_score: [Record; 2],
    /// The shirts of the outfield players who have not been sent off.
    on_pitch: [Vec<u64>; 2],
    incidents: u64,
    under_review: Option<(Side, Record)>,
    market: Market,
}

impl Listing {
    /// A club plays once, so this id serves for its place in the match too.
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
        let running_score = [0, 1].map(|side| {
            let club = listing.club_ids()[side];
            create_participant(update, club, &listing.clubs[side], "team");
            update.create(
                "event_participant",
                club,
                &[("number", &(side + 1)), ("participantFK", &club), ("eventFK", &listing.number)],
            );
            create_result(update, club, reference::RUNNING_SCORE, 0)
        });
        Self {
            listing,
            event,
            score: [0, 0],
            running_score,
            on_pitch: [0, 1].map(|_| (2..=11).collect()),
            incidents: 0,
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
        let clubs = self.listing.club_ids();
        match action {
            Action::Lineups => clubs.into_iter().for_each(|club| create_lineup(update, rng, club)),
            Action::MarketOpens => {
                self.market =
                    Market::open(update, rng, self.listing.number, clubs, &self.match_state(now));
            }
            Action::OddsMove => self.market.drift(update, rng, &self.match_state(now)),
            Action::KickOff => {
                self.set_status(update, reference::FIRST_HALF);
                self.market.jump(update, rng, &self.match_state(now));
            }
            Action::Goal(side) | Action::GoalUnderReview(side) => {
                let goal = self.incident(update, rng, now, side, reference::GOAL);
                if let Action::GoalUnderReview(_) = action {
                    self.under_review = Some((side, goal));
                }
                self.set_score(update, rng, now, side, self.score[side] + 1);
            }
            Action::GoalWithdrawn => {
                if let Some((side, goal)) = self.under_review.take() {
                    update.delete(goal);
                    self.set_score(update, rng, now, side, self.score[side] - 1);
                }
            }
            Action::Booking(side) => {
                self.incident(update, rng, now, side, reference::YELLOW_CARD);
            }
            Action::SendingOff(side) => {
                self.incident(update, rng, now, side, reference::RED_CARD);
                self.on_pitch[side].pop();
            }
            Action::HalfTime => {
                self.set_status(update, reference::HALF_TIME);
                self.publish_score(update, reference::HALF_TIME_SCORE);
            }
            Action::SecondHalf => self.set_status(update, reference::SECOND_HALF),
            Action::FullTime => {
                self.set_status(update, reference::FINISHED);
                self.publish_score(update, reference::ORDINARY_TIME);
                self.publish_score(update, reference::FINAL_RESULT);
                self.market.close(update);
                standings.count(update, clubs, self.score);
            }
        }
    }

    fn match_state(&self, now: u32) -> MatchState {
        let Listing { kick_off, strength, .. } = self.listing;
        let goals_to_come = strength.map(|goals| goals * script::remaining(kick_off, now));
        MatchState { score: self.score, goals_to_come, live: now >= kick_off }
    }

    fn set_status(&mut self, update: &mut Update, status: Kind) {
        update.change(
            &mut self.event,
            &[("status_type", &status.code), ("status_descFK", &status.id)],
        );
    }

    fn set_score(&mut self, update: &mut Update, rng: &mut Rng, now: u32, side: Side, goals: u32) {
        self.score[side] = goals;
        update.change(&mut self.running_score[side], &[("value", &goals)]);
        self.market.jump(update, rng, &self.match_state(now));
    }

    fn publish_score(&self, update: &mut Update, kind: Kind) {
        for (club, goals) in self.listing.club_ids().into_iter().zip(self.score) {
            create_result(update, club, kind, goals);
        }
    }

    /// Records an incident of a random player, who is then the last of `on_pitch`.
    fn incident(
        &mut self,
        update: &mut Update,
        rng: &mut Rng,
        now: u32,
        side: Side,
        kind: Kind,
    ) -> Record {
        let club = self.listing.club_ids()[side];
        rng.shuffle(&mut self.on_pitch[side]);
        let shirt = self.on_pitch[side].last().copied().unwrap_or(1);
        self.incidents += 1;
        update.create(
            "incident",
            self.listing.number * INCIDENTS_PER_MATCH + self.incidents,
            &[
                ("event_participantsFK", &club),
                ("incident_typeFK", &kind.id),
                ("incident_code", &kind.code),
                ("elapsed", &(script::played(self.listing.kick_off, now) / MINUTE + 1)),
                ("sortorder", &self.incidents),
                ("ref_participantFK", &player_id(club, shirt)),
            ],
        )
    }
}

fn player_id(club: u64, shirt: u64) -> u64 {
    FIRST_PLAYER + club * 100 + shirt
}

fn create_lineup(update: &mut Update, rng: &mut Rng, club: u64) {
    let roles =
        (1..).zip(FORMATION).flat_map(|(role, (_, players))| std::iter::repeat_n(role, players));
    for (shirt, role) in (1..).zip(roles) {
        let player = player_id(club, shirt);
        create_participant(update, player, &names::player(rng), "athlete");
        update.create(
            "lineup",
            player,
            &[
                ("event_participantsFK", &club),
                ("participantFK", &player),
                ("lineup_typeFK", &role),
                ("shirt_number", &shirt),
                ("pos", &shirt),
            ],
        );
    }
}

fn create_participant(update: &mut Update, id: u64, name: &str, kind: &str) {
    update.create(
        "participant",
        id,
        &[("name", &name), ("gender", &"male"), ("type", &kind), ("countryFK", &COUNTRY)],
    );
}

fn create_result(update: &mut Update, club: u64, kind: Kind, goals: u32) -> Record {
    update.create(
        "result",
        club * 10 + kind.id,
        &[
            ("event_participantsFK", &club),
            ("result_typeFK", &kind.id),
            ("result_code", &kind.code),
            ("value", &goals),
        ],
    )
}
