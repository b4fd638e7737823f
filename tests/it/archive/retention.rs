//! Retention deletes old files, but never one that is still needed.

use std::fs::{self, File};
use std::time::SystemTime;

use jiff::{SignedDuration, Timestamp};

use super::*;

fn days_ago(days: i64) -> String {
    (Timestamp::now() - SignedDuration::from_hours(24 * days)).to_string()
}

on_every_engine!(old_files_are_deleted_unless_they_hold_what_the_database_lacks);
fn old_files_are_deleted_unless_they_hold_what_the_database_lacks(engine: Engine) {
    let daemon = installed(engine, "max_age = '30d'");
    let old = |document: String| archive(&daemon, &days_ago(40), document);
    // Never loaded, so on no drift list: as when the list has overflowed.
    let unlisted = old(feed([record("sport", 1).set("colour", "red")]));
    let unknown_kind = old(feed([record("mascot", 1)]));
    let damaged = old(sport(2).replace("</spocosy>", ""));
    let listed = old(feed([record("sport", 3).set("motto", "Higher")]));
    daemon.cli(&["import", listed.to_str().unwrap()]).succeeds();
    old(feed([record("sport", 4), record("sport", 5).ut("soon")]));
    let alone = archive(&daemon, &days_ago(50), sport(6));
    let young = archive(&daemon, &days_ago(29), sport(7));
    let refused = daemon.write("data/Error/old.xml", "not XML");
    File::open(&refused).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();

    daemon.start();
    wait_for_log(&daemon, "deleted=2");
    let mut kept = vec![unlisted, unknown_kind, damaged, listed, young];
    assert_eq!(daemon.files("Parsed"), kept);
    let listed = daemon.cli(&["schema", "drift"]).succeeds().stdout;
    assert_mentions(&listed, &["sport.colour", "mascot", "sport.motto"]);
    let paths: Vec<_> = kept[..4].iter().map(|path| path.to_str().unwrap()).collect();
    assert_mentions(&daemon.log(), &paths);
    assert!(refused.exists() && !alone.parent().unwrap().exists());

    // The listed attribute now has its column, but has yet to be filled in from its file.
    daemon.terminate();
    daemon.db.execute("ALTER TABLE sport ADD colour TEXT; ALTER TABLE sport ADD motto TEXT");
    daemon.cli(&["schema", "forget", "sport.colour"]).succeeds();
    daemon.start();
    wait_for_log(&daemon, "deleted=1");
    kept.remove(0);
    assert_eq!(daemon.files("Parsed"), kept);
}

#[test]
fn size_limit_deletes_the_oldest_files_but_never_todays() {
    let daemon = installed(Engine::Sqlite, "max_size = '1MiB'");
    let heavy = sport(1) + &" ".repeat(300_000);
    let files = [3, 2, 2, 1, -1].map(|days| archive(&daemon, &days_ago(days), &heavy));
    daemon.start();
    wait_for_log(&daemon, "deleted=2");
    assert_eq!(daemon.files("Parsed"), files[2..]);

    daemon.terminate();
    // Dated a day ahead, so that midnight cannot fall into the test.
    let today = archive(&daemon, &days_ago(-1), heavy.clone() + &" ".repeat(1 << 20));
    daemon.start();
    wait_for_log(&daemon, "over retention.max_size");
    assert_eq!(daemon.files("Parsed"), [files[4].clone(), today]);
}

/// Not running, and with a proxy to its database that has been cut.
fn with_database_down(retention: &str) -> (Daemon, Proxy) {
    let daemon = installed(Engine::Mariadb, retention);
    let proxy = Proxy::to(&daemon.db.url);
    let daemon = daemon.with_url(&proxy.url);
    proxy.cut();
    (daemon, proxy)
}

