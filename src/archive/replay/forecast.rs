//! `replay --dry-run`: predicts what a replay would do. It only reads, and takes no lock in the
//! database.
//!
//! A replayed record loses ties, so it changes a row exactly if it is newer than the stored row.
//! The forecast cannot know what only the server would refuse, or what the live feed does
//! meanwhile.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::days::Days;
use super::reader::{Reader, Rows};
use super::sql::Effect;
use super::{Replay, ReplayError};
use crate::app::App;
use crate::catalog::{Table, TableId};
use crate::db::Connection;
use crate::feed::Record;
use crate::ingest::import::Tally;
use crate::spool::parsed_lock::ParsedLock;

pub struct Forecast {
    /// Its `changed` counts each row once.
    pub tally: Tally,
    pub tables: BTreeMap<String, Rows>,
}

pub async fn forecast(replay: &Replay, app: &App) -> Result<Forecast, ReplayError> {
    let _parsed_lock = ParsedLock::shared(&app.spool).await;
    let mut days = Days::start(replay, &app.spool).await?;
    let mut reader = Reader::start(replay, app).await?;
    let (preview, zone) = (Arc::clone(&reader.preview), &app.config.feed.time_zone);
    // One bit for each row, with 64 consecutive ids in a word, so that millions take little memory.
    let mut changed = HashMap::<(TableId, Effect, i64), u64>::new();
    let mut visit =
        async |connection: &mut Connection, table: &Table, records: &[&Record], _: &[i64]| {
            for (id, effect) in preview.effects(connection, table, records, zone).await? {
                if effect == Effect::Update || !replay.existing_only {
                    *changed.entry((records[0].table, effect, id >> 6)).or_default() |=
                        1 << (id & 63);
                }
            }
            Ok(())
        };
    while let Some((_, listing)) = days.next(&mut reader.connection, &mut reader.tally).await? {
        reader.read(listing.files, &mut visit).await?;
    }
    let Reader { mut tally, mut tables, .. } = reader;
    for ((at, effect, _), bits) in changed {
        let rows = tables.entry(preview.catalog.table(at).name.clone()).or_default();
        let count = if effect == Effect::Add { &mut rows.added } else { &mut rows.updated };
        *count += u64::from(bits.count_ones());
        tally.changed += u64::from(bits.count_ones());
    }
    Ok(Forecast { tally, tables })
}
