//! What can be bet on in a match.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::Snapshot;
use super::rows::{FeedRow, Rows};
use super::snapshot::owned_by;
use crate::db::DbError;
use crate::matches::meaning;
use crate::matches::model::{Match, Selection};

/// The provider can send one selection as several outcomes.
pub struct Outcomes {
    pub game: i64,
    /// The lowest of `ids`.
    pub id: i64,
    pub ids: Vec<i64>,
    pub selection: Selection,
}

/// The selections of these matches, in the order of their ids. With `at`, an outcome that was
/// deleted after that time is among them.
pub async fn of(
    snapshot: &mut Snapshot<'_>,
    games: &[Match],
    at: Option<Timestamp>,
) -> Result<Vec<Outcomes>, DbError> {
    let ids = games.iter().map(|game| game.id).collect();
    let mut rows = snapshot.with_deleted("outcome", &owned_by("event"), ids).await?;
    let zone = snapshot.zone();
    rows.0.retain(|_, row| !row.is_deleted() || at.is_some() && row.time("ut", zone) > at);
    // Their names are codes, and so are not translated.
    let mut names = async |table: &str| {
        snapshot.rows(table, "id", rows.references(&format!("{table}FK"))).await
    };
    let names = [
        names("outcome_type").await?,
        names("outcome_scope").await?,
        names("outcome_subtype").await?,
    ];
    let sides = games.iter().flat_map(|game| {
        game.sides.iter().filter_map(|side| Some(((game.id, side.participant?), side.number?)))
    });
    let sides = BTreeMap::from_iter(sides);

    let (mut all, mut places) = (Vec::<Outcomes>::new(), HashMap::new());
    for (game, row) in rows.iter().filter_map(|row| Some((row.integer("objectFK")?, row))) {
        let mut selection = selection(row, &names);
        let backed = meaning::backed_participant(&selection);
        selection.side = backed.and_then(|id| sides.get(&(game, id)).copied());
        let place = match identity(&selection) {
            Some(identity) => *places.entry((game, identity)).or_insert(all.len()),
            None => all.len(),
        };
        match all.get_mut(place) {
            Some(same) => same.ids.push(row.id()),
            None => all.push(Outcomes { game, id: row.id(), ids: vec![row.id()], selection }),
        }
    }
    Ok(all)
}

fn selection(outcome: &FeedRow, [types, scopes, subtypes]: &[Rows; 3]) -> Selection {
    // Beside a newer feed's reference, the kit's old column holds only its default.
    let code = |names: &Rows, column, reference| match outcome.reference(reference) {
        None => (outcome.text(column), None),
        Some(id) => {
            names.name_for(outcome, reference).map_or((None, Some(id)), |it| (Some(it), None))
        }
    };
    let (kind, unnamed_type) = code(types, "type", "outcome_typeFK");
    let (scope, unnamed_scope) = code(scopes, "scope", "outcome_scopeFK");
    let (subtype, unnamed_subtype) = code(subtypes, "subtype", "outcome_subtypeFK");
    Selection {
        kind,
        scope,
        subtype,
        iparam: outcome.integer("iparam"),
        iparam2: outcome.integer("iparam2"),
        dparam: outcome.decimal("dparam"),
        dparam2: outcome.decimal("dparam2"),
        sparam: outcome.text("sparam"),
        side: None,
        unnamed_type,
        unnamed_scope,
        unnamed_subtype,
    }
}

/// Equal for the same selection. While a name is missing, that cannot be told.
fn identity(it: &Selection) -> Option<impl Eq + std::hash::Hash + use<>> {
    let codes = [it.kind.clone()?, it.scope.clone()?, it.subtype.clone()?];
    // Adding zero turns -0 into 0.
    let lines = [it.dparam, it.dparam2].map(|line| line.map(|line| (line + 0.0).to_bits()));
    Some((codes, it.iparam, it.iparam2, lines, it.sparam.clone()))
}
