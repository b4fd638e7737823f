//! A site's foreign keys to the rows that a purge removes.

use super::*;

const GRANTS: &str = "SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, INDEX, TRIGGER";

/// A second database, on which the daemon's account has no privilege. Its name needs encoding as a
/// file's name.
struct Site<'a>(&'a Database, String);

impl<'a> Site<'a> {
    fn new(db: &'a Database) -> Self {
        let name = format!("`{}-site`", db.name);
        db.execute(&format!("CREATE DATABASE {name}"));
        Self(db, name)
    }

    /// Creates a table with one row, which refers to `id`, and returns its name.
    fn refer(&self, table: &str, parent: &str, id: i64, rule: &str) -> String {
        let table = format!("{}.{table}", self.1);
        self.0.execute(&format!(
            "CREATE TABLE {table} (id BIGINT, FOREIGN KEY (id) REFERENCES {parent} ON DELETE {rule});
             INSERT INTO {table} VALUES ({id})"
        ));
        table
    }
}

impl Drop for Site<'_> {
    fn drop(&mut self) {
        self.0.execute(&format!("DROP DATABASE {}", self.1));
    }
}

/// A stopped daemon, with three offers that are due.
fn with_old_odds(daemon: Daemon) -> Daemon {
    daemon.start();
    daemon.load(feed((1..=3).map(|id| event(id, "finished", 30 * DAY))));
    daemon.load(odds(1..=3));
    daemon.terminate();
    daemon.configure("retention.odds_after = '7d'");
    daemon
}

fn limited(engine: Engine) -> Daemon {
    let daemon = Daemon::small(engine).with_short_waits();
    let url = daemon.db.user(GRANTS);
    daemon.with_url(&url)
}

#[test]
fn an_unseen_key_can_refuse_a_purge_but_never_cascades() {
    let daemon = with_old_odds(limited(Engine::Mariadb).with("[backup]"));
    let (db, site) = (&daemon.db, Site::new(&daemon.db));
    let (offers, backup) =
        (format!("{}.bettingoffer (id)", db.name), in_backup(&daemon, "bettingoffer"));
    let children = [
        site.refer("bet", &offers, 1, "CASCADE"),
        site.refer("tip", &offers, 1, "SET NULL"),
        site.refer("copy", &format!("{backup} (id)"), 1, "CASCADE"),
    ];
    let refusing = site.refer("claim", &offers, 3, "RESTRICT");
    db.execute(
        "CREATE TABLE audit (id BIGINT) ENGINE=MyISAM; CREATE TRIGGER mine AFTER DELETE \
         ON bettingoffer FOR EACH ROW INSERT INTO audit VALUES (OLD.id)",
    );
    assert_mentions(&daemon.cli(&["check"]).stdout, &["left dangling", "GRANT PROCESS ON *.*"]);
    daemon.start();
    wait_for_hold(&daemon, "mine may write to audit");
    db.execute("ALTER TABLE audit ENGINE=InnoDB");
    wait_for_hold(&daemon, "foreign key constraint fails");
    assert_eq!((db.count("bettingoffer"), db.count("audit")), (3, 0));

    db.execute(&format!("DROP TABLE {refusing}"));
    wait_for_round(&daemon, "odds");
    assert_eq!((db.count("bettingoffer"), db.count(&backup)), (0, 0));
    assert_eq!(children.map(|table| ids(&daemon, &table)), ["1"; 3]);
    assert_eq!(ids(&daemon, "audit"), "1 2 3");
    let versions = db.column(&format!("SELECT history_id FROM {backup}_history ORDER BY 1"));
    assert_eq!(versions.join(" "), "1 2 3 4 5 6");

    // The trial of the second slice must have its checks back.
    daemon.load(feed((101..=300).map(|id| offer(id, 1, 30 * DAY))));
    site.refer("claim", &offers, 300, "RESTRICT");
    daemon.restart();
    wait_for_hold(&daemon, "foreign key constraint fails");
    assert!((1..=100).contains(&db.count("bettingoffer")));
}

on_both_servers!(a_visible_key_in_another_database_holds_the_purge);
fn a_visible_key_in_another_database_holds_the_purge(engine: Engine) {
    let daemon = with_old_odds(limited(engine));
    let (db, site) = (&daemon.db, Site::new(&daemon.db));
    let bets = site.refer("bet", &format!("{}.bettingoffer (id)", db.name), 1, "CASCADE");
    let assert_held = || assert_mentions(&daemon.cli(&["check"]).stdout, &["-site.bet refers to"]);
    // MySQL shows every key to every account.
    if engine == Engine::Mariadb {
        db.execute(&format!("GRANT SELECT ON {}.* TO {}", site.1, db.name));
        assert_held();
        db.execute(&format!(
            "REVOKE SELECT ON {}.* FROM {name}; GRANT PROCESS ON *.* TO {name}",
            site.1,
            name = db.name
        ));
    }
    assert_held();
    assert!(!daemon.cli(&["check"]).stdout.contains("dangling"));
    daemon.start();
    wait_for_hold(&daemon, "bet refers to the odds");
    assert_eq!((db.count(&bets), db.count("bettingoffer")), (1, 3));
}

on_both_servers!(a_key_that_is_added_during_a_round_does_not_cascade);
fn a_key_that_is_added_during_a_round_does_not_cascade(engine: Engine) {
    let daemon = with_old_odds(Daemon::small(engine).with_short_waits());
    let (db, site) = (&daemon.db, Site::new(&daemon.db));
    // Stops the round among the offers, before it comes to the outcomes.
    let (lock, mut session) = (format!("GET_LOCK('{}', 60)", db.name), db.session());
    db.execute(&format!(
        "CREATE TRIGGER slow AFTER DELETE ON bettingoffer FOR EACH ROW SET @waited = {lock}"
    ));
    session.execute(&format!("DO {lock}"));
    daemon.start();
    let waiting = "information_schema.processlist WHERE db = DATABASE() AND state = 'User lock'";
    daemon.wait_for("the first slice", || db.count(waiting) == 1);
    let bets = site.refer("bet", &format!("{}.outcome (id)", db.name), 1, "CASCADE");
    drop(session);
    wait_for_hold(&daemon, "bet refers to");
    assert_eq!((db.count(&bets), db.count("outcome")), (1, 3));
}

on_every_engine!(a_key_to_history_holds_its_purge_and_prune);
fn a_key_to_history_holds_its_purge_and_prune(engine: Engine) {
    let daemon = Daemon::small(engine).with("[backup]").started();
    (0..2)
        .for_each(|n| daemon.load(feed([record("result", 1).n(n).ut(&ago(999)).set("value", n)])));
    let (db, history) = (&daemon.db, in_backup(&daemon, "result_history"));
    db.execute(&format!(
        "UPDATE {history} SET history_at = '{}';
         CREATE TABLE notes (id BIGINT, FOREIGN KEY (id) REFERENCES {history} (history_id) \
         ON DELETE CASCADE); INSERT INTO notes VALUES (1)",
        ago(999)
    ));
    daemon.configure("retention.history_after = '7d'");
    daemon.restart();
    let held = "feedkeeper_purges WHERE waiting LIKE '%notes refers to the history%'";
    daemon.wait_for("the hold", || db.count(held) == 1);
    let pruned =
        daemon.cli(&["backup", "prune", "--before", &ago(DAY), "--archive", "old.jsonl", "--yes"]);
    assert_mentions(&pruned.exits(1).stderr, &["notes refers to"]);
    assert_eq!((db.count("notes"), db.count(&history)), (1, 2));
    db.execute("DROP TABLE notes");
}
