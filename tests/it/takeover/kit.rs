//! The kit's tables, folders and backlog are used as they are.

use super::*;

on_both_servers!(the_kits_tables_folders_and_backlog_are_taken_over);
fn the_kits_tables_folders_and_backlog_are_taken_over(engine: Engine) {
    let folders = "[folders]\ninbox = 'files'\nparsed = 'files/parsed'\nerror = 'files/error'";
    let daemon = Daemon::on(kit_database(engine)).with(folders);
    let db = &daemon.db;
    let shape = || db.rows("SHOW COLUMNS FROM participant");
    let before = shape();
    db.execute("INSERT INTO saved_xml (id) VALUES (9), (10), (100)");
    for id in [100, 10, 9] {
        let version = record("participant", 1).n(2).set("name", format!("From {id}"));
        daemon.write(&format!("files/{id}.xml"), feed([version]));
    }
    daemon.write("files/parsed/8.xml", sport(8));
    daemon.write("files/error/7.xml", sport(7));
    daemon.start();
    daemon.wait_for("the backlog", || daemon.files("../files/parsed").len() == 4);
    assert_eq!(cells(db, "participant", 1, "name gender slug"), "From 100|male|aby");
    assert_eq!((db.count("saved_xml"), db.count("sport"), shape()), (0, 0, before));
    assert!(daemon.path("files/error/7.xml").exists());
    // As the kit would, were it to come back.
    db.execute("INSERT INTO saved_xml () VALUES ()");
}

on_both_servers!(a_kits_table_gets_defaults_and_its_refusals_are_traced_to_a_value);
fn a_kits_table_gets_defaults_and_its_refusals_are_traced_to_a_value(engine: Engine) {
    let daemon = Daemon::on(kit_database(engine)).started();
    let db = &daemon.db;
    daemon.load(feed([record("participant", 2), record("tournament_stage", 2).set("enddate", "")]));
    let left_out = cells(db, "participant", 2, "name gender type countryFK enetID slug");
    assert_eq!(left_out, "|undefined|team|652|0|mine");
    assert_eq!(cells(db, "tournament_stage", 2, "enddate"), "0000-00-00 00:00:00");

    for (table, column, value) in [
        ("participant", "name", "Twenty-one characters"),
        ("participant", "gender", "2"),
        ("participant", "name", "Club 🎉"),
        ("participant", "enetID", "4294967296"),
        ("tournament_stage", "name", "Łódź"),
        ("event_incident_type", "name", "Goal"),
    ] {
        let good = (10..20).map(|id| record("participant", id));
        let reason = daemon.reject(feed(good.chain([record(table, 3).set(column, value)])));
        let place = format!("Line: 14\nTable: {table}\nId: 3\nColumn: {column}\nValue: {value}\n");
        assert_mentions(&reason, &[&place]);
    }
    assert_eq!(db.count("participant"), 2);
    assert_eq!(cells(db, "event_incident_type", 1, "name n"), "Goal|1");

    // A unique value that one row gives up can be taken by the next.
    let kind = |id, name| record("event_incident_type", id).n(2).set("name", name);
    daemon.load(feed([
        kind(5, "Card"),
        kind(5, "Red card").n(3),
        kind(1, "Card"),
        kind(0, "Goal"),
    ]));
    let names = db.column("SELECT name FROM event_incident_type ORDER BY id");
    assert_eq!(names, ["Goal", "Card", "Red card"]);
}

/// One private server stands for all that needs unusual global settings.
#[test]
fn the_servers_own_zone_is_respected_and_its_unsuitable_settings_are_named() {
    let options = ["--default-time-zone=+05:30", "--log-bin", "--binlog-format=ROW"];
    let server = Server::running(Engine::Mariadb, &options);
    let daemon = Daemon::on(server.database());
    daemon.db.execute(include_str!("kit.sql"));
    let daemon = daemon.started();
    let version = |name| record("participant", 1).n(2).set("name", name).set("tv", 1);
    daemon.load(feed([version("New"), version("Old").ut("2026-03-20 16:59:59")]));
    daemon.load(feed([version("Old").ut("2026-03-20 16:00:00")]));
    for command in [&["check"][..], &["schema", "accept", "--all"], &["schema", "widen", "--apply"]]
    {
        daemon.cli(command).succeeds();
        assert_eq!(cells(&daemon.db, "participant", 1, "name ut"), "New|2026-03-20 17:00:00");
    }
    daemon.db.execute("SET GLOBAL read_only = 1, GLOBAL binlog_format = 'STATEMENT'");
    assert_mentions(&daemon.cli(&["check"]).exits(1).stdout, &["read-only", "binlog_format"]);
}

on_both_servers!(the_customers_own_columns_checks_and_triggers_see_what_the_kit_showed_them);
fn the_customers_own_columns_checks_and_triggers_see_what_the_kit_showed_them(engine: Engine) {
    let daemon = Daemon::new(engine);
    let common = "id BIGINT PRIMARY KEY, n INT, ut DATETIME, del VARCHAR(3)";
    daemon.db.execute(&format!(
        "CREATE TABLE venue ({common}, opens TIME NOT NULL, extras JSON NOT NULL);
         CREATE TABLE bettingoffer ({common}, odds DOUBLE NOT NULL, active TEXT, CHECK (odds > 0));
         CREATE TABLE event ({common});
         CREATE TABLE sport ({common}) ENGINE=MyISAM;
         CREATE TABLE inserts (id INT);
         CREATE TRIGGER own BEFORE INSERT ON event FOR EACH ROW INSERT INTO inserts VALUES (NEW.id)"
    ));
    daemon.start();
    daemon.load(feed([record("venue", 1), record("bettingoffer", 1).set("odds", 2)]));
    daemon
        .load(feed([record("venue", 1).n(1), record("bettingoffer", 1).n(1).set("active", "no")]));
    daemon.load(feed([0, 1, 2].map(|n| record("event", 1).n(n))));
    assert_eq!(cells(&daemon.db, "venue", 1, "n opens extras"), "1|00:00:00|null");
    assert_eq!(cells(&daemon.db, "bettingoffer", 1, "odds active"), "2|no");
    assert_eq!((daemon.db.count("inserts"), daemon.db.count("event WHERE n = 2")), (1, 1));
    assert_mentions(&daemon.log(), &["sport is not an InnoDB table"]);
}

#[test]
fn a_backlog_gets_through_a_trigger_that_is_too_slow_for_one_statement() {
    let daemon = Daemon::new(Engine::Mariadb).with("database.timeout = '3s'").started();
    daemon.db.execute("CREATE TRIGGER slow AFTER INSERT ON venue FOR EACH ROW DO SLEEP(0.02)");
    daemon.load(feed((1..=200).map(|id| record("venue", id))));
    assert_eq!(daemon.db.count("venue"), 200);
}
