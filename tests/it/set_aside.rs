//! A file that cannot load holds up no other.

use std::fs;

use crate::support::*;

/// A trigger on new venues, named `mine`.
fn trigger(db: &Database, condition: &str, statement: &str) {
    let body = match db.engine {
        Engine::Sqlite => format!("WHEN {condition} BEGIN {statement}; END"),
        _ => format!("IF {condition} THEN {statement}; END IF"),
    };
    db.execute(&format!("CREATE TRIGGER mine AFTER INSERT ON venue FOR EACH ROW {body}"));
}

/// Fails for every venue.
fn broken_trigger(db: &Database) {
    let into = if db.engine == Engine::Sqlite { "" } else { "INTO @a" };
    trigger(db, "1 = 1", &format!("SELECT MAX(name) {into} FROM country a, country b"));
}

fn venue(id: i64) -> String {
    feed([record("venue", id).set("name", "Parken")])
}

impl Daemon {
    /// Pushes a good file, and waits for its row.
    #[track_caller]
    fn others_load(&self, id: i64) {
        self.push(sport(id));
        self.wait_for("a good file to load", || self.db.row("sport", id).is_some());
    }

    #[track_caller]
    fn wait_for_alert(&self, words: &[&str]) {
        self.wait_for(&format!("an alert with {words:?}"), || {
            let status = self.get("/api/status").body;
            status.contains("files_set_aside") && words.iter().all(|word| status.contains(word))
        });
    }
}

on_every_engine!(a_record_that_a_trigger_fails_on_is_named_and_loads_once_that_is_gone);
fn a_record_that_a_trigger_fails_on_is_named_and_loads_once_that_is_gone(engine: Engine) {
    let cases: &[_] = match engine {
        Engine::Sqlite => &[("SELECT RAISE(ROLLBACK, 'not here')", "not here")],
        _ => &[
            ("SET @a = (SELECT 1 UNION SELECT 2)", "more than 1 row"),
            ("SELECT MAX(name) INTO @a FROM country a, country b", "ambiguous"),
            ("SIGNAL SQLSTATE '02000' SET MESSAGE_TEXT = 'not here'", "not here"),
        ],
    };
    let daemon = Daemon::running(engine);
    for (id, (statement, words)) in (1..).zip(cases) {
        trigger(&daemon.db, "NEW.name = 'odd'", statement);
        let records = [("event", "x"), ("venue", "odd"), ("country", "x")];
        let odd = feed(records.map(|(table, name)| record(table, id).set("name", name)));
        daemon.pause();
        [venue(10 + id), odd.clone(), venue(20 + id)].iter().for_each(|it| daemon.push(it));
        daemon.resume();
        daemon.others_load(id);
        daemon.wait_for("one file to be left", || daemon.files("inbox").len() == 1);
        let name = daemon.files("inbox")[0].file_name().unwrap().to_str().unwrap().to_owned();
        daemon.wait_for_alert(&[&name, &format!("line 5, venue {id}"), words]);
        daemon.db.assert_holds([venue(10 + id), venue(20 + id)]);
        assert!(daemon.db.row("event", id).is_none() && daemon.files("Error").is_empty());

        daemon.db.execute("DROP TRIGGER mine");
        daemon.drain();
        daemon.db.assert_holds([odd]);
        daemon.wait_for("the alert to end", || !daemon.get("/api/status").body.contains(&name));
    }
    assert_eq!(daemon.db.count("saved_xml"), 0);
}

on_every_engine!(a_file_set_aside_wins_ties_against_earlier_arrivals_only_even_after_a_restart);
fn a_file_set_aside_wins_ties_against_earlier_arrivals_only_even_after_a_restart(engine: Engine) {
    let daemon = Daemon::running(engine);
    let event = |id, name| record("event", id).set("name", name);
    daemon.load(feed([event(1, "earlier"), event(2, "earlier"), event(3, "earlier")]));
    broken_trigger(&daemon.db);
    let events = (1..=5).map(|id| event(id, "aside"));
    daemon.push(feed(events.chain([record("venue", 1)])));
    // A repeat, a correction, and a row that is new to the table.
    daemon.push(feed([event(2, "earlier"), event(3, "later"), event(4, "later")]));
    daemon.push(feed([event(5, "aside too"), record("venue", 2)]));
    daemon.others_load(1);
    daemon.wait_for_alert(&["venue 1", "venue 2", "ambiguous"]);
    daemon.kill();
    assert!(daemon.files("Error").is_empty());

    daemon.db.execute("DROP TRIGGER mine");
    daemon.start();
    daemon.drain();
    let names = daemon.db.column("SELECT name FROM event ORDER BY id");
    assert_eq!(names, ["aside", "earlier", "later", "later", "aside too"]);
}

