//! `check` names each fault with its fix, and changes nothing.

use super::*;

#[test]
fn a_fresh_installation_passes_untouched_and_each_wrong_setting_is_named() {
    let daemon = Daemon::new(Engine::Sqlite);
    assert_mentions(&daemon.cli(&["check"]).succeeds().stdout, &["0 failures, 0 warnings"]);
    assert!(!daemon.path("data").exists());

    daemon.write("statistics.sql", "SELECT 1;\nCOMMIT;");
    daemon.write("taken", "");
    daemon.configure(
        "folders.error = 'taken/error'
         push = { listen = '0.0.0.0:8080', tls_cert = 'no.pem', tls_key = 'no.key', min_free = '900PB' }
         backup.history = ['event', 'evnet']
         statistics.track = ['reslut']",
    );
    let report = daemon.cli(&["check", "--json"]).exits(1).json();
    let findings = report["findings"].as_array().unwrap().iter();
    let failures = findings.filter(|finding| finding["status"] == "failure");
    let failures: String = failures.map(|finding| finding["message"].to_string()).collect();
    let causes = ["push.token", "no.pem", "taken", "push.min_free", "evnet", "reslut", "line 2"];
    assert_mentions(&failures, &causes);
    assert_eq!(report["ok"], false);

    let unreachable = format!("mysql://feed:{PASSWORD}@{}/sports", Port::claim().address());
    let said = Daemon::new(Engine::Sqlite).with_url(&unreachable).cli(&["check"]).exits(1).text();
    assert!(said.contains("cannot reach the database") && !said.contains(PASSWORD), "{said}");
}

on_both_servers!(the_grant_that_check_prints_is_the_one_that_is_missing);
fn the_grant_that_check_prints_is_the_one_that_is_missing(engine: Engine) {
    let db = kit_database(engine);
    let (url, name) = (db.user("SELECT, UPDATE"), db.name.clone());
    let daemon = Daemon::on(db).with_url(&url);
    let (db, tables) = (&daemon.db, daemon.db.tables());
    let printed_grant = |status| {
        let said = daemon.cli(&["check"]).exits(status).stdout;
        said.lines().map(str::trim).find(|line| line.starts_with("GRANT")).map(str::to_owned)
    };
    let missing = format!("GRANT INSERT, DELETE, CREATE, ALTER ON `{name}`.* TO '{name}'@'%';");
    assert_eq!(printed_grant(1), Some(missing));

    db.execute(&format!("REVOKE ALL ON {name}.* FROM {name}"));
    db.execute(&printed_grant(1).unwrap());
    assert_eq!((printed_grant(0), db.tables()), (None, tables));
    daemon.write("one.xml", sport(1));
    daemon.cli(&["import", "one.xml"]).succeeds();

    // With the tables in place, a missing DDL privilege is only a warning. A wildcard grant counts like any.
    let pattern = format!("{}%", &name[..name.len() - 1]);
    db.execute(&format!(
        "REVOKE ALL ON {name}.* FROM {name};
         GRANT SELECT, INSERT, UPDATE, DELETE ON `{pattern}`.* TO {name}"
    ));
    assert!(printed_grant(0).unwrap().starts_with("GRANT CREATE, ALTER ON"));
}

on_both_servers!(a_kits_narrow_columns_are_warnings_and_unusable_tables_are_failures);
fn a_kits_narrow_columns_are_warnings_and_unusable_tables_are_failures(engine: Engine) {
    let daemon = Daemon::on(kit_database(engine));
    let said = daemon.cli(&["check"]).succeeds().stdout;
    assert_mentions(
        &daemon.cli(&["schema", "widen"]).succeeds().stdout,
        &["participant", "gender"],
    );
    assert_eq!(said.matches("schema widen").count(), 1, "{said}");
    assert!(!said.contains("participant."), "{said}");
    assert_mentions(&said, &["ENUM", "utf8", "32-bit", "2038", "name_and_subtype", "skip-record"]);
    assert!(!said.contains("slug"), "{said}");

    daemon.configure(SKIP_RECORD);
    daemon.db.execute(
        "ALTER TABLE stats_odds ENGINE=MyISAM; CREATE TABLE venue (id INT PRIMARY KEY, n INT);
         CREATE VIEW lineup AS SELECT 1 AS id",
    );
    let said = daemon.cli(&["check"]).exits(1).stdout;
    let faults =
        ["ALTER TABLE `stats_odds` ENGINE=InnoDB", "venue lacks ut, del", "lineup is a view"];
    assert_mentions(&said, &faults);
    assert!(!said.contains("skip-record"), "{said}");
}
