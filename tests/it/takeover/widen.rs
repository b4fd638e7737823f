//! `schema widen` makes room in a kit's tables, and changes nothing else.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

const KITS_TABLES: [&str; 3] = ["participant", "tournament_stage", "event_incident_type"];

fn rows(db: &Database) -> [Vec<Row>; 3] {
    KITS_TABLES.map(|table| db.rows(&format!("SELECT * FROM {table} ORDER BY id")))
}

/// All that describes `participant`'s columns, except their types.
fn traits(db: &Database) -> Vec<Row> {
    let mut columns = db.rows("SHOW FULL COLUMNS FROM participant");
    // An ENUM's implicit default has to be made explicit.
    columns.retain(|column| column["Field"] != "gender");
    for column in columns.iter_mut().filter(|it| !["slug", "del"].contains(&&*it["Field"])) {
        column.retain(|key, _| key != "Type" && key != "Collation");
    }
    columns
}

on_both_servers!(widening_keeps_data_and_definitions_and_retries_only_what_it_unblocks);
fn widening_keeps_data_and_definitions_and_retries_only_what_it_unblocks(engine: Engine) {
    let daemon = Daemon::on(kit_database(engine)).started();
    let db = &daemon.db;
    let club = |id| record("participant", id);
    for still_bad in [
        feed([club(2).set("enetID", "abc")]),
        feed([record("event_incident_type", 2).set("name", "Goal")]),
        feed([club(2).set("gender", "mixed"), record("bettingoffer", 1).set("odds", "2,10")]),
    ] {
        daemon.reject(still_bad);
    }
    let staying = daemon.files("Error");
    daemon.reject(feed([club(10).set("name", "x".repeat(900))]));
    daemon.reject(feed([club(11).set("name", "🎉")]));
    daemon.reject(feed([club(12).set("gender", "mixed")]));
    daemon.reject(feed([club(1 << 40).ut("2040-01-01 00:00:00")]));

    daemon.pause();
    let before = (rows(db), traits(db));
    let outcome = daemon.cli(&["schema", "widen", "--apply", "--json"]).succeeds().json();
    assert_eq!((rows(db), traits(db)), before);
    assert_eq!(outcome["retried"].as_array().unwrap().len(), 4);
    daemon.resume();
    daemon.drain();
    assert_eq!((db.count("participant"), daemon.files("Error")), (5, staying));
    assert_eq!(cells(db, "participant", 11, "name gender type"), "🎉|undefined|team");

    let shown = &db.rows("SHOW CREATE TABLE participant")[0]["Create Table"];
    assert_mentions(shown, &["utf8mb4_unicode_ci", "`by_name`", "For search"]);
    assert!(
        db.session().try_rows("INSERT INTO event_incident_type (name) VALUES ('goal')").is_err()
    );
    daemon.load(feed([record("stats_odds", 1)]));
    assert_eq!(cells(db, "stats_odds", 1, "name"), "no name");
    assert_mentions(&daemon.cli(&["schema", "widen"]).succeeds().stdout, &["No column needs"]);
}

on_both_servers!(the_printed_script_runs_in_the_client_and_spares_foreign_keys);
fn the_printed_script_runs_in_the_client_and_spares_foreign_keys(engine: Engine) {
    let daemon = Daemon::on(kit_database(engine));
    daemon
        .db
        .execute("CREATE TABLE fans (club INT, FOREIGN KEY (club) REFERENCES participant (id))");
    let before = rows(&daemon.db);
    let printed = daemon.cli(&["schema", "widen"]).succeeds();
    assert_mentions(&printed.stderr, &["foreign key", "participant.id"]);
    assert_mentions(&daemon.cli(&["schema", "widen"]).stdout, &["ALTER TABLE `participant`"]);

    let (script, url) = (daemon.write("widen.sql", printed.stdout), &daemon.db.url);
    let url = url::Url::parse(url).unwrap();
    let mut client = Command::new("mariadb");
    client.args([
        "--no-defaults",
        "--skip-ssl",
        "-h",
        url.host_str().unwrap(),
        "-u",
        url.username(),
    ]);
    client.arg(format!("--port={}", url.port().unwrap_or(3306)));
    client.arg(format!("--password={}", url.password().unwrap_or("")));
    let ran = client.arg(&daemon.db.name).stdin(fs::File::open(script).unwrap()).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    assert_eq!(rows(&daemon.db), before);
    assert_mentions(&daemon.cli(&["schema", "widen"]).succeeds().stdout, &["No column needs"]);
}

