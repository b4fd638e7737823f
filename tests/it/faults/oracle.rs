//! Checks an installation from outside, by what the provider sent and was told.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use super::provider::{Tally, document, incident_of, is_damaged, key_of};
use crate::support::*;

/// Records what it sees, and each changed result that it is told of.
const STATISTICS: &str = "
    INSERT INTO looks SELECT (SELECT COUNT(*) FROM event), (SELECT COUNT(*) FROM result);
    INSERT INTO told SELECT record_id FROM feedkeeper_changes WHERE table_name = 'result';
";

/// Turns on backup, history, statistics and the change log.
pub fn with_every_feature(daemon: Daemon) -> Daemon {
    daemon.write("statistics.sql", STATISTICS);
    daemon.db.execute("CREATE TABLE looks (events INT, results INT); CREATE TABLE told (id INT)");
    with_backup_and_log(daemon)
        .with("[statistics]\ntrack = ['result']\nmin_interval = '300ms'\nmax_staleness = '2s'")
}

/// The settings on which all nodes must agree.
pub fn with_backup_and_log(daemon: Daemon) -> Daemon {
    let schema = format!("{}_backup", daemon.db.name);
    daemon.with(&format!(
        "[backup]\nschema = {schema:?}\nhistory = ['event', 'result', 'incident']\n[changes]"
    ))
}

fn backup(db: &Database, table: &str) -> String {
    match db.engine {
        Engine::Sqlite => format!("backup_{table}"),
        _ => format!("{}_backup.{table}", db.name),
    }
}

pub fn backup_is_ready(db: &Database) -> bool {
    let sql = format!("SELECT 1 FROM {}", backup(db, "result_history"));
    db.session().try_rows(&sql).is_ok()
}

/// At any moment: no push is half applied, and backup and history match the feed.
#[track_caller]
pub fn assert_whole(db: &Database) {
    let copies = ["event", "result", "event_history", "result_history"].map(|it| backup(db, it));
    let tables = ["event".into(), "result".into()].into_iter().chain(copies).enumerate();
    let counts: Vec<_> =
        tables.map(|(at, it)| format!("(SELECT COUNT(*) FROM {it}) n{at}")).collect();
    // One statement sees one moment.
    let counts = db.column(&format!("SELECT {}", counts.join(",")));
    assert!(counts.iter().all(|count| *count == counts[0]), "rows differ: {counts:?}");
}

/// Once the provider has stopped and the inbox is empty.
pub fn assert_nothing_lost_or_invented(daemon: &Daemon, tally: &Tally) {
    let (parsed, rejected) = (keys(&daemon.files("Parsed")), keys(&daemon.files("Error")));
    assert!(!parsed.iter().any(|key| is_damaged(*key)), "a damaged push is in Parsed/");
    assert!(rejected.iter().all(|key| is_damaged(*key)), "a sound push is in Error/");
    for file in daemon.files("Error") {
        let reason = fs::read_to_string(file.with_added_extension("reason.txt")).unwrap();
        assert_mentions(&reason, &["event_participantsFK", "nobody"]);
    }
    let kept = counted(parsed.iter().chain(&rejected).copied());
    let lost: Vec<_> = tally.acknowledged.iter().filter(|key| !kept.contains_key(key)).collect();
    assert!(lost.is_empty(), "acknowledged and lost: {lost:?}");
    assert_no_more_than_sent("stored", &kept, tally);
    let is_ours = |status: &u16| *status == 0 || *status >= 500;
    assert!(tally.refusals.keys().all(is_ours), "a sender was blamed: {:?}", tally.refusals);

    let db = &daemon.db;
    db.assert_holds_only(parsed.iter().map(|key| document(*key)));
    assert_eq!(db.count("saved_xml"), 0);
    assert_whole(db);
    for table in ["event", "result", "incident"] {
        let rows = |table: &str| db.rows(&format!("SELECT * FROM {table} ORDER BY id"));
        assert!(rows(table) == rows(&backup(db, table)), "the backup of {table} differs");
    }
    let log = daemon.log();
    let set_aside = log.lines().filter(|line| line.contains("set aside, to be"));
    let set_aside: BTreeSet<_> = set_aside.flat_map(|line| line.split([' ', '='])).collect();
    let mut delayed = daemon.files("Parsed");
    delayed.retain(|file| set_aside.contains(file.file_name().unwrap().to_str().unwrap()));
    assert_history_is_each_version_once(db, &parsed, &keys(&delayed), tally);

    let results = db.count("result");
    daemon.wait_for("the statistics to catch up", || db.count("told") >= results);
    assert_eq!([db.count("told"), db.count("(SELECT DISTINCT id FROM told) t")], [results; 2]);
    assert_eq!(db.count("looks WHERE events <> results"), 0, "statistics saw half a file");
    assert!(!daemon.path("data/gap.json").exists(), "a restore was reported, and there was none");
}

