//! The change log's last entries for a match.

use serde::Serialize;

use crate::catalog::Catalog;
use crate::changes::{self, Entry, Filter};
use crate::db::{Connection, DbError};

/// Covers the last few goals.
const PLAY_ENTRIES: usize = 30;
const ODDS_ENTRIES: usize = 10;

/// Oldest first. Odds are listed apart, because they would crowd out everything else.
#[derive(Serialize)]
pub struct RecentChanges {
    pub play: Vec<Entry>,
    pub odds: Vec<Entry>,
}

pub async fn recent_changes(
    connection: &mut Connection,
    id: i64,
) -> Result<RecentChanges, DbError> {
    let catalog = Catalog::built_in();
    let tables = catalog.tables().iter().map(|table| table.name.clone());
    let (odds, play) = tables.partition(|name| name == "outcome" || name.contains("bettingoffer"));
    let filter = |tables| Filter { matches: vec![id], tables, ..Filter::default() };
    Ok(RecentChanges {
        play: changes::newest(connection, &filter(play), PLAY_ENTRIES).await?,
        odds: changes::newest(connection, &filter(odds), ODDS_ENTRIES).await?,
    })
}
