//! `verify` only reads.

use super::*;

on_every_engine!(it_writes_nothing_and_needs_neither_the_writer_lock_nor_more_than_select);
fn it_writes_nothing_and_needs_neither_the_writer_lock_nor_more_than_select(engine: Engine) {
    let mut daemon = Daemon::running(engine);
    daemon.load(results(1..=2, "a"));
    daemon.terminate();
    // A replay would add the row, and list the drift.
    archive(&daemon, "2024-03-20T17:00:00Z", &feed([result(3, "a").set("colour", "red")]));
    let db = daemon.db.clone();
    let everything = || {
        let (tables, mut session) = (db.tables(), db.session());
        Vec::from_iter(tables.iter().map(|it| session.rows(&format!("SELECT * FROM `{it}`"))))
    };
    let before = everything();
    assert_eq!(summary(&verify(&daemon, &[], 1)), ["result 3 missing"]);
    assert_eq!(everything(), before);

    if engine != Engine::Sqlite {
        daemon = daemon.with_url(&db.user("SELECT"));
    }
    let mut writer = db.session();
    writer.execute(
        "BEGIN; UPDATE feedkeeper_turn SET turns = turns + 1; UPDATE result SET value = 'open'",
    );
    let report = verify(&daemon, &[], 1);
    assert_eq!((summary(&report), counts(&report)), (vec!["result 3 missing".into()], [2, 0]));
}
