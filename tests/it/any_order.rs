//! Any order, repetition and batching of whole records with distinct versions gives the same tables.

use fastrand::Rng;

use crate::support::*;

/// Each seed is one set of records, and each is delivered in this many ways.
const SEEDS: u64 = 3;
const DELIVERIES: usize = 4;
const TABLES: [&str; 4] = ["bettingoffer", "event", "object_participants", "result"];

/// Whole records for a few rows of each table, no two of a row with the same `(n, ut)`.
fn versions(rng: &mut Rng) -> Vec<Record> {
    let mut records = Vec::new();
    for table in TABLES {
        for id in [1, 2, 3, 1 << 31, 1 << 40] {
            // Few values, so that `n` often ties, and often disagrees with `ut`.
            let mut pairs: Vec<_> =
                [0, 2, 9, 10].iter().flat_map(|n| [1, 2, 3].map(|minute| (*n, minute))).collect();
            rng.shuffle(&mut pairs);
            for (n, minute) in &pairs[..rng.usize(1..=6)] {
                let head = record(table, id).n(*n).ut(&format!("2026-03-20 17:0{minute}:00"));
                let head = head.set("del", if rng.u8(..4) == 0 { "yes" } else { "no" });
                let columns = CATALOG[table].columns.iter();
                records.push(
                    columns
                        .fold(head, |record, (column, kind)| record.set(column, value(rng, kind))),
                );
            }
        }
    }
    records
}

fn value(rng: &mut Rng, kind: &str) -> String {
    match kind {
        "integer" => rng.i64(..).to_string(),
        "decimal" => format!("{}.{:07}", rng.u8(..), rng.u32(..10_000_000)),
        "date" => format!("2026-04-{}", rng.u8(10..=30)),
        "datetime" => format!("2026-04-{} 15:00:00", rng.u8(10..=30)),
        _ => (0..rng.u8(..4))
            .map(|_| rng.choice(['a', 'A', 'å', ' ', '\'', '\\', '🏆']).unwrap())
            .collect(),
    }
}

/// Cuts `items` into runs of random length.
fn runs<T>(rng: &mut Rng, mut items: Vec<T>, longest: usize) -> Vec<Vec<T>> {
    let mut runs = Vec::new();
    while !items.is_empty() {
        runs.push(items.split_off(items.len().saturating_sub(rng.usize(1..=longest))));
    }
    runs
}

fn deliver(daemon: &Daemon, rng: &mut Rng, records: &[Record]) {
    let mut repeated: Vec<_> =
        records.iter().flat_map(|record| vec![record; rng.usize(1..=3)]).collect();
    rng.shuffle(&mut repeated);
    let longest_file = rng.choice([8, 30, 200]).unwrap();
    let files = runs(rng, repeated, longest_file).into_iter().map(feed).collect();
    for batch in runs(rng, files, 20) {
        if rng.bool() {
            daemon.load_together(batch);
        } else {
            batch.iter().for_each(|file| daemon.push(file));
        }
    }
    daemon.drain();
}

on_every_engine!(any_order_repetition_and_batching_gives_the_same_tables);
fn any_order_repetition_and_batching_gives_the_same_tables(engine: Engine) {
    let daemon = Daemon::running(engine);
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let records = versions(&mut rng);
        let mut first = None;
        for delivery in 0..DELIVERIES {
            println!("seed {seed}, delivery {delivery}");
            daemon.db.execute(&TABLES.map(|table| format!("DELETE FROM `{table}`")).join(";"));
            deliver(&daemon, &mut rng, &records);
            daemon.db.assert_holds([feed(&records)]);
            let tables = daemon.db.dump();
            assert_eq!(first.get_or_insert_with(|| tables.clone()), &tables);
        }
    }
}
