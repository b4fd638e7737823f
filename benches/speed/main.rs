//! Measures feedkeeper beside the kit's method and the limits of the server and the disk.
//!
//! `cargo bench` runs everything; `cargo bench -- mariadb latency` picks engines and parts.
//! `benches/README.md` explains each figure.

// The benchmark needs only a part of the tests' tools.
#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../../tests/it/support/mod.rs"]
mod support;

mod backlog;
mod changes;
mod crowd;
mod errors;
mod footprint;
mod intake;
mod pack;
mod purge;
mod rates;
mod readers;
mod reference;
mod running;
mod workload;

use support::{Engine, Server};

type Part = (&'static str, fn(&Server));

const ENGINES: [(&str, Engine); 2] = [("mariadb", Engine::Mariadb), ("mysql", Engine::Mysql)];
const PARTS: [Part; 19] = [
    ("backlog", backlog::distinct_offers),
    ("kit", backlog::kits_tables),
    ("baseline", backlog::against_baseline),
    ("day", backlog::match_day),
    ("backup", backlog::with_backup),
    ("acknowledge", intake::acknowledgements),
    ("latency", intake::latency),
    ("rates", rates::after_a_burst),
    ("log", changes::cost),
    ("stream", changes::readers),
    ("purge", purge::odds),
    ("pack", pack::match_day),
    ("crowd", crowd::cup_final),
    ("search", readers::searches),
    ("selections", readers::selections),
    ("errors", errors::full_folder),
    ("scale", footprint::scale),
    ("memory", footprint::memory),
    ("idle", footprint::idle),
];

fn main() {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let (engines, parts) = (chosen(&ENGINES, &words), chosen(&PARTS, &words));
    let names = || ENGINES.map(|it| it.0).into_iter().chain(PARTS.map(|it| it.0));
    if let Some(word) = words.iter().find(|word| !names().any(|name| name == *word)) {
        eprintln!("{word} is none of: {}", names().collect::<Vec<_>>().join(", "));
        std::process::exit(2);
    }
    for (_, engine) in engines {
        let server = Server::running(engine, &[]);
        println!("\n{engine:?} {}", server.database().column("SELECT VERSION()")[0]);
        for (name, measure) in &parts {
            println!("  {name}");
            measure(&server);
        }
    }
}

/// Those that are named, or all if none is.
fn chosen<T: Copy>(all: &[(&'static str, T)], words: &[String]) -> Vec<(&'static str, T)> {
    let named: Vec<_> =
        all.iter().filter(|it| words.iter().any(|word| word == it.0)).copied().collect();
    if named.is_empty() { all.to_vec() } else { named }
}

fn show(what: &str, figure: f64, unit: &str) {
    let decimals = if figure >= 100.0 { 0 } else { 2 };
    println!("    {what:<58}{figure:>9.decimals$} {unit}");
}

/// The value that this share of `values` does not exceed.
fn quantile(values: &[f64], share: f64) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

fn median(values: &[f64]) -> f64 {
    quantile(values, 0.5)
}
