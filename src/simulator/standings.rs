//! A division's league table, which follows its finished matches.

use std::cmp::Reverse;

use super::record::{Record, Update};
use super::reference::{Kind, kind};

const LEAGUE_TABLE: u64 = 1;
const COLUMNS: [Kind; 7] = [
    kind(1, "Played", "played"),
    kind(2, "Wins", "wins"),
    kind(3, "Draws", "draws"),
    // The provider's spelling.
    kind(4, "Defeats", "defeits"),
    kind(5, "Goals for", "goalsfor"),
    kind(6, "Goals against", "goalsagainst"),
    kind(7, "Points", "points"),
];

pub fn announce(update: &mut Update) {
    update.create("standing_type", LEAGUE_TABLE, &[("name", &"League table")]);
    for Kind { id, name, code } in COLUMNS {
        update.create(
            "standing_type_param",
            id,
            &[("standing_typeFK", &LEAGUE_TABLE), ("code", &code), ("name", &name)],
        );
    }
}

struct Row {
    club: u64,
    /// Points, goal difference and goals scored: what ranks a club.
    ranking_key: (u32, i64, u32),
    place: Record,
    figures: [Record; COLUMNS.len()],
}

pub struct Standings {
    division: u64,
    rows: Vec<Row>,
}

impl Standings {
    pub fn new(update: &mut Update, division: u64) -> Self {
        update.create(
            "standing",
            division,
            &[
                ("object", &"tournament_stage"),
                ("objectFK", &division),
                ("standing_typeFK", &LEAGUE_TABLE),
                ("name", &format!("Division {division}")),
            ],
        );
        Self { division, rows: Vec::new() }
    }

    pub fn enter(&mut self, update: &mut Update, club: u64) {
        let rank = self.rows.len() + 1;
        let place = update.create(
            "standing_participant",
            club,
            &[("standingFK", &self.division), ("participantFK", &club), ("rank", &rank)],
        );
        let figures = COLUMNS.map(|Kind { id, code, .. }| {
            update.create(
                "standing_data",
                club * 10 + id,
                &[
                    ("standing_participantsFK", &club),
                    ("standing_type_paramFK", &id),
                    ("value", &0),
                    ("code", &code),
                ],
            )
        });
        self.rows.push(Row { club, ranking_key: (0, 0, 0), place, figures });
    }

    /// Counts a finished match, which is the only one that its clubs play.
    pub fn count(&mut self, update: &mut Update, clubs: [u64; 2], score: [u32; 2]) {
        for row in &mut self.rows {
            let Some(side) = clubs.iter().position(|club| *club == row.club) else { continue };
            let (scored, conceded) = (score[side], score[1 - side]);
            let [won, drew, lost] =
                [scored > conceded, scored == conceded, scored < conceded].map(u32::from);
            let points = 3 * won + drew;
            for (figure, value) in
                row.figures.iter_mut().zip([1, won, drew, lost, scored, conceded, points])
            {
                update.change(figure, &[("value", &value)]);
            }
            row.ranking_key = (points, i64::from(scored) - i64::from(conceded), scored);
        }
        self.rows.sort_by_key(|row| Reverse(row.ranking_key));
        for (rank, row) in (1..).zip(&mut self.rows) {
            update.change(&mut row.place, &[("rank", &rank)]);
        }
    }
}
