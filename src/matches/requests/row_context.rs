//! What a row belongs to and which file wrote it, for the console's history.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::changes::{self, Filter};
use crate::db::DbError;
use crate::matches::model::Selection;
use crate::matches::sql::{self, Snapshot, selections};
use crate::matches::{Match, MatchError, Request};
use crate::store::arrivals;

/// The tables that lie between a row and its match, the furthest from the match first.
const OWNERS: [&str; 4] = ["incident", "outcome", "event_participants", "event"];

#[derive(Debug, Clone)]
pub struct RowContext {
    pub table: String,
    pub id: i64,
    /// The row's last version by column, since the row itself may have been purged.
    pub values: BTreeMap<String, String>,
}

/// Whatever is missing from the database is `None`.
#[derive(Default, Serialize)]
pub struct Context {
    pub game: Option<Match>,
    /// The id of one of the match's sides.
    pub side: Option<i64>,
    pub selection: Option<Selection>,
    pub bookmaker: Option<String>,
    /// The file that wrote that version, according to the change log.
    pub logged_file: Option<String>,
    /// The arrival of the last file that carried the row's current version.
    pub arrival: Option<Timestamp>,
    /// Whether that file only repeated it.
    pub is_repeat: bool,
}

impl Request for RowContext {
    type Reply = Context;

    async fn read(&self, snapshot: &mut Snapshot<'_>) -> Result<Context, MatchError> {
        let ids = self.owners(snapshot).await?;
        let games = sql::summaries(snapshot, ids.get("event").copied().as_slice()).await?;
        let mut context =
            Context { side: ids.get("event_participants").copied(), ..Context::default() };
        if let Some(outcome) = ids.get("outcome") {
            // With the deleted ones, whenever they were deleted.
            let all = selections::of(snapshot, &games, Some(Timestamp::MIN)).await?;
            context.selection =
                all.into_iter().find(|it| it.ids.contains(outcome)).map(|it| it.selection);
        }
        if let Some(id) = reference(self.values.get("odds_providerFK").cloned()) {
            let provider = snapshot.with_deleted("odds_provider", "id", [id].into()).await?;
            let name = provider.iter().find_map(|it| it.name());
            context.bookmaker = Some(name.unwrap_or_else(|| format!("Provider {id}")));
        }
        if let Some(game) = ids.get("event") {
            context.logged_file = self.logged_file(snapshot, *game).await?;
        }
        let times = arrivals::times(snapshot.connection, &self.table, &[self.id]).await?;
        let [arrival, repeated_at] = times.get(&self.id).copied().unwrap_or_default();
        let game = games.into_iter().next();
        Ok(Context { game, arrival, is_repeat: repeated_at >= arrival, ..context })
    }
}

impl RowContext {
    /// The row itself and those that it belongs to, by table.
    async fn owners(&self, snapshot: &mut Snapshot<'_>) -> Result<BTreeMap<&str, i64>, DbError> {
        let mut ids = BTreeMap::from([(&*self.table, self.id)]);
        ids.extend(owner(|column| self.values.get(column).cloned()));
        for table in OWNERS.into_iter().filter(|it| *it != "event" && *it != self.table) {
            let Some(id) = ids.get(table).copied() else { continue };
            let rows = snapshot.with_deleted(table, "id", [id].into()).await?;
            ids.extend(rows.iter().find_map(|row| owner(|column| row.text(column))));
        }
        Ok(ids)
    }

    /// The log is indexed by match. An edit or a restore makes no entry, so the last may be older.
    async fn logged_file(
        &self,
        snapshot: &mut Snapshot<'_>,
        game: i64,
    ) -> Result<Option<String>, DbError> {
        let filter =
            Filter { matches: vec![game], tables: vec![self.table.clone()], ids: vec![self.id] };
        let last = changes::all(snapshot.connection, &filter).await?.pop();
        let n = self.values.get("n").and_then(|n| n.parse().ok());
        let same = last.filter(|it| it.n == n && it.ut.as_ref() == self.values.get("ut"));
        Ok(same.and_then(|it| Some(it.file?.to_string())))
    }
}

/// The table and the id of the row that a row with these values belongs to.
fn owner(value: impl Fn(&str) -> Option<String>) -> Option<(&'static str, i64)> {
    OWNERS.into_iter().find_map(|table| {
        let is_object = value("object").is_some_and(|object| object == table);
        let column = if is_object { "objectFK".into() } else { format!("{table}FK") };
        Some((table, reference(value(&column))?))
    })
}

/// The provider sends 0 for no reference.
fn reference(value: Option<String>) -> Option<i64> {
    value?.parse().ok().filter(|id| *id != 0)
}