#[test]
fn retention_deletes_nothing_while_database_is_down() {
    let (daemon, proxy) = with_database_down("max_age = '30d'\ncompress_after = '1d'");
    // Packing needs no database.
    archive(&daemon, "2024-03-20T12:00:00Z", sport(1));
    let expired = daemon.path(PACK);
    daemon.start();
    wait_for_log(&daemon, "nothing is deleted without the database");
    assert!(expired.exists() && !daemon.path(DAY).exists());

    proxy.restore();
    daemon.wait_for("the expired file to be deleted", || !expired.exists());
}

#[test]
fn retention_pauses_during_backlog() {
    // The outage only keeps the backlog from being loaded.
    let (daemon, proxy) = with_database_down("compress_after = '1d'");
    daemon.start();
    (1..=25).for_each(|id| daemon.push(sport(id)));
    daemon.terminate();
    let plain = archive(&daemon, &days_ago(5), sport(1));
    daemon.start();
    wait_for_log(&daemon, "retention waits: files are waiting to be loaded");
    assert!(plain.exists());

    proxy.restore();
    daemon.wait_for("the old file to be packed", || !plain.exists());
}

#[test]
fn a_clock_that_steps_forward_does_not_make_files_old() {
    let daemon = installed(Engine::Sqlite, "max_age = '30d'");
    archive(&daemon, &days_ago(40), sport(1));
    let recent = archive(&daemon, &days_ago(5), sport(2));
    let reader = File::open(daemon.path("data/Parsed")).unwrap();
    reader.lock_shared().unwrap();
    daemon.start_with_own_clock();
    wait_for_log(&daemon, "a command is reading Parsed/");
    daemon.set_clock_ahead(365 * 86_400);
    reader.unlock().unwrap();
    wait_for_log(&daemon, "retention tidied");
    assert_eq!(daemon.files("Parsed"), [recent]);
}

#[test]
fn retention_waits_for_a_replay_that_is_running() {
    let daemon = installed(Engine::Mariadb, "max_age = '30d'\ncompress_after = '1d'");
    for (id, days) in [(1, 50), (2, 40), (3, 5)] {
        archive(&daemon, &days_ago(days), sport(id));
    }
    let obstacle = daemon.db.obstruct("sport", 1);
    let mut replay = Process::spawn(&mut daemon.command(&["replay"]));
    obstacle.wait_for_writer();
    daemon.start();
    wait_for_log(&daemon, "a command is reading Parsed/");
    drop(obstacle);
    replay.finish().succeeds();
    assert_eq!(sports(&daemon), "1 2 3");
    wait_for_log(&daemon, "packed=1 deleted=2");
}

#[test]
fn files_that_a_restored_database_lacks_stay_until_a_whole_replay() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(sport(1));
    daemon.terminate();
    let old = archive(&daemon, &days_ago(40), sport(2));
    daemon.db.execute("DELETE FROM sport; DELETE FROM feedkeeper_checkpoints");
    daemon.configure("retention.max_age = '30d'");
    daemon.start();
    wait_for_log(&daemon, "may have lost what the oldest files hold");
    let gap = daemon.path("data/gap.json");
    daemon.wait_for("the gap", || gap.exists());

    let owed = fs::read(&gap).unwrap();
    for partial in [&["--dry-run"][..], &["--tables", "sport"], &["--existing-only"]] {
        daemon.cli(&[&["replay"], partial].concat()).succeeds();
        assert_eq!(fs::read(&gap).unwrap(), owed, "{partial:?}");
    }
    assert!(old.exists());
    daemon.cli(&["replay"]).succeeds();
    assert!(!gap.exists());
    daemon.wait_for("the old file to go", || !old.exists());
}

