//! What `verify` finds, and how it says to mend it.

use serde_json::json;

use super::*;

/// Does what a difference's `mend` says, and answers yes to any question.
#[track_caller]
fn follow(daemon: &Daemon, mend: &str) {
    for step in mend.split("; then ") {
        let Some(command) = step.strip_prefix("feedkeeper ") else {
            daemon.db.execute(step);
            continue;
        };
        let arguments = Vec::from_iter(command.split(' '));
        let yes = File::open(daemon.write("yes", "y\n")).unwrap();
        let done = Process::spawn_with_stdin(&mut daemon.command(&arguments), yes.into()).finish();
        // It fails if it has to leave other rows wrong.
        assert!(done.status == Some(0) || done.stdout.contains("Left"), "{}", done.text());
    }
}

on_every_engine!(each_wrong_row_is_listed_once_with_its_file_and_a_command_that_mends_it);
fn each_wrong_row_is_listed_once_with_its_file_and_a_command_that_mends_it(engine: Engine) {
    let daemon = Daemon::running(engine);
    let sent = |id| result(id, "a").n(1).set("result_code", "x");
    daemon.load(results(1..=8, "old"));
    daemon.load(feed((1..=8).map(sent)));
    daemon.load(feed((1..=8).chain(1..=8).map(sent)));
    daemon.load(results(1..=8, "late"));
    assert_eq!(counts(&verify(&daemon, &[], 0)), [8, 0]);
    let (right, file) = (daemon.db.dump(), name_of(&daemon.files("Parsed")[2]));
    daemon.db.execute(
        "DELETE FROM result WHERE id = 1;
         UPDATE result SET n = 0, value = 'old' WHERE id = 2;
         UPDATE result SET value = 'A' WHERE id = 3;
         UPDATE result SET value = 'a ', result_code = NULL WHERE id = 4;
         UPDATE result SET n = 9 WHERE id = 5;
         UPDATE result SET ut = '2026-03-21 00:00:00' WHERE id = 6;
         UPDATE result SET del = 'yes' WHERE id = 7",
    );

    let report = verify(&daemon, &[], 1);
    let kinds = ["missing", "older"].into_iter().chain(["different"; 5]);
    let expected = (1..).zip(kinds).map(|(id, kind)| format!("result {id} {kind}"));
    assert_eq!(summary(&report), Vec::from_iter(expected));
    assert_eq!(report["unverified"], 0);
    let found = differences(&report);
    assert!(found.iter().all(|it| it["file"] == file), "{report:#}");
    let columns = found[2..].iter().map(|it| {
        let mut names = it["columns"].as_array().unwrap().clone();
        names.sort_by_key(Value::to_string);
        names
    });
    let expected = json!([["value"], ["result_code", "value"], ["n"], ["ut"], ["del"]]);
    assert_eq!(json!(Vec::from_iter(columns)), expected);
    let text = daemon.cli(&["verify"]).exits(1).stdout;
    assert_mentions(&text, &[&file, "result_code", found[0]["mend"].as_str().unwrap()]);

    for (id, difference) in (1..).zip(found) {
        follow(&daemon, difference["mend"].as_str().unwrap());
        let expected = &right["result"][id as usize - 1];
        assert_eq!(daemon.db.row("result", id).as_ref(), Some(expected), "{difference}");
    }
    assert_eq!(counts(&verify(&daemon, &[], 0)), [8, 0]);
}

on_every_engine!(a_kits_table_is_judged_and_mended_by_what_was_sent_and_not_by_its_ut);
fn a_kits_table_is_judged_and_mended_by_what_was_sent_and_not_by_its_ut(engine: Engine) {
    let daemon = Daemon::new(engine);
    create_kit_table(&daemon.db, "result", "value");
    let daemon = daemon.started();
    load_from(&daemon, "2024-03-20T17:00:00Z", &results(1..=5, "a"));
    daemon.db.execute("UPDATE result SET views = 9");
    assert_eq!(counts(&verify(&daemon, &[], 0)), [5, 0]);

    let unloaded = [result(1, "newer").ut("2026-03-20 17:01:00"), result(2, "corrected")];
    archive(&daemon, "2024-03-20T18:00:00Z", &feed(unloaded));
    daemon.db.execute(
        "UPDATE result SET value = 'edited' WHERE id = 3; UPDATE result SET n = 9 WHERE id = 4",
    );
    let report = verify(&daemon, &[], 1);
    let expected = ["result 1 older", "result 2 older", "result 3 different", "result 4 different"];
    assert_eq!(summary(&report), expected);
    assert_eq!(differences(&report)[2]["columns"], json!(["value"]));
    differences(&report).iter().for_each(|it| follow(&daemon, it["mend"].as_str().unwrap()));
    assert_eq!(values(&daemon), "newer corrected a a a");
    assert_eq!(daemon.db.count("result WHERE views = 9 AND n = 0"), 5);
    assert_eq!(counts(&verify(&daemon, &[], 0)), [5, 0]);
}

#[test]
fn a_packed_file_vouches_for_its_rows_and_is_named_without_its_pack() {
    let daemon = Daemon::running(Engine::Sqlite);
    load_from(&daemon, "2024-03-20T17:00:00Z", &results(1..=2, "a"));
    pack(&daemon, "2024-03-20", "data/Parsed/2024-03-20.tar.gz");
    daemon.db.execute("UPDATE result SET value = 'edited' WHERE id = 2");
    let report = verify(&daemon, &[], 1);
    assert_eq!(summary(&report), ["result 2 different"]);
    assert_eq!(report["unverified"], 0);
    assert_eq!(report["differences"][0]["file"], push_name("2024-03-20T17:00:00Z"));
}

#[test]
fn a_damaged_file_or_pack_is_named_and_fails_the_run_and_the_rest_is_still_checked() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(results(1..=2, "a"));
    archive(&daemon, "2024-03-20T17:00:00Z", &results([3], "cut").replace("</spocosy>", ""));
    daemon.write("data/Parsed/2024-03-21.tar.gz", "not a pack");
    let report = verify(&daemon, &[], 1);
    assert_mentions(&report["failed"].to_string(), &["20240320T170000", "2024-03-21.tar.gz"]);
    assert_eq!((summary(&report), counts(&report)), (vec![], [2, 0]));
}
