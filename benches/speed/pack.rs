//! What packing a day saves, what it costs a replay, and how fast it is verified.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Stdio;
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

    let (mut seconds, mut verified, mut peak) = ([Vec::new(), Vec::new()], Vec::new(), 0.0);
    for round in 0..ROUNDS {
        for form in [round % 2, 1 - round % 2] {
            let daemon = Daemon::on(server.database());
            // This creates the tables.
            daemon.cli(&["replay"]).succeeds();
            daemon.configure(&format!("folders.parsed = {:?}", folders[form]));
            seconds[form].push(run(&daemon, "replay", pushes.len()).0);
            if form == 1 {
                let (seconds, mib) = run(&daemon, "verify", pushes.len());
                verified.push(seconds);
                peak = f64::max(peak, mib);
            }
        }
    }
    let [plain_seconds, packed_seconds] = seconds.map(|rounds| median(&rounds));
    show("replay of a plain day", plain_seconds, "s");
    show("  packed", packed_seconds / plain_seconds, "x");
    show("verify of the packed day, to its replay", median(&verified) / packed_seconds, "x");
    show("  peak memory", peak, "MiB");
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

/// The seconds and the peak mebibytes of a whole command.
fn run(daemon: &Daemon, command: &str, files: usize) -> (f64, f64) {
    let (mut command, report) = (daemon.command(&[command, "--json"]), daemon.path("report.json"));
    command.stdout(fs::File::create(&report).unwrap()).stderr(Stdio::null());
    let (started, mut running, mut peak) = (Instant::now(), Running(command.spawn().unwrap()), 0.0);
    wait_until(|| {
        peak = running.peak_mib().max(peak);
        running.0.try_wait().unwrap().is_some()
    });
    let seconds = started.elapsed().as_secs_f64();
    assert!(running.0.wait().unwrap().success(), "{command:?}");
    let tally: serde_json::Value = serde_json::from_slice(&fs::read(report).unwrap()).unwrap();
    assert_eq!(tally["files"], files);
    (seconds, peak)
}
