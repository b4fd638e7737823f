//! A site's triggers, and an account without the TRIGGER privilege.

use super::*;

on_both_servers!(a_late_record_loses_when_the_account_stops_seeing_triggers);
fn a_late_record_loses_when_the_account_stops_seeing_triggers(engine: Engine) {
    // Ahead of the server, so that a recent `ut` lies in the server's future.
    let daemon = Daemon::small(engine).with("feed.time_zone = 'Pacific/Kiritimati'");
    let now = jiff::Timestamp::now().in_tz("Pacific/Kiritimati").unwrap();
    let score = |minutes_ago: i64| {
        let ut =
            (&now - jiff::SignedDuration::from_mins(minutes_ago)).strftime("%F %T").to_string();
        feed([record("result", 1).ut(&ut).set("value", minutes_ago)])
    };
    import(&daemon, score(1));
    let url = daemon.db.user("SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, INDEX");
    let daemon = daemon.with_url(&url);
    import(&daemon, score(5));
    assert_eq!(daemon.db.column("SELECT value FROM result"), ["1"]);
}

on_both_servers!(triggers_that_the_account_cannot_inspect_work_as_visible_ones_do);
fn triggers_that_the_account_cannot_inspect_work_as_visible_ones_do(engine: Engine) {
    let daemon = Daemon::small(engine);
    let url = daemon.db.user("SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, INDEX");
    let daemon = daemon.with_url(&url);
    import(&daemon, sport(1));
    let db = &daemon.db;
    db.execute(
        "CREATE TABLE seen (what VARCHAR(9));
         CREATE TRIGGER added BEFORE INSERT ON result FOR EACH ROW INSERT INTO seen VALUES ('new');
         CREATE TRIGGER goal AFTER UPDATE ON result FOR EACH ROW INSERT INTO seen VALUES (NEW.value);
         CREATE TRIGGER touch BEFORE UPDATE ON result FOR EACH ROW SET NEW.ut = NOW()",
    );
    let score = |n: i64| record("result", 1).ut(&format!("2020-01-01 12:00:0{n}")).set("value", n);
    for versions in [0..1, 1..4, 4..5] {
        import(&daemon, feed(versions.map(score)));
    }
    assert_eq!(db.column("SELECT what FROM seen ORDER BY 1"), ["1", "2", "3", "4", "new"]);

    let said = check(&daemon, 0);
    assert!(!said.contains("definer"), "{said}");
    db.execute(said.lines().find(|line| line.contains("GRANT TRIGGER ON")).unwrap());
    assert!(!check(&daemon, 0).contains("lacks TRIGGER"));
}
