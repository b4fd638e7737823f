//! Two databases on one server whose settings name the same backup schema.

use super::*;

on_both_servers!(a_backup_schema_is_written_only_by_its_own_database_until_it_is_claimed);
fn a_backup_schema_is_written_only_by_its_own_database_until_it_is_claimed(engine: Engine) {
    let production = Daemon::small(engine).with(BACKUP);
    let (name, schema) = (&production.db.name, format!("{}_backup", production.db.name));
    let staging = Daemon::small(engine).with(&format!("{BACKUP}\nbackup.schema = '{schema}'"));
    let score = |n: i64| feed([record("result", 1).n(n).set("value", n)]);
    let history = || production.db.column(&format!("SELECT value FROM {schema}.result_history"));
    let prune = ["backup", "prune", "--before", "2100-01-01", "--archive", "old.jsonl", "--yes"];
    let assert_refused = |owner: &str| {
        for command in [&["check"][..], &["backup", "repair", "--yes"], &prune] {
            assert_mentions(&staging.cli(command).exits(1).text(), &[owner, "backup claim"]);
        }
        assert_eq!(history(), ["1", "2"]);
    };
    import(&production, score(1));
    import(&production, score(2));

    staging.start();
    staging.load(score(7));
    let owner = format!("belongs to the database {name}");
    assert_mentions(&staging.cli(&["status"]).stdout, &[&owner]);
    staging.terminate();
    assert_mentions(&staging.log(), &[&owner]);
    assert_refused(&owner);

    // Without a recorded owner the triggers decide, even if the account cannot see them.
    production.db.execute(&format!("DROP TABLE {schema}.feedkeeper_owner"));
    import(&staging, score(8));
    assert_refused(&owner);
    let url = staging.db.user("ALL");
    staging.db.execute(&format!("GRANT ALL ON {schema}.* TO {}", staging.db.name));
    staging.configure(&format!("database.url = {url:?}"));
    import(&staging, score(9));
    assert_refused("belongs to another database");
    import(&production, sport(1));
    assert_eq!(production.db.count(&format!("{schema}.feedkeeper_owner")), 1);
    assert_refused(&owner);

    staging.configure(&format!("database.url = {:?}", staging.db.url));
    let claim = || staging.cli(&["backup", "claim", "--yes"]);
    assert_mentions(&claim().exits(1).text(), &[name, "still write"]);
    production.db.execute(&format!("DROP DATABASE {name}; CREATE DATABASE {name}"));
    claim().succeeds();
    import(&staging, score(10));
    assert_eq!(history(), ["1", "2", "9", "10"]);
    assert_mentions(&check(&production, 1), &[&staging.db.name]);
}
