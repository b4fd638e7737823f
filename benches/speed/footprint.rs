//! Memory, growth with the size of backlog and archive, and the cost of doing nothing.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::Duration;

use crate::running::{Client, Running, drain, wait_until};
use crate::show;
use crate::support::{Daemon, Server, feed};
use crate::workload::{self, FILES, offer};

const SMALL_BACKLOG: usize = 10_000;
const RECORDS_PER_FILE: usize = 3;
/// The table keeps this size, and no batch holds an offer twice.
const OFFERS: usize = SMALL_BACKLOG * RECORDS_PER_FILE;
const IDLE: Duration = Duration::from_secs(30);

pub fn scale(server: &Server) {
    let daemon = Daemon::on(server.database());
    let mut sent = 0;
    let mut run = |files: usize| {
        let records = |file| (file * RECORDS_PER_FILE..).take(RECORDS_PER_FILE);
        let file = |file| feed(records(file).map(|at| offer(at % OFFERS, (at / OFFERS) as i64)));
        let (seconds, _) = drain(&daemon, (sent..sent + files).map(file));
        sent += files;
        seconds * 1e6 / files as f64
    };
    run(SMALL_BACKLOG);
    let base = run(SMALL_BACKLOG);
    let long_backlog = run(10 * SMALL_BACKLOG);
    let large_archive = run(SMALL_BACKLOG);
    show("10,000 files waiting, 10,000 archived", base, "µs a file");
    show("  with 100,000 waiting", long_backlog / base, "x");
    show("  with 120,000 archived", large_archive / base, "x");
}

pub fn memory(server: &Server) {
    large_files(server);
    // Now and then the files fill whole batches. The small ones between keep the run short.
    let records =
        |file| if file % (10 * SMALL_BACKLOG) < FILES { workload::RECORDS_PER_FILE } else { 1 };
    let file = |file| feed((0..records(file)).map(|at| offer(file % FILES * records(0) + at, 0)));
    let (_, running) = drain(&Daemon::on(server.database()), (0..100 * SMALL_BACKLOG).map(file));
    show("peak memory with 1,000,000 files waiting", running.peak_mib(), "MiB");
}

fn large_files(server: &Server) {
    for megabytes in [100, 500] {
        let daemon = Daemon::on(server.database());
        let path = daemon.path("large.xml");
        let mut file = BufWriter::new(File::create(&path).unwrap());
        let (mut size, mut offers) = (0, 0);
        writeln!(file, "<spocosy>").unwrap();
        while size < megabytes * 1_000_000 {
            let line = format!("{}\n", offer(offers, 0));
            file.write_all(line.as_bytes()).unwrap();
            (size, offers) = (size + line.len(), offers + 1);
        }
        writeln!(file, "</spocosy>").unwrap();
        file.flush().unwrap();

        let running = Running::start(&daemon);
        Client::connect(&daemon)
            .push_from(File::open(&path).unwrap(), path.metadata().unwrap().len());
        wait_until(|| daemon.files("inbox").is_empty());
        assert_eq!(daemon.db.count("bettingoffer"), offers);
        show(
            &format!("peak memory, pushing and loading {megabytes} MB"),
            running.peak_mib(),
            "MiB",
        );
    }
}

pub fn idle(server: &Server) {
    let daemon = Daemon::on(server.database()).with("[backup]\n[statistics]");
    daemon.write("statistics.sql", "DO 1");
    let (_, running) = drain(&daemon, [feed([offer(0, 0)])].iter());
    std::thread::sleep(Duration::from_secs(2));
    let before = running.cpu_seconds();
    std::thread::sleep(IDLE);
    let share = (running.cpu_seconds() - before) / IDLE.as_secs_f64();
    show("with backup and statistics on", share * 100.0, "% of a core");
}
