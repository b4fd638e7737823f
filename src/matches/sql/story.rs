//! Says in words what each file did to a match. The score comes from the document's own rules.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use jiff::Timestamp;

use super::Snapshot;
use super::documents::result_code;
use super::play::SIDE;
use super::rows::{FeedRow, Rows};
use crate::changes::{Entry, Op};
use crate::matches::incident_types::{self, Class};
use crate::matches::model::{Format, Incident, Match, RowValue};
use crate::matches::{score, words};
use crate::util::wording::counted;

#[derive(Default)]
pub struct Story {
    /// As it was after the entries so far.
    game: Match,
    /// The rows as they were then, by table. Before its first entry, a row is as it is now.
    rows: HashMap<&'static str, Rows>,
    statuses: Rows,
    /// The incident after each of the entries for incidents that are still to come.
    versions: VecDeque<Incident>,
    told: HashMap<i64, Incident>,
    /// Whether an entry has had it. Until then, the row has today's.
    knows_status: bool,
    told_status: Option<String>,
    told_start: Option<Timestamp>,
    told_score: Option<String>,
}

impl Story {
    pub fn new(
        game: Match,
        rows: HashMap<&'static str, Rows>,
        statuses: Rows,
        versions: Vec<Incident>,
    ) -> Self {
        Self { game, rows, statuses, versions: versions.into(), ..Self::default() }
    }

    /// What one file did, each line with whether it is major.
    pub fn tell(&mut self, file: &[Entry], snapshot: &Snapshot) -> Vec<(String, bool)> {
        let (mut lines, mut lineups) = (Vec::new(), BTreeMap::<_, BTreeSet<_>>::new());
        let (mut event, mut goals) = (None, Vec::new());
        let scores = |game: &Match| {
            Vec::from_iter(
                game.sides
                    .iter()
                    .map(|it| (it.number, it.score.unwrap_or(0), it.shootout.unwrap_or(0))),
            )
        };
        let before = scores(&self.game);
        for entry in file {
            let Some(row) = self.rows.get_mut(&*entry.table).and_then(|it| it.0.get_mut(&entry.id))
            else {
                continue;
            };
            row.apply(entry);
            match &*entry.table {
                "event" => {
                    self.knows_status |= entry.values.iter().any(|it| it.0.starts_with("status_"));
                    event = Some(row.clone());
                }
                "result" => set_result(&mut self.game, row),
                "lineup" => drop(lineups.entry(row.integer(SIDE)).or_default().insert(entry.id)),
                _ => {
                    let Some((text, is_major)) = self.incident(entry.op) else { continue };
                    goals.extend(is_major.then_some((lines.len(), entry.id)));
                    lines.push((text, is_major));
                }
            }
        }
        if let Some(event) = &event {
            let game = &mut self.game;
            (game.status, game.status_id) =
                (event.text("status_type"), event.reference("status_descFK"));
            game.status_description = self.statuses.name_for(event, "status_descFK");
            game.start = event.time("startdate", snapshot.zone());
        }
        score::fill_in(&mut self.game);

        let score = self.score();
        if let Some(score) = score.as_ref().filter(|_| score != self.told_score) {
            // A goal and its score can come in different files, so the two may not belong together.
            let moved =
                Vec::from_iter(scores(&self.game).into_iter().filter(|it| !before.contains(it)));
            let explains = |it: &Incident| match moved[..] {
                [(side, ..)] => side == it.side || incident_types::is_own_goal(it.kind),
                _ => false,
            };
            match goals
                .first()
                .filter(|(_, id)| goals.len() == 1 && self.told.get(id).is_some_and(explains))
            {
                Some((at, _)) => lines[*at].0 += &format!(", now {score}"),
                None if self.game.format == Format::Race => {
                    lines.push((format!("Ranking: {score}"), false))
                }
                None if score == "0-0" && self.told_score.is_none() => {}
                None => lines.push((format!("Score: {score}"), false)),
            }
        }
        self.told_score = score;
        for side in &self.game.sides {
            lines.extend(lineups.get(&Some(side.id)).map(|places| {
                let (side, places) =
                    (words::side(&self.game, side), counted(places.len(), "entry"));
                (format!("Line-up: {side}, {places}"), false)
            }));
        }
        lines.extend(
            event.iter().flat_map(|event| self.event(event, snapshot)).map(|it| (it, false)),
        );
        lines
    }