on_both_servers!(a_locked_row_or_table_holds_up_only_the_files_that_need_it);
fn a_locked_row_or_table_holds_up_only_the_files_that_need_it(engine: Engine) {
    let daemon = Daemon::new(engine).with("database.timeout = '6s'").started();
    daemon.load(venue(1));
    let locks = ["BEGIN; SELECT * FROM venue WHERE id = 1 FOR UPDATE", "LOCK TABLES venue READ"];
    for (round, lock) in (1..).zip(locks) {
        let mut site = daemon.db.session();
        site.execute(lock);
        (1..=20).for_each(|n| daemon.push(feed([record("venue", 1).n(round * 100 + n)])));
        daemon.others_load(round);
        daemon.wait_for_alert(&["venue 1", "the database is busy"]);
        drop(site);
        daemon.drain();
        assert_eq!(daemon.db.row("venue", 1).unwrap()["n"], (round * 100 + 20).to_string());
    }
}

on_both_servers!(an_import_that_needs_a_locked_row_lets_the_feed_load_meanwhile);
fn an_import_that_needs_a_locked_row_lets_the_feed_load_meanwhile(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.write("dump.xml", venue(1));
    let obstacle = daemon.db.obstruct("venue", 1);
    let mut import = Process::spawn(&mut daemon.command(&["import", "dump.xml"]));
    obstacle.wait_for_writer();
    // With a full lock wait before each of these, the test would give up first.
    let mut id = 0;
    wait_for("forty pushes to load one by one", || {
        id += 1;
        daemon.others_load(id);
        id == 40
    });
    drop(obstacle);
    import.finish().succeeds();
    daemon.db.assert_holds([venue(1)]);
}

on_both_servers!(a_locked_range_holds_up_only_the_files_that_add_rows_to_it);
fn a_locked_range_holds_up_only_the_files_that_add_rows_to_it(engine: Engine) {
    let daemon = Daemon::new(engine).with("database.timeout = '6s'").started();
    let mut site = daemon.db.session();
    site.execute("BEGIN; SELECT * FROM venue FOR UPDATE");
    // At a second's wait for each, the good file would not load before the test gives up.
    (1..=150).for_each(|id| daemon.push(venue(id)));
    daemon.others_load(1);
    drop(site);
    daemon.drain();
    assert_eq!(daemon.db.count("venue"), 150);
}

on_every_engine!(a_table_that_fails_thousands_of_files_costs_few_transactions);
fn a_table_that_fails_thousands_of_files_costs_few_transactions(engine: Engine) {
    const FILES: usize = 2000;
    let daemon = Daemon::running(engine);
    daemon.terminate();
    broken_trigger(&daemon.db);
    for id in 1..=FILES {
        let content = if id % 100 == 0 { sport(id as i64) } else { venue(id as i64) };
        daemon.write(&format!("data/inbox/push-20260320T170000.{id:06}Z.xml"), content);
    }
    daemon.start();
    daemon.wait_for("the others to load", || daemon.db.count("sport") == FILES / 100);
    // Isolating each failing file would leave each good one a batch of its own.
    assert!(daemon.log().matches(" loaded push-").count() < 10, "{}", daemon.log());
    daemon.wait_for_alert(&["ambiguous", "and more"]);

    daemon.db.execute("DROP TRIGGER mine");
    daemon.drain();
    assert_eq!(daemon.db.count("venue"), FILES - FILES / 100);
    assert!(daemon.log().matches(" loaded push-").count() < FILES / 10);
}

on_every_engine!(a_trigger_that_refuses_every_row_is_not_blamed_on_the_file);
fn a_trigger_that_refuses_every_row_is_not_blamed_on_the_file(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.db.execute("CREATE TABLE audit (id INT PRIMARY KEY); INSERT INTO audit VALUES (1)");
    trigger(&daemon.db, "1 = 1", "INSERT INTO audit VALUES (1)");
    daemon.push(venue(1));
    daemon.wait_for_alert(&["venue 1"]);
    daemon.db.execute("DELETE FROM audit");
    daemon.drain();
    daemon.db.assert_holds([venue(1)]);
}

#[test]
fn a_trigger_that_fails_on_any_change_of_a_column_is_not_blamed_on_the_file() {
    let daemon = Daemon::running(Engine::Mariadb);
    daemon.load(venue(1));
    daemon.db.execute(
        "CREATE TABLE renamed (id INT PRIMARY KEY); INSERT INTO renamed VALUES (1);
         CREATE TRIGGER mine AFTER UPDATE ON venue FOR EACH ROW
         IF NEW.name = 'rude' THEN SIGNAL SQLSTATE '45000';
         ELSEIF NEW.name <> OLD.name THEN INSERT INTO renamed VALUES (NEW.id); END IF",
    );
    let renamed = |name| feed([record("venue", 1).n(9).set("name", name)]);
    assert_mentions(&daemon.reject(renamed("rude")), &["name", "rude"]);
    daemon.push(renamed("Brøndby"));
    daemon.wait_for_alert(&["venue 1", "Duplicate entry"]);
    daemon.db.execute("DELETE FROM renamed");
    daemon.drain();
    daemon.db.assert_holds([renamed("Brøndby")]);
}

