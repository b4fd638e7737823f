//! Triggers whose definer is gone.

use super::*;

/// A second account that may use only this database and its backup, and is dropped with this.
struct Account<'a> {
    db: &'a Database,
    name: String,
}

impl<'a> Account<'a> {
    fn new(db: &'a Database) -> Self {
        let (schema, name) = (&db.name, format!("{}_old", db.name));
        db.execute(&format!(
            "CREATE USER {name} IDENTIFIED BY '{PASSWORD}';
             GRANT ALL ON {schema}.* TO {name}; GRANT ALL ON {schema}_backup.* TO {name}"
        ));
        Self { db, name }
    }

    fn url(&self) -> String {
        self.db.url.replace("root@", &format!("{}:{PASSWORD}@", self.name))
    }
}

impl Drop for Account<'_> {
    fn drop(&mut self) {
        self.db.execute(&format!("DROP USER IF EXISTS {}", self.name));
    }
}

on_both_servers!(backup_triggers_are_created_again_only_when_their_definer_fails);
fn backup_triggers_are_created_again_only_when_their_definer_fails(engine: Engine) {
    let server = Server::quick(engine, &["--log-bin-trust-function-creators"]);
    let daemon =
        Daemon::on(server.database().with_tables(FEW_TABLES)).with(BACKUP).with_short_waits();
    let db = &daemon.db;
    let (old, ours) = (Account::new(db), db.user("ALL"));
    let run_as = |url: &str| daemon.configure(&format!("database.url = {url:?}"));
    let definers = || {
        db.column("SELECT DISTINCT definer FROM information_schema.triggers WHERE trigger_schema = DATABASE()")
    };
    let site_writes = |id| db.session().try_rows(&format!("INSERT INTO result (id) VALUES ({id})"));
    run_as(&old.url());
    import(&daemon, sport(1));

    run_as(&ours);
    import(&daemon, sport(2));
    check(&daemon, 0);
    assert_eq!(definers(), [format!("{}@%", old.name)]);

    db.execute(&format!("REVOKE INSERT ON {}_backup.* FROM {}", db.name, old.name));
    assert!(site_writes(1).is_err());
    assert_mentions(&check(&daemon, 1), &["denied", "backup repair"]);
    daemon.cli(&["backup", "repair"]).succeeds();
    site_writes(1).unwrap();
    check(&daemon, 0);

    // A backup that records no database goes on, also where it may not record one.
    let backup = format!("{}_backup", db.name);
    db.execute(&format!(
        "DROP TABLE {backup}.feedkeeper_owner; REVOKE CREATE ON {backup}.* FROM {}",
        db.name
    ));
    import(&daemon, sport(2));

    // No push is needed for a running daemon to notice.
    run_as(&db.url);
    daemon.start();
    daemon.load(sport(3));
    db.execute(&format!("DROP USER {}", db.name));
    daemon.wait_for("the site to write again", || site_writes(2).is_ok());
    daemon.load(sport(4));
    assert_mentions(&daemon.log(), &["created again", "1449"]);
    daemon.cli(&["backup", "verify"]).succeeds();
    assert_eq!(db.column(&format!("SELECT id FROM {}_backup.result_history", db.name)), ["1", "2"]);
    assert_eq!(db.column("SELECT id FROM sport"), ["1", "2", "3", "4"]);
}

on_both_servers!(check_names_a_customers_trigger_without_a_definer_and_does_not_fire_it);
fn check_names_a_customers_trigger_without_a_definer_and_does_not_fire_it(engine: Engine) {
    let daemon = Daemon::small(engine);
    let (db, account) = (&daemon.db, Account::new(&daemon.db));
    import(&daemon, sport(1));
    db.execute(&format!(
        "CREATE TABLE audit (id INT) ENGINE=MyISAM;
         CREATE DEFINER = {} TRIGGER mine BEFORE INSERT ON sport FOR EACH ROW
         INSERT INTO audit VALUES (NEW.id)",
        account.name
    ));
    assert_mentions(&check(&daemon, 0), &["0 warnings"]);
    db.execute(&format!("REVOKE TRIGGER ON {}.* FROM {}", db.name, account.name));
    db.execute(&format!("REVOKE TRIGGER ON {}_backup.* FROM {}", db.name, account.name));
    assert_mentions(&check(&daemon, 1), &["mine on sport", "lacks the TRIGGER"]);
    drop(account);
    assert_mentions(&check(&daemon, 1), &["mine on sport", "_old@% does not exist"]);
    daemon.configure(&format!("database.url = {:?}", db.user("ALL")));
    assert_mentions(&check(&daemon, 0), &["mine on sport", "may not ask"]);
    assert_eq!(db.count("audit"), 0);
}

#[test]
fn set_any_definer_does_not_allow_creating_triggers() {
    let daemon = Daemon::small(Engine::Mysql).with(BACKUP);
    let (db, url) = (&daemon.db, daemon.db.user("ALL"));
    // MySQL 8.0 has no such privilege, and then the account goes without.
    if !db.column("SELECT VERSION()")[0].starts_with("8.0") {
        db.execute(&format!("GRANT SET_ANY_DEFINER ON *.* TO {}", db.name));
    }
    daemon.configure(&format!("database.url = {url:?}"));
    assert_mentions(&check(&daemon, 1), &["log_bin_trust_function_creators"]);
    db.execute(&format!("GRANT SUPER ON *.* TO {}", db.name));
    check(&daemon, 0);
}