#[test]
fn a_pack_is_deleted_only_if_all_that_is_in_it_may_be() {
    let daemon = installed(Engine::Sqlite, PACKING);
    let on_day = |day: u8, document: String| {
        archive(&daemon, &format!("2024-03-{day}T11:00:00Z"), sport(1));
        archive(&daemon, &format!("2024-03-{day}T12:00:00Z"), document);
        daemon.path(&format!("data/Parsed/2024-03-{day}.tar.gz"))
    };
    let plain = on_day(20, sport(2));
    let drift = on_day(21, feed([record("sport", 3).set("colour", "red")]));
    let bad_member = on_day(22, "<spocosy>".into());
    let (cut, by_hand) = (on_day(23, sport(4)), on_day(24, sport(5)));
    tar(
        &daemon.path("data/Parsed"),
        &["--remove-files", "-czf", "2024-03-24.tar.gz", "2024-03-24"],
    );
    // Adding a late file does not make the pack retention's own.
    archive(&daemon, "2024-03-24T13:00:00Z", sport(6));
    tidy(&daemon);
    let whole = fs::read(&cut).unwrap();
    fs::write(&cut, &whole[..whole.len() - 4]).unwrap();

    daemon.configure("retention.max_age = '30d'");
    tidy(&daemon);
    let left = || [&plain, &drift, &bad_member, &cut, &by_hand].map(|pack| pack.exists());
    assert_eq!(left(), [false, true, true, true, true]);
    let member = "2024-03-21.tar.gz: 2024-03-21/push-20240321T120000.000000Z.xml";
    assert_mentions(&daemon.log(), &["deleted=2", member, "cut short", "did not make"]);

    let accepted = daemon.cli(&["schema", "accept", "sport.colour"]).succeeds();
    assert_mentions(&accepted.stdout, &["Read 7 files", "2024-03-23.tar.gz"]);
    tidy(&daemon);
    assert_eq!(left(), [false, false, true, true, true]);
}

#[test]
fn size_limit_counts_a_pack_as_its_own_size_and_deletes_the_oldest() {
    let daemon = installed(Engine::Sqlite, "compress_after = '1d'\nmax_size = '1MiB'");
    archive(&daemon, "2024-03-20T12:00:00Z", sport(1) + &" ".repeat(1_100_000));
    archive(&daemon, "2024-03-21T12:00:00Z", sport(2));
    tidy(&daemon);
    assert_mentions(&daemon.log(), &["packed=2 deleted=0"]);
    // It leaves room for one block.
    archive(&daemon, &days_ago(-1), " ".repeat((1 << 20) - 4096));
    tidy(&daemon);
    assert!(!daemon.path(PACK).exists() && daemon.path("data/Parsed/2024-03-21.tar.gz").exists());
}

#[test]
fn a_pack_that_a_restored_database_lacks_stays_until_the_advised_replay() {
    let daemon = installed(Engine::Sqlite, PACKING);
    daemon.write("data/inbox/push-20240320T120000.000000Z.xml", sport(1));
    daemon.start();
    daemon.drain();
    daemon.restart();
    daemon.wait_for("the day to be packed", || !daemon.path(DAY).exists());
    daemon.terminate();
    daemon.db.execute("DELETE FROM sport; DELETE FROM feedkeeper_checkpoints");
    daemon.configure("retention.max_age = '30d'");
    daemon.start();
    wait_for_log(&daemon, "may have lost what the oldest files hold");
    wait_for_log(&daemon, "`feedkeeper replay --from");
    assert!(daemon.path(PACK).exists());

    let log = daemon.log();
    let advice = log.split("`feedkeeper ").find(|it| it.starts_with("replay --from")).unwrap();
    daemon.cli(&Vec::from_iter(advice.split('`').next().unwrap().split(' '))).succeeds();
    assert_eq!(sports(&daemon), "1");
    daemon.wait_for("the pack to go", || !daemon.path(PACK).exists());
}

#[test]
fn a_limit_with_a_missing_or_mistaken_unit_is_refused() {
    for (setting, key) in [("max_age = '6m'", "max_age"), ("max_size = 200", "max_size")] {
        let daemon = Daemon::new(Engine::Sqlite).with(&format!("retention.{setting}"));
        assert_mentions(&daemon.cli(&["run"]).exits(2).stderr, &[key, "such as"]);
    }
}