on_both_servers!(a_table_without_privileges_holds_up_only_its_own_files);
fn a_table_without_privileges_holds_up_only_its_own_files(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.kill();
    let (url, db) = (daemon.db.user("USAGE"), daemon.db.clone());
    let others = db.tables().into_iter().filter(|table| table != "venue");
    db.execute(
        &others.map(|it| format!("GRANT ALL ON `{it}` TO {};", db.name)).collect::<String>(),
    );
    let daemon = daemon.with_url(&url);
    daemon.start();
    (1..=200).for_each(|id| daemon.push(venue(id)));
    daemon.others_load(1);
    daemon.wait_for_alert(&["denied"]);
    // An open session does not see a grant on the whole database.
    db.execute(&format!("GRANT ALL ON {0}.* TO {0}", db.name));
    daemon.drain();
    assert_eq!((db.count("venue"), db.count("feedkeeper_drift")), (200, 0));
}

#[test]
fn a_file_that_the_disk_cannot_read_waits_until_it_can_be() {
    let daemon = Daemon::running(Engine::Sqlite);
    // A regular file whose first read fails with EIO.
    let path = daemon.path("data/inbox/bad-sector.xml");
    std::os::unix::fs::symlink("/proc/self/mem", daemon.path("link")).unwrap();
    fs::rename(daemon.path("link"), &path).unwrap();
    daemon.wait_for_alert(&["bad-sector.xml", "Input/output error"]);
    daemon.others_load(1);
    fs::rename(daemon.write("copy.xml", sport(2)), path).unwrap();
    daemon.drain();
    daemon.db.assert_holds_only([sport(1), sport(2)]);
}

#[test]
fn files_that_keep_ending_the_connection_are_set_aside() {
    let daemon = Daemon::running(Engine::Mariadb);
    trigger(&daemon.db, "1 = 1", "KILL CONNECTION_ID()");
    (1..=5).for_each(|id| daemon.push(venue(id)));
    daemon.others_load(1);
    daemon.wait_for_alert(&["push-"]);
    daemon.db.execute("DROP TRIGGER mine");
    daemon.drain();
    daemon.db.assert_holds((1..=5).map(venue));
}

#[test]
fn files_set_aside_do_not_hold_back_the_statistics() {
    let daemon = Daemon::new(Engine::Sqlite).with("[statistics]\nmax_staleness = '1h'");
    daemon.write("statistics.sql", "INSERT INTO seen SELECT id FROM sport");
    daemon.db.execute("CREATE TABLE seen (id INT)");
    let daemon = daemon.started();
    broken_trigger(&daemon.db);
    (1..=30).for_each(|id| daemon.push(venue(id)));
    daemon.others_load(7);
    daemon.wait_for("the script", || daemon.db.count("seen WHERE id = 7") > 0);
}

on_every_engine!(an_import_goes_on_past_a_file_that_the_database_does_not_take);
fn an_import_goes_on_past_a_file_that_the_database_does_not_take(engine: Engine) {
    let daemon = Daemon::running(engine);
    broken_trigger(&daemon.db);
    daemon.write("dump/1.xml", venue(1));
    daemon.write("dump/2.xml", sport(2));
    assert_mentions(&daemon.cli(&["import", "dump"]).exits(1).text(), &["1.xml", "ambiguous"]);
    daemon.db.assert_holds_only([sport(2)]);
}

on_every_engine!(rows_that_the_kit_left_in_saved_xml_stay_until_their_files_turn_up);
fn rows_that_the_kit_left_in_saved_xml_stay_until_their_files_turn_up(engine: Engine) {
    let daemon = Daemon::new(engine);
    let counter = if engine == Engine::Sqlite { "AUTOINCREMENT" } else { "AUTO_INCREMENT" };
    daemon.db.execute(&format!(
        "CREATE TABLE saved_xml (id INTEGER PRIMARY KEY {counter}, ut DATETIME);
         INSERT INTO saved_xml (id) VALUES (71), (72)"
    ));
    let daemon = daemon.started();
    daemon.load(sport(1));
    assert_mentions(&daemon.log(), &["71.xml"]);
    daemon.write("data/inbox/72.xml", sport(2));
    daemon.drain();
    assert_eq!(daemon.db.column("SELECT id FROM saved_xml"), ["71"]);
}
