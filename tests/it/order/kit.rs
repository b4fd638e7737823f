//! What the kit left behind has its place in the order too.

use super::*;

/// Not started, and with the results 1 to `count` as the kit wrote them.
fn kit_site(engine: Engine, count: i64) -> Daemon {
    let daemon = Daemon::new(engine);
    create_kit_table(&daemon.db, "result", "value");
    let rows = (1..=count).map(|id| format!("({id}, 'kit', 'no', '2026-03-20 17:00:00')"));
    let rows = Vec::from_iter(rows).join(",");
    daemon.db.execute(&format!("INSERT INTO result (id, value, del, ut) VALUES {rows}"));
    daemon
}

on_every_engine!(the_kits_waiting_files_follow_its_rows_by_id_and_come_before_any_push);
fn the_kits_waiting_files_follow_its_rows_by_id_and_come_before_any_push(engine: Engine) {
    let daemon = kit_site(engine, 3);
    let counter = if engine == Engine::Sqlite { "AUTOINCREMENT" } else { "AUTO_INCREMENT" };
    daemon.db.execute(&format!(
        "CREATE TABLE saved_xml (id INTEGER PRIMARY KEY {counter}, ut DATETIME);
         INSERT INTO saved_xml (id) VALUES (9), (10)"
    ));
    place(&daemon, "data/inbox/9.xml", "2024-03-22T00:00:00Z", &results(1..=3, "nine"));
    place(&daemon, "data/inbox/10.xml", "2024-03-21T00:00:00Z", &results(2..=3, "ten"));
    // Acknowledged before the database was first reached.
    let pushed = push_name(&Timestamp::now().to_string());
    daemon.write(&format!("data/inbox/{pushed}"), results([3], "pushed"));
    daemon.start();
    daemon.drain();
    assert_settled(&daemon, "nine ten pushed");
}

on_every_engine!(the_kits_rows_arrived_just_before_the_oldest_waiting_file);
fn the_kits_rows_arrived_just_before_the_oldest_waiting_file(engine: Engine) {
    let daemon = kit_site(engine, 4);
    let waiting = push_name("2024-03-21T12:00:00Z");
    daemon.write(&format!("data/inbox/{waiting}"), results([1], "waiting"));
    let retried = format!("data/inbox/retry-{}", push_name("2024-03-19T12:00:00Z"));
    place(&daemon, &retried, "2024-03-19T12:00:00Z", &results([2], "retried"));
    archive(&daemon, "2024-03-21T11:59:59Z", &results([3], "before"));
    archive(&daemon, "2024-03-21T12:00:01Z", &results([4], "after"));
    daemon.start();
    daemon.drain();
    daemon.cli(&["replay"]).succeeds();
    assert_eq!(values(&daemon), "waiting kit kit after");
}

on_every_engine!(only_an_overwrite_mends_the_kits_rows_from_files_before_the_takeover);
fn only_an_overwrite_mends_the_kits_rows_from_files_before_the_takeover(engine: Engine) {
    let daemon = kit_site(engine, 4);
    daemon.write("data/Parsed/9.xml", results(1..=3, "nine"));
    daemon.write("data/Parsed/10.xml", results(2..=3, "ten"));
    archive(&daemon, &Timestamp::now().to_string(), &results([3], "archived"));
    let daemon = daemon.started();
    daemon.load(results([4], "pushed"));
    daemon.cli(&["replay"]).succeeds();
    assert_eq!(values(&daemon), "kit kit kit pushed");
    assert_eq!(daemon.cli(&["verify", "--json"]).succeeds().json()["unverified"], 3);
    daemon.cli(OVERWRITE).succeeds();
    assert_kept(&daemon, "nine ten archived pushed");
}