on_both_servers!(backup_is_reconciled_after_widen_and_accept);
fn backup_is_reconciled_after_widen_and_accept(engine: Engine) {
    let daemon = Daemon::on(kit_database(engine)).with("backup.history = ['participant']");
    assert_mentions(&daemon.cli(&["check"]).succeeds().stdout, &["nothing stands in its way"]);
    let daemon = daemon.started();
    daemon.load(feed([record("participant", 2).set("tv", 1), record("weather", 1).set("sky", 2)]));
    daemon.reject(feed([record("participant", 1 << 40).set("name", "🎉".repeat(30))]));
    daemon.cli(&["schema", "widen", "--apply"]).succeeds();
    daemon.drain();
    daemon.cli(&["schema", "accept", "--all"]).succeeds();
    for rows in
        ["participant WHERE tv = '1'", "participant WHERE id > 2", "weather WHERE sky = '2'"]
    {
        assert_eq!(daemon.db.count(&format!("{}_backup.{rows}", daemon.db.name)), 1, "{rows}");
    }
    let history = format!("{}_backup.participant_history WHERE id > 2", daemon.db.name);
    assert_eq!(daemon.db.count(&history), 1);
}

/// MariaDB's `information_schema` leaves a table out for a moment at the end of an ALTER.
#[test]
fn a_table_that_is_being_altered_is_not_taken_for_lost() {
    let daemon = Daemon::small(Engine::Mariadb).with("backup.history = ['sport']").started();
    daemon.load(sport(1));
    let (db, done) = (&daemon.db, &AtomicBool::new(false));
    let triggers = "SELECT trigger_name FROM information_schema.triggers \
                    WHERE event_object_schema = DATABASE() AND trigger_name NOT LIKE '%seed%' ORDER BY 1";
    let before = db.column(triggers);
    let backup = format!("{}_backup", db.name);
    let tables = [
        "country",
        "venue",
        "event",
        &format!("{backup}.event"),
        &format!("{backup}.sport_history"),
    ];
    let outputs: Vec<_> = std::thread::scope(|scope| {
        for table in tables {
            scope.spawn(move || {
                let mut session = db.session();
                // Bounded, in case the test fails before it is done.
                for _ in (0..20_000).take_while(|_| !done.load(Ordering::Relaxed)) {
                    session.execute(&format!("ALTER TABLE {table} FORCE, ALGORITHM = COPY"));
                }
            });
        }
        daemon.write("sport.xml", sport(1));
        // Each import reads the schema and brings the backup up to date, as the daemon does.
        let outputs = (0..4).map(|_| daemon.cli(&["import", "sport.xml"])).collect();
        done.store(true, Ordering::Relaxed);
        outputs
    });
    let log: String = outputs.into_iter().map(|output| output.succeeds().stderr).collect();
    let log = log + &daemon.log();
    assert!(!log.contains("WARN") && !log.contains("ERROR"), "{log}");
    assert!(!before.is_empty());
    assert_eq!(db.column(triggers), before);
    let alerts = daemon.cli(&["status", "--json"]).json()["alerts"].take();
    let mut kinds = alerts.as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap());
    assert!(!kinds.any(|kind| ["table_lost", "history_lost"].contains(&kind)), "{alerts}");
    daemon.cli(&["backup", "verify"]).succeeds();
}
