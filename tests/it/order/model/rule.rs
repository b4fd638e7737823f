//! The model: what the tables must hold, from the rule alone.

use std::collections::{BTreeMap, BTreeSet};

/// A table and an id.
pub type Key = (&'static str, i64);
/// `n`, and the minute of `ut`.
pub type Version = (i64, i64);

/// Files from before the takeover have lower arrivals, and all others higher ones.
pub const TAKEOVER: i64 = 0;

#[derive(Debug, Clone, PartialEq)]
pub struct Sent {
    pub key: Key,
    pub version: Version,
    pub value: String,
}

/// No two files have the same arrival, so it serves as the file's identity.
#[derive(Debug, Clone)]
pub struct Stored {
    pub version: Version,
    pub arrival: i64,
    pub value: String,
}

#[derive(Default)]
pub struct Model {
    pub rows: BTreeMap<Key, Stored>,
    /// Every file's records, by arrival.
    pub files: BTreeMap<i64, Vec<Sent>>,
    pub archived: BTreeSet<i64>,
}

impl Stored {
    fn rank(&self) -> (Version, i64) {
        (self.version, self.arrival)
    }
}

impl Model {
    /// Each row's greatest record in these files. Within a file, the later one wins.
    fn winners(&self, files: impl IntoIterator<Item = i64>) -> BTreeMap<Key, Stored> {
        let mut winners = BTreeMap::<Key, Stored>::new();
        for arrival in files {
            for Sent { key, version, value } in self.files[&arrival].clone() {
                if winners.get(&key).is_none_or(|best| (version, arrival) >= best.rank()) {
                    winners.insert(key, Stored { version, arrival, value });
                }
            }
        }
        winners
    }

    /// By any route.
    pub fn load(&mut self, files: impl IntoIterator<Item = i64>) {
        for (key, sent) in self.winners(files) {
            if self.rows.get(&key).is_none_or(|row| sent.rank() > row.rank()) {
                self.rows.insert(key, sent);
            }
        }
    }

    pub fn load_and_archive(&mut self, file: i64) {
        self.load([file]);
        self.archived.insert(file);
    }

    pub fn overwrite(&mut self) {
        for (key, sent) in self.winners(self.archived.clone()) {
            let Some(row) = self.rows.get_mut(&key) else { continue };
            let mends_the_kits = row.arrival == TAKEOVER && sent.version == row.version;
            if sent.rank() >= row.rank() || mends_the_kits {
                *row = sent;
            }
        }
    }

    /// The rows that are missing, older than the archive's, or unlike the file that wrote them.
    pub fn differences(&self) -> BTreeSet<Key> {
        let is_wrong = |row: &Stored, sent: &Stored| {
            sent.rank() >= row.rank() && (sent.version, &sent.value) != (row.version, &row.value)
        };
        let mut winners = self.winners(self.archived.clone());
        winners.retain(|key, sent| self.rows.get(key).is_none_or(|row| is_wrong(row, sent)));
        winners.into_keys().collect()
    }

    pub fn unverified(&self) -> usize {
        self.rows.values().filter(|row| !self.archived.contains(&row.arrival)).count()
    }
}