    fn event(&mut self, event: &FeedRow, snapshot: &Snapshot) -> Vec<String> {
        let is_deleted = event.is_deleted() || event.is("status_type", "deleted");
        let status = if is_deleted { "Deleted".into() } else { words::status(&self.game) };
        let is_new = (self.knows_status || is_deleted)
            && self.told_status.replace(status.clone()).as_ref() != Some(&status);
        let before = std::mem::replace(&mut self.told_start, self.game.start);
        let moved =
            self.game.start.filter(|start| before.is_some_and(|it| it != *start)).map(|start| {
                format!(
                    "Start moved to {}",
                    snapshot.zone().to_datetime(start).strftime("%Y-%m-%d %H:%M")
                )
            });
        moved.into_iter().chain(is_new.then(|| format!("Status: {status}"))).collect()
    }

    fn incident(&mut self, op: Op) -> Option<(String, bool)> {
        let now = self.versions.pop_front()?;
        let before = self.told.remove(&now.id);
        let line = match &before {
            Some(old) if old.counts_as_goal && !now.counts_as_goal && !now.withdrawn => {
                let (what, why) = (self.describe(old, " withdrawn"), words::incident_type(&now));
                Some(format!("{what} ({why})"))
            }
            Some(old) if old.withdrawn && now.withdrawn => None,
            _ if now.withdrawn => Some(self.describe(&now, " withdrawn")),
            Some(old) if old.withdrawn => Some(self.describe(&now, " restored")),
            Some(old) if self.describe(old, "") == self.describe(&now, "") => None,
            None if op == Op::Insert => Some(self.describe(&now, "")),
            None => Some(self.describe(&now, " sent again")),
            Some(_) => Some(self.describe(&now, " corrected")),
        };
        let is_goal = |it: &Incident| matches!(it.class(), Class::Goal | Class::ShootoutKick);
        let is_major = is_goal(&now) || before.as_ref().is_some_and(is_goal);
        self.told.insert(now.id, now);
        Some((line?, is_major))
    }

    /// Such as `Goal withdrawn: Nord, Aron Halvquist, 6'`.
    fn describe(&self, incident: &Incident, verb: &str) -> String {
        // The provider's "Regular goal" reads badly in a sentence.
        let short = incident_types::name(incident.kind).filter(|_| incident.class() == Class::Goal);
        let what = short.map_or_else(|| words::incident_type(incident), String::from);
        let side = self.game.side(incident.side).map(|side| words::side(&self.game, side));
        let parts = [side, incident.name.clone(), words::clock(&self.game, incident)];
        format!("{what}{verb}: {}", Vec::from_iter(parts.into_iter().flatten()).join(", "))
    }

    fn score(&self) -> Option<String> {
        let Some(sides @ [home, away]) = self.game.duel() else {
            return Some(words::leaders(&self.game).join(", ")).filter(|it| !it.is_empty());
        };
        let has_sets = home.periods.iter().any(|it| it.code.starts_with("set"));
        let more = words::shootout(&self.game).or_else(|| has_sets.then(|| words::periods(sides)));
        let more = more.map(|more| format!(" ({more})")).unwrap_or_default();
        Some(format!("{}-{}{more}", home.score?, away.score?))
    }
}

fn set_result(game: &mut Match, row: &FeedRow) {
    let Some(side) = game.sides.iter_mut().find(|side| row.integer(SIDE) == Some(side.id)) else {
        return;
    };
    side.results.retain(|_, result| result.id != row.id());
    if let Some(code) = result_code(row).filter(|_| !row.is_deleted()) {
        side.results
            .insert(code, RowValue { id: row.id(), value: row.text("value").unwrap_or_default() });
    }
}