/// Every row came from a push, so the archive accounts for each.
pub fn assert_verify_vouches_for_every_row(daemon: &Daemon) {
    let report = daemon.cli(&["verify", "--json"]).succeeds().json();
    let rows = daemon.db.dump().values().map(Vec::len).sum();
    assert_eq!([&report["verified"], &report["unverified"]], [rows, 0usize]);
}

/// The subscriber has heard of each version that history has, once and in the same order.
pub fn assert_subscriber_has_everything(db: &Database, subscriber: &Subscriber) {
    let entries = subscriber.assert_copies(db, &["event", "result", "incident"]);
    let history = backup(db, "incident_history");
    let mut heard = BTreeMap::<_, Vec<_>>::new();
    for entry in entries.iter().filter(|it| it["table"] == "incident") {
        heard.entry(entry["id"].to_string()).or_default().push(entry["values"]["elapsed"].clone());
    }
    for id in db.column("SELECT id FROM incident") {
        let sql = format!(
            "SELECT elapsed FROM {history} WHERE id = {id} AND history_op <> 'late' ORDER BY history_id"
        );
        assert_eq!(heard[&id], db.column(&sql), "incident {id}");
    }
}

/// The pushes in these files, each of which must be byte for byte what was sent.
fn keys(files: &[PathBuf]) -> Vec<i64> {
    let key = |file: &PathBuf| {
        let content = String::from_utf8(read_feed(file)).unwrap();
        let key = key_of(&content).filter(|key| content == document(*key));
        key.unwrap_or_else(|| panic!("{file:?} was never sent: {content:?}"))
    };
    files.iter().map(key).collect()
}

/// A file that was applied twice would win its tie again, and so show twice.
fn assert_history_is_each_version_once(
    db: &Database,
    parsed: &[i64],
    delayed: &[i64],
    tally: &Tally,
) {
    let history = backup(db, "incident_history");
    let known = format!(
        "SELECT elapsed FROM {history} GROUP BY id, n, elapsed \
         HAVING MIN(history_id) < MAX(CASE history_op WHEN 'late' THEN history_id END)"
    );
    assert_eq!(db.column(&known), [""; 0], "a late version was known");
    let rows = db.rows(&format!(
        "SELECT id, n, elapsed FROM {history} WHERE history_op <> 'late' ORDER BY history_id"
    ));
    let rows = rows.iter().map(|row| ["id", "n", "elapsed"].map(|it| row[it].parse().unwrap()));
    let (mut newest, mut keys) = (BTreeMap::<i64, (i64, i64)>::new(), Vec::new());
    for [id, n, key] in rows {
        let before = newest.insert(id, (n, key));
        assert!(before.is_none_or(|(old, _)| old <= n), "push {key} took incident {id} back");
        keys.push(key);
    }
    for (id, (_, key)) in newest {
        assert_eq!(db.row("incident", id).unwrap()["elapsed"], key.to_string());
    }
    let applied = counted(keys);
    assert_no_more_than_sent("applied", &applied, tally);

    // No version is missing. But a push can be loaded, be lost with the power before it was
    // acknowledged, and come again: then it outranked others earlier than its file shows. And
    // one that was set aside loses to those that overtook it.
    let repeated = tally.attempts.iter().filter(|(_, attempts)| **attempts > 1);
    let overtakers: BTreeSet<_> = repeated.map(|(key, _)| incident_of(*key)).collect();
    let mut versions = BTreeMap::new();
    for key in parsed {
        let (id, n) = incident_of(*key);
        let newest = versions.entry(id).or_insert(n);
        *newest = n.max(*newest);
        let is_outranked =
            n < *newest || overtakers.contains(&(id, n + 1)) || delayed.contains(key);
        assert!(applied.contains_key(key) || is_outranked, "push {key} left no history");
    }
}

fn assert_no_more_than_sent(what: &str, counts: &BTreeMap<i64, usize>, tally: &Tally) {
    for (key, count) in counts {
        let sent = tally.attempts.get(key).copied().unwrap_or(0);
        assert!(*count <= sent, "push {key} was sent {sent} times and {what} {count} times");
    }
}

fn counted(keys: impl IntoIterator<Item = i64>) -> BTreeMap<i64, usize> {
    let mut counts = BTreeMap::new();
    keys.into_iter().for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}
