//! Other tests prove nothing unless these tools really do what they claim.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use crate::support::*;

fn with_a_sport(db: Database) -> Database {
    db.execute(
        "CREATE TABLE sport (id BIGINT PRIMARY KEY, name TEXT, n BIGINT, ut DATETIME, del TEXT);
         INSERT INTO sport VALUES (1, 'Sport 1', 0, '2026-03-20 17:00:00', 'no')",
    );
    db
}

on_every_engine!(the_oracle_notices_a_missing_row_and_a_wrong_value);
fn the_oracle_notices_a_missing_row_and_a_wrong_value(engine: Engine) {
    let db = with_a_sport(Database::new(engine));
    let holds =
        |document: String| catch_unwind(AssertUnwindSafe(|| db.assert_holds([document]))).is_ok();
    assert!(holds(sport(1)));
    assert!(!holds(sport(2)));
    db.execute("UPDATE sport SET name = NULL");
    assert_eq!(db.row("sport", 1).unwrap()["name"], NULL);
    assert!(!holds(sport(1)));
}

on_both_servers!(a_commit_whose_reply_the_proxy_loses_still_happens);
fn a_commit_whose_reply_the_proxy_loses_still_happens(engine: Engine) {
    let db = with_a_sport(Database::new(engine));
    let proxy = Proxy::to(&db.url);
    let mut session = Session::open(&proxy.url).unwrap();
    proxy.lose_reply_to_commit_of("Darts");
    session.execute("BEGIN; UPDATE sport SET name = 'Golf'; COMMIT");
    session.execute("BEGIN; UPDATE sport SET name = 'Darts'");
    assert!(proxy.awaits_commit());
    assert!(session.try_rows("UPDATE sport SET n = 1; COMMIT").is_err());
    assert_eq!(db.count("sport WHERE name = 'Darts' AND n = 1"), 1);
}

on_both_servers!(the_proxy_holds_a_query_while_silent_and_fails_it_while_cut);
fn the_proxy_holds_a_query_while_silent_and_fails_it_while_cut(engine: Engine) {
    let db = with_a_sport(Database::new(engine));
    let proxy = Proxy::to(&db.user("DELETE"));
    let mut session = Session::open(&proxy.url).unwrap();
    proxy.silence();
    std::thread::scope(|scope| {
        scope.spawn(|| session.execute("DELETE FROM sport"));
        // Nothing shows that a query is held, so it gets time to slip through.
        std::thread::sleep(Duration::from_millis(200));
        let left = db.count("sport");
        proxy.restore();
        assert_eq!(left, 1);
    });
    assert_eq!(db.count("sport"), 0);
    proxy.cut();
    assert!(session.try_rows("SELECT 1").is_err() && Session::open(&proxy.url).is_err());
    proxy.restore();
    Session::open(&proxy.url).unwrap();
}

on_both_servers!(a_private_server_keeps_its_commits_through_a_kill);
fn a_private_server_keeps_its_commits_through_a_kill(engine: Engine) {
    let server = Server::running(engine, &[]);
    let db = with_a_sport(server.database());
    server.kill();
    assert!(Session::open(&db.url).is_err());
    server.start();
    db.assert_holds([sport(1)]);
}
