//! A site's readers neither let SQLite's write-ahead log grow, nor stop the feed.

use std::time::Duration;

use super::*;

const MIB: u64 = 1 << 20;

/// A daemon for which each sport writes a MiB.
fn heavy_writer() -> Daemon {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(sport(1));
    daemon.db.execute(&format!(
        "CREATE TABLE ballast (bytes); CREATE TRIGGER heavy AFTER INSERT ON sport \
         BEGIN INSERT INTO ballast VALUES (zeroblob({MIB})); END"
    ));
    daemon
}

fn wal_size(daemon: &Daemon) -> u64 {
    let file = daemon.db.column("SELECT file FROM pragma_database_list WHERE name = 'main'");
    std::fs::metadata(format!("{}-wal", file[0])).unwrap().len()
}

fn begin_read(daemon: &Daemon) -> Session {
    let mut reader = daemon.db.session();
    reader.execute("BEGIN; SELECT COUNT(*) FROM sport");
    reader
}

#[test]
fn overlapping_readers_leave_the_wal_small() {
    let daemon = heavy_writer();
    let largest = std::thread::scope(|scope| {
        let pushes = scope.spawn(|| {
            let sizes = (2..50).map(|id| {
                daemon.load(sport(id));
                wal_size(&daemon)
            });
            sizes.max().unwrap()
        });
        let mut _reader = begin_read(&daemon);
        while !pushes.is_finished() {
            std::thread::sleep(Duration::from_millis(30));
            // Each read begins before the last one ends.
            _reader = begin_read(&daemon);
        }
        pushes.join().unwrap()
    });
    assert!(largest < 24 * MIB, "{largest}");
}

#[test]
fn a_reader_that_stays_does_not_stop_the_feed_and_the_wal_shrinks_after_it() {
    let daemon = heavy_writer();
    let reader = begin_read(&daemon);
    (2..20).for_each(|id| daemon.load(sport(id)));
    assert!(wal_size(&daemon) > 16 * MIB);
    drop(reader);
    daemon.wait_for("a small log", || {
        daemon.load(feed([record("venue", 1)]));
        wal_size(&daemon) <= 8 * MIB
    });
}
