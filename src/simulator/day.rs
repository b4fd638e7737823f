//! The match day as a stream of pushes, with the repeats and late arrivals of a real feed.
//!
//! - The same plan gives the same bytes.
//! - Every version of a record has its own `n`, so the pushes give the same tables in any order.
//! - A push of the league's matches is written only when it is asked for.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use jiff::civil::DateTime;

use super::clock::MINUTE;
use super::fixture::{Fixture, Listing};
use super::record::{Update, feed_time};
use super::script::{self, Action, USUAL_GOALS};
use super::standings::{self, Standings};
use super::{names, reference, scripted, statistics};

/// Twenty clubs, as in a real league.
const MATCHES_PER_DIVISION: usize = 10;
/// Minutes to each kick-off, in rotation: most at once, so that a demo is busy from the start.
const KICK_OFFS: [u32; 5] = [1, 1, 1, 6, 16];
/// One update in so many is held back, and one in so many is sent twice.
const DISORDER_ODDS: u8 = 40;
/// The opening minutes arrive in order, so that the first goal is never late.
const IN_ORDER_UNTIL: u32 = 2 * MINUTE;

#[derive(Debug, Clone, Copy)]
pub struct Plan {
    pub seed: u64,
    /// The league's football matches. Each makes about 400 pushes. More than [`Plan::MAX_MATCHES`] count as that many.
    pub matches: usize,
    /// The time of the first push. The first matches kick off a minute later.
    pub start: DateTime,
}

impl Plan {
    /// Keeps club names distinct, event ids below those of the scripted matches, and all ids below
    /// 900,000 apart from those of outcomes and offers.
    pub const MAX_MATCHES: usize = 1000;
}

#[derive(Debug, Clone, PartialEq)]
pub struct Push {
    /// The match day's clock since the first push.
    pub at: Duration,
    pub xml: String,
}

enum Scheduled {
    Action {
        fixture: usize,
        action: Action,
    },
    /// Records on their first way out, which may yet be held back or repeated.
    Scripted(String),
    Records(String),
}

pub struct MatchDay {
    rng: Rng,
    start: DateTime,
    fixtures: Vec<Fixture>,
    divisions: Vec<Standings>,
    /// By second, then by the order of scheduling.
    schedule: BTreeMap<(u32, u64), Scheduled>,
    scheduled: u64,
    pushed: u64,
    last_push: u32,
}

impl MatchDay {
    pub fn new(plan: Plan) -> Self {
        let mut day = Self {
            rng: Rng::with_seed(plan.seed),
            start: plan.start,
            fixtures: Vec::new(),
            divisions: Vec::new(),
            schedule: BTreeMap::new(),
            scheduled: 0,
            pushed: 0,
            last_push: 0,
        };
        let mut opening = Update::at(plan.start);
        reference::announce(&mut opening, plan.start);
        standings::announce(&mut opening);
        statistics::announce(&mut opening);
        let mut clubs = names::clubs(&mut day.rng);
        for _ in 0..plan.matches.min(Plan::MAX_MATCHES) {
            day.add_match(&mut opening, [0, 1].map(|_| clubs.next().unwrap_or_default()));
        }
        for (second, records) in scripted::write(&mut opening, plan.start) {
            day.schedule(second, Scheduled::Scripted(records));
        }
        day.schedule(0, Scheduled::Records(opening.into_xml()));
        day
    }

    fn add_match(&mut self, opening: &mut Update, clubs: [String; 2]) {
        let fixture = self.fixtures.len();
        let division = fixture / MATCHES_PER_DIVISION;
        let kick_off = KICK_OFFS[fixture % KICK_OFFS.len()] * MINUTE;
        let listing = Listing {
            number: fixture as u64 + 1,
            division: division as u64 + 1,
            clubs,
            kick_off,
            start_date: self.time(kick_off),
            // The home side is a little stronger.
            strength: [0.7, 0.5].map(|least| USUAL_GOALS * (least + 0.8 * self.rng.f64())),
        };
        if division == self.divisions.len() {
            let id = listing.division;
            let name = [&*format!("Division {id}"), &format!("{id}. Liga")];
            reference::announce_stage(opening, &reference::LEAGUE, id, name, self.start);
            self.divisions.push(Standings::new(opening, listing.division));
        }
        for (second, action) in script::write(&mut self.rng, kick_off, listing.strength, fixture) {
            self.schedule(second, Scheduled::Action { fixture, action });
        }
        let clubs = listing.club_ids();
        self.fixtures.push(Fixture::announce(opening, listing));
        for club in clubs {
            self.divisions[division].enter(opening, club);
        }
    }

    fn schedule(&mut self, second: u32, due: Scheduled) {
        self.scheduled += 1;
        self.schedule.insert((second, self.scheduled), due);
    }

    fn time(&self, second: u32) -> DateTime {
        self.start.saturating_add(Duration::from_secs(second.into()))
    }

    fn play(&mut self, now: u32, fixture: usize, action: Action) -> Option<String> {
        let mut update = Update::at(self.time(now));
        let standings = &mut self.divisions[fixture / MATCHES_PER_DIVISION];
        self.fixtures[fixture].play(&mut update, &mut self.rng, now, action, standings);
        self.disorder(now, update.into_xml())
    }

    /// The records to send now, if there are any and they are not held back.
    fn disorder(&mut self, now: u32, records: String) -> Option<String> {
        if records.is_empty() {
            return None;
        }
        let later = now + self.rng.u32(20..2 * MINUTE);
        match self.rng.u8(..DISORDER_ODDS) {
            0 if now > IN_ORDER_UNTIL => {
                self.schedule(later, Scheduled::Records(records));
                return None;
            }
            1 => self.schedule(later, Scheduled::Records(records.clone())),
            _ => {}
        }
        Some(records)
    }

    fn wrap(&mut self, now: u32, records: &str) -> Push {
        self.pushed += 1;
        let request = self.pushed;
        let previous = std::mem::replace(&mut self.last_push, now);
        let [last, current] = [previous, now].map(|second| feed_time(self.time(second)));
        let xml = format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<spocosy version="1.0">
  <subscription-update subscriptionid="1" requestid="{request}" last_push="{last}" current_push="{current}" exec="0.01">
{records}  </subscription-update>
</spocosy>
"#
        );
        Push { at: Duration::from_secs(now.into()), xml }
    }
}

impl Iterator for MatchDay {
    type Item = Push;

    fn next(&mut self) -> Option<Push> {
        loop {
            let ((now, _), due) = self.schedule.pop_first()?;
            let records = match due {
                Scheduled::Action { fixture, action } => self.play(now, fixture, action),
                Scheduled::Scripted(records) => self.disorder(now, records),
                Scheduled::Records(records) => Some(records),
            };
            if let Some(records) = records {
                return Some(self.wrap(now, &records));
            }
        }
    }
}
