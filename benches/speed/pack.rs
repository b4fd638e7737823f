//! What packing a day saves, and what it costs a replay.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use walkdir::WalkDir;

use crate::running::{Running, wait_until};
use crate::support::{Daemon, Server};
use crate::{median, show, workload};

const ROUNDS: usize = 3;
const PARSED: &str = "data/Parsed";
const DAY: &str = "data/Parsed/2024-03-20";

pub fn match_day(server: &Server) {
    let workload = workload::match_day();
    let pushes: Vec<_> = [workload.stored].into_iter().chain(workload.files).collect();
    let [plain, packed] = [(); 2].map(|()| archived(server, &pushes));
    packed.configure("retention.compress_after = '1d'");
    let running = Running::start(&packed);
    wait_until(|| !packed.path(DAY).exists());
    drop(running);
    rustix::fs::sync();

    let folders = [&plain, &packed].map(|daemon| daemon.path(PARSED));
    let [(plain_bytes, plain_inodes), (bytes, inodes)] = folders.each_ref().map(|it| usage(it));
    show("a plain day on disk", plain_bytes / f64::from(1 << 20), "MiB");
    show("  packed", bytes / plain_bytes * 100.0, "%");
    show("a plain day's inodes", plain_inodes, "");
    show("  packed", inodes, "");

    let mut seconds = [Vec::new(), Vec::new()];
    for round in 0..ROUNDS {
        for form in [round % 2, 1 - round % 2] {
            seconds[form].push(replay(server, &folders[form], pushes.len()));
        }
    }
    let [plain_seconds, packed_seconds] = seconds.map(|rounds| median(&rounds));
    show("replay of a plain day", plain_seconds, "s");
    show("  packed", packed_seconds / plain_seconds, "x");
}

/// Not started, and with the pushes in `DAY`.
fn archived(server: &Server, pushes: &[String]) -> Daemon {
    let daemon = Daemon::on(server.database());
    let mut arrived: jiff::Timestamp = "2024-03-20T12:00:00Z".parse().unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for push in pushes {
        // Real arrival times are irregular, and take room in the pack.
        arrived += Duration::from_micros(random.u64(1..2_000_000));
        daemon.write(&format!("{DAY}/push-{}Z.xml", arrived.strftime("%Y%m%dT%H%M%S%.6f")), push);
    }
    daemon
}

/// The bytes in the blocks, and the inodes, of everything in `folder`.
fn usage(folder: &Path) -> (f64, f64) {
    let entries = WalkDir::new(folder).min_depth(1).into_iter();
    let blocks: Vec<_> =
        entries.map(|it| fs::metadata(it.unwrap().path()).unwrap().blocks()).collect();
    (blocks.iter().sum::<u64>() as f64 * 512.0, blocks.len() as f64)
}

/// Times the whole command, on empty tables.
fn replay(server: &Server, parsed: &Path, files: usize) -> f64 {
    let daemon = Daemon::on(server.database());
    // This creates the tables.
    daemon.cli(&["replay"]).succeeds();
    daemon.configure(&format!("folders.parsed = {parsed:?}"));
    let started = Instant::now();
    let output = daemon.command(&["replay", "--json"]).output().unwrap();
    let seconds = started.elapsed().as_secs_f64();
    assert!(output.status.success(), "{output:?}");
    let tally: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(tally["files"], files);
    seconds
}
