//! An account that is not root, with just the grants that docs/backup.md gives.

use super::*;

/// Runs the GRANT statements of the manual for this database and its account.
fn grant_as_documented(db: &Database) {
    let grants =
        include_str!("../../../docs/backup.md").lines().filter(|it| it.starts_with("GRANT"));
    for grant in grants {
        db.execute(
            &grant.replace("sports", &db.name).replace("'feedkeeper'@'127.0.0.1'", &db.name),
        );
    }
}

on_both_servers!(files_wait_for_each_privilege_and_the_documented_ones_are_enough);
fn files_wait_for_each_privilege_and_the_documented_ones_are_enough(engine: Engine) {
    // Its own, because the binary log's setting is the whole server's.
    let options = [
        "--log-bin",
        "--server-id=1",
        "--sync-binlog=0",
        "--innodb-flush-log-at-trx-commit=0",
        "--loose-innodb-log-writer-threads=OFF",
    ];
    let server = Server::running(engine, &options);
    let db = server.database().with_tables(FEW_TABLES);
    let url = db.user("SELECT");
    grant_as_documented(&db);
    let name = db.name.clone();
    db.execute(&format!(
        "REVOKE TRIGGER ON {name}.* FROM {name}; REVOKE DELETE ON {name}_backup.* FROM {name}"
    ));
    let daemon = Daemon::on(db).with_url(&url).with(WITH_HISTORY).started();
    let db = &daemon.db;
    daemon.push(feed([score(1, 0)]));
    daemon.wait_for("the complaint", || daemon.log().contains("error 1419"));
    let fixes = [
        &format!("GRANT TRIGGER ON `{name}`.* TO '{name}'@'%'"),
        &format!("GRANT DELETE ON `{name}_backup`.* TO"),
        "SET GLOBAL log_bin_trust_function_creators = 1",
    ];
    assert_mentions(&daemon.log(), &fixes);
    assert!(db.rows(&format!("SHOW DATABASES LIKE '{name}_backup'")).is_empty());
    assert_eq!(daemon.files("inbox").len(), 1);

    grant_as_documented(db);
    db.execute("SET GLOBAL log_bin_trust_function_creators = 1");
    daemon.drain();
    db.execute("ALTER TABLE result ADD COLUMN note TEXT");
    daemon.load(feed([score(1, 1).set("note", "new")]));
    assert_eq!(versions(db, 1), ["insert 0", "update 1"]);
    db.execute("DROP TABLE result");
    daemon.cli(&["backup", "restore"]).succeeds();
    assert_eq!(db.row("result", 1).unwrap()["note"], "new");
    daemon.cli(&["backup", "repair"]).succeeds();
    let prune = ["backup", "prune", "--before", "2027-01-01", "--archive", "old.jsonl", "--yes"];
    daemon.cli(&prune).succeeds();
    assert_eq!(versions(db, 1), ["update 1"]);
}
