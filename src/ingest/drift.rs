//! `feedkeeper_drift`: a bounded list of what the feed has sent that no column holds.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use crate::db::{Connection, DbError};
use crate::feed::FileMetadata;

/// Far more than years of real drift. The limit keeps a feed of random names from filling the disk.
pub const MAX_ENTRIES: u64 = 1000;
/// The kind of the one entry that counts sightings for which the list had no room.
pub const OVERFLOW: &str = "overflow";

#[derive(Debug, Clone, Serialize)]
pub struct Drift {
    /// `attribute`, `record`, `text` or `overflow`.
    pub kind: String,
    pub table: String,
    pub name: String,
    pub count: u64,
    pub first_seen: Option<Timestamp>,
    pub last_seen: Option<Timestamp>,
    pub first_file: String,
    pub sample: String,
}

impl Drift {
    /// As an operator names it: `TABLE`, `TABLE.COLUMN` or `overflow`.
    pub fn label(&self) -> String {
        match (self.table.as_str(), self.name.as_str()) {
            ("", _) => self.kind.clone(),
            (table, "") => table.to_owned(),
            (table, name) => format!("{table}.{name}"),
        }
    }

    /// A table's name stands for all of its entries.
    pub fn is_named(&self, name: &str) -> bool {
        [&self.label(), &self.table].iter().any(|it| it.to_lowercase() == name.to_lowercase())
    }
}

struct Sightings<'a> {
    key: [&'a str; 3],
    count: u64,
    file: &'a str,
    sample: &'a str,
}

/// Counts the drift in `files`. Call it within the transaction that loads them.
pub async fn record(
    connection: &mut Connection,
    files: &[(&str, &FileMetadata)],
) -> Result<(), DbError> {
    count(connection, files, false).await
}

/// For archived files: adds only the entries that the list lacks, as it may after a restore.
pub async fn record_unlisted(
    connection: &mut Connection,
    files: &[(&str, &FileMetadata)],
) -> Result<(), DbError> {
    count(connection, files, true).await
}

/// Whether [`record_unlisted`] would add an entry.
pub async fn has_unlisted(
    connection: &mut Connection,
    files: &[(&str, &FileMetadata)],
) -> Result<bool, DbError> {
    let listed = list(connection).await?;
    let key = |parts: [&str; 3]| parts.map(str::to_lowercase);
    let keys: BTreeSet<_> = listed.iter().map(|it| key([&it.kind, &it.table, &it.name])).collect();
    let is_full = listed.len() as u64 > MAX_ENTRIES;
    let mut drift = files.iter().flat_map(|(_, metadata)| &metadata.drift);
    Ok(!is_full && drift.any(|it| !keys.contains(&key([it.kind.as_str(), &it.table, &it.name]))))
}

async fn count(
    connection: &mut Connection,
    files: &[(&str, &FileMetadata)],
    only_unlisted: bool,
) -> Result<(), DbError> {
    let mut entries = BTreeMap::new();
    let mut overflow = Sightings { key: [OVERFLOW, "", ""], count: 0, file: "", sample: "" };
    for (file, metadata) in files {
        overflow.count += metadata.drift_overflow;
        for seen in &metadata.drift {
            let key = [seen.kind.as_str(), &seen.table, &seen.name];
            let first = Sightings { key, count: 0, file, sample: &seen.sample };
            entries.entry(key).or_insert(first).count += seen.count;
        }
    }
    if entries.is_empty() && overflow.count == 0 {
        return Ok(());
    }
    let sql = "SELECT kind, table_name, name FROM feedkeeper_drift";
    let known: Vec<(String, String, String)> = connection.all(sql).await?;
    let known = known.iter().map(|(kind, table, name)| [kind, table, name].map(String::as_str));
    let mut known: BTreeMap<_, _> = known.map(|key| (key.map(str::to_lowercase), key)).collect();
    for mut entry in entries.into_values() {
        let folded = entry.key.map(str::to_lowercase);
        if only_unlisted && known.contains_key(&folded) {
            continue;
        }
        if !known.contains_key(&folded) && known.len() as u64 >= MAX_ENTRIES {
            overflow.count += entry.count;
            continue;
        }
        // The first spelling stands for all that differ only in letter case.
        entry.key = *known.entry(folded).or_insert(entry.key);
        add(connection, &entry).await?;
    }
    let is_counted = only_unlisted && known.keys().any(|key| key[0] == OVERFLOW);
    if overflow.count > 0 && !is_counted {
        add(connection, &overflow).await?;
    }
    Ok(())
}

async fn add(connection: &mut Connection, entry: &Sightings<'_>) -> Result<(), DbError> {
    let engine = connection.engine();
    let [kind, table, name] = entry.key.map(|part| engine.text(part));
    let (count, now, sample) = (entry.count, engine.now(), engine.text(entry.sample));
    let sql = format!(
        "INSERT INTO feedkeeper_drift \
         (kind, table_name, name, sightings, first_seen, last_seen, first_file, sample) \
         VALUES ({kind},{table},{name},{count},{now},{now},{},{sample}){}, \
         sightings = sightings + {count}, \
         sample = CASE WHEN sample = '' THEN {sample} ELSE sample END",
        engine.text(entry.file),
        engine.or_update("kind, table_name, name", ["last_seen"].into_iter())
    );
    connection.execute(&sql).await.map(drop)
}

pub async fn list(connection: &mut Connection) -> Result<Vec<Drift>, DbError> {
    let sql = "SELECT kind, table_name, name, sightings, first_seen, last_seen, first_file, sample \
               FROM feedkeeper_drift ORDER BY table_name, name, kind";
    let entries = connection.all(sql).await?.into_iter().map(
        |(kind, table, name, count, first_seen, last_seen, first_file, sample)| Drift {
            kind,
            table,
            name,
            count,
            first_seen,
            last_seen,
            first_file,
            sample,
        },
    );
    Ok(entries.collect())
}

/// Removes entries. An entry comes back if the feed sends it again and it still has no column.
pub async fn forget(connection: &mut Connection, entries: &[Drift]) -> Result<(), DbError> {
    for entry in entries {
        let [kind, table, name] =
            [&entry.kind, &entry.table, &entry.name].map(|part| connection.text(part));
        let sql = format!(
            "DELETE FROM feedkeeper_drift \
             WHERE kind = {kind} AND table_name = {table} AND name = {name}"
        );
        connection.retry_on_conflict(async |it| it.transact(&sql).await).await?;
    }
    Ok(())
}
