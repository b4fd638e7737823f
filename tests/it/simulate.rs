//! The simulated match day, from the command to the tables.

use std::fs;

use crate::support::*;

on_every_engine!(a_simulated_day_arrives_whole_over_several_connections);
fn a_simulated_day_arrives_whole_over_several_connections(engine: Engine) {
    let day = ["--seed", "7", "--matches", "1"];
    let daemon = Daemon::running(engine);
    let url = daemon.push_port.url("/receive.php");
    daemon.cli(&[&["simulate", &url, "--connections", "8"], &day[..]].concat()).succeeds();
    daemon.drain();

    let pushes = simulated(&day);
    assert_eq!((daemon.files("Parsed").len(), daemon.files("Error").len()), (pushes.len(), 0));
    daemon.db.assert_holds_only(pushes);
    assert_eq!(
        daemon.db.column("SELECT id FROM event WHERE status_type <> 'finished' ORDER BY id"),
        ["1005", "1006"]
    );
    assert_eq!(daemon.db.count("incident WHERE del = 'yes'"), 1);
    assert_eq!(daemon.db.count("standing_data WHERE code = 'played' AND value = '1'"), 2);
    assert_eq!(daemon.db.count("bettingoffer WHERE id < 4294967296"), 0);
    assert_eq!(daemon.db.count("bettingoffer WHERE active = 'no' AND n < 10"), 0);
    let open = "SELECT DISTINCT is_live FROM bettingoffer WHERE active = 'yes'";
    assert_eq!(daemon.db.column(open), ["no"], "pre-match offers outlast the match");
    let possession = "SELECT SUM(value) FROM standing_data WHERE code = 'possession'";
    assert_eq!(daemon.db.column(possession), ["100"]);
    for (rows, parent, id, count) in [
        ("lineup", "participant", "participantFK", 56),
        ("image", "participant", "objectFK", 8),
        ("venue_object", "venue", "venueFK", 2),
        ("(SELECT * FROM property WHERE name = 'refereeFK')", "participant", "value", 2),
        ("tournament_stage", "country", "countryFK", 5),
        ("language", "language_type", "language_typeFK", 17),
    ] {
        let joined = format!("{rows} c JOIN {parent} p ON p.id = c.{id}");
        assert_eq!(daemon.db.count(&joined), count, "{joined}");
    }
}

#[test]
fn a_seed_gives_the_same_files_and_none_is_overwritten() {
    let pushes = simulated(&["--pushes", "30"]);
    assert_eq!(pushes.len(), 30);
    assert_eq!(pushes, simulated(&["--pushes", "30"]));
    assert_ne!(pushes, simulated(&["--pushes", "30", "--seed", "2"]));

    let daemon = Daemon::new(Engine::Sqlite);
    let taken = daemon.write("day/simulated-000001.xml", "mine");
    assert_mentions(
        &daemon.cli(&["simulate", "--output", "day"]).exits(1).stderr,
        &["simulated-000001.xml"],
    );
    assert_eq!(fs::read_to_string(taken).unwrap(), "mine");
}

#[test]
fn a_push_that_was_not_acknowledged_is_sent_again() {
    let daemon = Daemon::new(Engine::Sqlite);
    let hangs_up = std::net::TcpListener::bind(daemon.push_port.address()).unwrap();
    hangs_up.set_nonblocking(true).unwrap();
    let mut simulate = Process::spawn(&mut daemon.command(&[
        "simulate",
        &daemon.push_port.url("/"),
        "--pushes",
        "3",
    ]));
    wait_for("the first attempt", || hangs_up.accept().is_ok());
    drop(hangs_up);
    daemon.start();
    simulate.finish().succeeds();
    daemon.drain();
    daemon.db.assert_holds_only(simulated(&["--pushes", "3"]));
}

#[test]
fn a_token_is_sent_but_never_shown_and_loopback_is_never_proxied() {
    let daemon = Daemon::new(Engine::Sqlite).with("push.token = 'right-secret'").started();
    let no_proxy_here = Port::claim();
    let simulate = |url: &str| {
        let mut command = daemon.command(&["simulate", url, "--pushes", "2"]);
        command
            .env("ALL_PROXY", no_proxy_here.url(""))
            .env_remove("NO_PROXY")
            .env_remove("no_proxy");
        let output = Process::spawn(&mut command).finish();
        assert!(!output.text().contains("-secret"), "{output:?}");
        output
    };
    let address = daemon.push_port.address();
    simulate(&format!("http://{address}/?token=right-secret")).succeeds();
    simulate(&format!("http://feed:right-secret@{address}/")).succeeds();
    let refused = simulate(&format!("http://{address}/?token=wrong-secret")).exits(1);
    assert_mentions(&refused.stderr, &[&address, "refused"]);
    assert_mentions(
        &simulate(&format!("{address}/?token=right-secret")).exits(2).stderr,
        &["http://"],
    );
}

#[test]
fn a_receiver_that_never_answers_is_given_up() {
    let daemon = Daemon::new(Engine::Sqlite);
    let output = daemon.cli(&["simulate", &daemon.push_port.url("/?token=a-secret")]).exits(1);
    assert_mentions(&output.stderr, &[&daemon.push_port.address(), "did not acknowledge"]);
    assert!(!output.text().contains("a-secret"));
}
