//! One installation beside its model.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use fastrand::Rng;

use super::rule::{Key, Model, Sent, Stored, TAKEOVER, Version};
use crate::order::create_kit_table;
use crate::support::*;

pub const OURS: &str = "result";
pub const KITS: &str = "venue";
/// A file is set aside while the id of its row in this table is listed in `closed`.
pub const GATE: &str = "country";
/// Few, so that files keep meeting in the same rows.
const IDS: i64 = 5;
/// The minutes of `ut` start again with each `n`, so that the two often disagree.
const MINUTES: i64 = 2;

pub struct Run {
    pub daemon: Daemon,
    pub model: Model,
    pub rng: Rng,
    /// The files in `Error/`, by arrival.
    pub refused: BTreeMap<i64, PathBuf>,
    /// The files that are set aside.
    pub waiting: Vec<i64>,
    /// The files in each pack, in the archive or not.
    pub packs: BTreeMap<String, Vec<i64>>,
    pub dump: Option<(Vec<u8>, BTreeMap<Key, Stored>)>,
}

pub fn column_of(table: &str) -> &'static str {
    if table == OURS { "value" } else { "name" }
}

pub fn ut_of((_, minute): Version) -> String {
    format!("2026-03-20 17:0{minute}:00")
}

/// A value names its version, because the site moves the `ut` of the kit's table.
fn value_of((n, minute): Version, letter: char) -> String {
    format!("{n}.{minute}{letter}")
}

impl Run {
    pub fn start(engine: Engine, rng: Rng) -> Self {
        let (daemon, mut model) = (Daemon::small(engine).with("[backup]"), Model::default());
        create_kit_table(&daemon.db, KITS, column_of(KITS));
        for (id, version) in [(1, (0, 1)), (2, (3, 0))] {
            let (value, n, ut) = (value_of(version, 'k'), version.0, ut_of(version));
            daemon.db.execute(&format!(
                "INSERT INTO {KITS} (id, name, n, ut, del) VALUES ({id}, '{value}', {n}, '{ut}', 'no')"
            ));
            model.rows.insert((KITS, id), Stored { version, arrival: TAKEOVER, value });
        }
        let daemon = daemon.started();
        // Once a file has loaded, the takeover is done and the backup is built.
        daemon.load(feed([""]));
        let is_closed = "NEW.id IN (SELECT id FROM closed)";
        let failure = match engine {
            Engine::Sqlite => format!("WHEN {is_closed} BEGIN SELECT RAISE(ROLLBACK, 'no'); END"),
            _ => format!("IF {is_closed} THEN SET @a = (SELECT 1 UNION SELECT 2); END IF"),
        };
        daemon.db.execute(&format!(
            "CREATE TABLE closed (id BIGINT);
             CREATE TRIGGER gate AFTER INSERT ON {GATE} FOR EACH ROW {failure}"
        ));
        let (refused, waiting, packs) = Default::default();
        Self { daemon, model, rng, refused, waiting, packs, dump: None }
    }

    pub fn any_key(&mut self) -> Key {
        (if self.rng.bool() { OURS } else { KITS }, self.rng.i64(1..=IDS))
    }

    /// Mostly a tie with the stored row, as a correction or a repeat. Otherwise late, or newer.
    pub fn any_record(&mut self) -> Sent {
        let key = self.any_key();
        let (n, minute) = self.model.rows.get(&key).map_or((0, 1), |row| row.version);
        let shift = self.rng.choice([-2, -1, 0, 0, 0, 0, 0, 0, 1, 1]).unwrap();
        let count = (n * MINUTES + minute + shift).max(0);
        let version = (count / MINUTES, count % MINUTES);
        Sent { key, version, value: value_of(version, self.rng.char('a'..='c')) }
    }

    #[track_caller]
    pub fn command(&self, arguments: &[&str]) {
        println!("{}", arguments.join(" "));
        self.daemon.cli(arguments).succeeds();
    }

    #[track_caller]
    pub fn assert_tables(&self) {
        let mut session = self.daemon.db.session();
        for table in [OURS, KITS, GATE] {
            let line = |id: &str, n: &str, ut: &str, value: &str| match table {
                KITS => format!("{id}: {value}, n={n}"),
                _ => format!("{id}: {value}, n={n} ut={ut}"),
            };
            let rows = session.rows(&format!("SELECT * FROM {table} ORDER BY id"));
            let stored =
                rows.iter().map(|it| line(&it["id"], &it["n"], &it["ut"], &it[column_of(table)]));
            let expected =
                self.model.rows.iter().filter(|(key, _)| key.0 == table).map(|(key, it)| {
                    line(
                        &key.1.to_string(),
                        &it.version.0.to_string(),
                        &ut_of(it.version),
                        &it.value,
                    )
                });
            assert_eq!(Vec::from_iter(stored), Vec::from_iter(expected), "{table}, and its model");
        }
    }

    pub fn verify(&mut self) {
        self.assert_verify_finds(self.model.differences());
    }

    fn assert_verify_finds(&self, expected: BTreeSet<Key>) -> serde_json::Value {
        println!("verify");
        let status = i32::from(!expected.is_empty());
        let report = self.daemon.cli(&["verify", "--json"]).exits(status).json();
        let found = report["differences"].as_array().unwrap().iter();
        let mut found = Vec::from_iter(
            found.map(|it| (it["table"].as_str().unwrap(), it["id"].as_i64().unwrap())),
        );
        found.sort();
        assert_eq!(found, Vec::from_iter(expected), "{report:#}");
        report
    }

    /// Recovers as an operator would, after which `verify` must find nothing.
    pub fn finish(mut self) {
        for step in [Self::release, Self::verify, Self::replay, Self::overwrite] {
            step(&mut self);
            self.assert_tables();
        }
        let report = self.assert_verify_finds(BTreeSet::new());
        let unverified = self.model.unverified();
        let expected = [self.model.rows.len() - unverified, unverified];
        assert_eq!(
            [&report["verified"], &report["unverified"]],
            expected,
            "{:#?}",
            self.model.rows
        );
    }
}
