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
    announce_type(update, LEAGUE_TABLE, "League table", &COLUMNS);
}

pub fn announce_type(update: &mut Update, standing_type: u64, name: &str, columns: &[Kind]) {
    update.create("standing_type", standing_type, &[("name", &name)]);
    for Kind { id, name, code } in columns {
        update.create(
            "standing_type_param",
            *id,
            &[("standing_typeFK", &standing_type), ("code", code), ("name", name)],
        );
    }
}

pub fn create(update: &mut Update, id: u64, (object, owner): (&str, u64), kind: u64, name: &str) {
    update.create(
        "standing",
        id,
        &[("object", &object), ("objectFK", &owner), ("standing_typeFK", &kind), ("name", &name)],
    );
}

pub fn create_place(update: &mut Update, id: u64, standing: u64, club: u64, rank: usize) -> Record {
    update.create(
        "standing_participant",
        id,
        &[("standingFK", &standing), ("participantFK", &club), ("rank", &rank)],
    )
}

pub fn create_figure(update: &mut Update, id: u64, place: u64, column: Kind, value: u32) -> Record {
    update.create(
        "standing_data",
        id,
        &[
            ("standing_participantsFK", &place),
            ("standing_type_paramFK", &column.id),
            ("value", &value),
            ("code", &column.code),
        ],
    )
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
        let name = format!("Division {division}");
        create(update, division, ("tournament_stage", division), LEAGUE_TABLE, &name);
        Self { division, rows: Vec::new() }
    }

    pub fn enter(&mut self, update: &mut Update, club: u64) {
        let place = create_place(update, club, self.division, club, self.rows.len() + 1);
        let figures =
            COLUMNS.map(|column| create_figure(update, club * 10 + column.id, club, column, 0));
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
