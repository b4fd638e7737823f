//! SIGTERM and Ctrl-C finish the current work, and neither they nor a new token lose a push.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;

use crate::support::*;

#[test]
fn an_upload_under_way_is_finished_and_acknowledged() {
    for signal in [Signal::TERM, Signal::INT] {
        let daemon = Daemon::running(Engine::Sqlite);
        let document = sport(1);
        let mut upload = BufReader::new(TcpStream::connect(daemon.push_port.address()).unwrap());
        let head =
            format!("Host: test\r\nExpect: 100-continue\r\nContent-Length: {}", document.len());
        write!(upload.get_mut(), "POST / HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
        let mut reply = String::new();
        upload.read_line(&mut reply).unwrap();
        assert_mentions(&reply, &["100 Continue"]);

        daemon.process().signal(signal);
        wait_for("the console to close", || !daemon.admin_port.is_listening());
        upload.get_mut().write_all(document.as_bytes()).unwrap();
        upload.read_to_string(&mut reply).unwrap();
        assert_mentions(&reply, &["XML_RECEIVED_OK"]);
        drop(upload);
        daemon.process().finish().succeeds();

        daemon.start();
        daemon.drain();
        daemon.db.assert_holds_only([document]);
    }
}

on_both_servers!(pushes_are_taken_until_the_current_batch_is_committed_and_archived);
fn pushes_are_taken_until_the_current_batch_is_committed_and_archived(engine: Engine) {
    let daemon = Daemon::running(engine);
    let obstacle = daemon.db.obstruct("sport", 1);
    daemon.push(sport(1));
    obstacle.wait_for_writer();
    daemon.process().signal(Signal::TERM);
    wait_for("the console to close", || !daemon.admin_port.is_listening());
    daemon.push(sport(2));
    drop(obstacle);
    daemon.process().finish().succeeds();
    daemon.db.assert_holds_only([sport(1)]);
    assert_eq!((daemon.files("Parsed").len(), daemon.files("inbox").len()), (1, 1));
    assert_eq!(daemon.db.count("saved_xml"), 0);
}

#[test]
fn a_daemon_counts_as_running_until_its_current_batch_is_done() {
    let daemon = Daemon::running(Engine::Mariadb);
    let slow =
        "CREATE TRIGGER slow BEFORE INSERT ON sport FOR EACH ROW DO GET_LOCK(DATABASE(), 60)";
    let mut holder = daemon.db.session();
    holder.execute(&format!("DO GET_LOCK(DATABASE(), 0); {slow}"));
    daemon.push(sport(1));
    wait_for("the batch", || daemon.db.is_running("DO GET_LOCK%"));
    daemon.process().signal(Signal::TERM);
    // A new inbox has no lock on it.
    std::fs::rename(daemon.path("data/inbox"), daemon.path("old-inbox")).unwrap();
    let settings = format!("data_dir = {:?}", daemon.path("data"));
    let second = Daemon::on(daemon.db.clone()).with(&settings);
    assert_mentions(&second.cli(&["run"]).exits(1).stderr, &["is running"]);
}

on_every_engine!(a_stop_amid_pushes_leaves_every_acknowledged_file_loaded_or_waiting);
fn a_stop_amid_pushes_leaves_every_acknowledged_file_loaded_or_waiting(engine: Engine) {
    let daemon = Daemon::running(engine);
    let acknowledged = std::thread::scope(|scope| {
        let sender = scope.spawn(|| {
            let documents = (1..=5000).map(sport);
            documents
                .take_while(|document| daemon.try_push(document).is_acknowledgement())
                .collect::<Vec<_>>()
        });
        daemon.wait_for("some files to be parsed", || daemon.files("Parsed").len() >= 20);
        daemon.terminate();
        sender.join().unwrap()
    });
    let (parsed, waiting) = (daemon.files("Parsed").len(), daemon.files("inbox").len());
    assert_eq!(daemon.db.count("sport"), parsed);
    assert_eq!(parsed + waiting, acknowledged.len());

    daemon.start();
    daemon.drain();
    daemon.db.assert_holds_only(acknowledged);
}

#[test]
fn two_tokens_work_at_once_and_the_metrics_show_which_is_in_use() {
    let daemon = Daemon::new(Engine::Sqlite).with("push.token_file = 'tokens'");
    daemon.write("tokens", "old\nnew\n");
    daemon.start();
    let statuses = ["old", "new", "new", "other"]
        .map(|token| daemon.post(&format!("/?token={token}"), &[], sport(1)).status);
    assert_eq!(statuses, [200, 200, 200, 401]);
    let uses = ["token_uses_total{token=\"1\"} 1\n", "token_uses_total{token=\"2\"} 2\n"];
    assert_mentions(&daemon.get("/metrics").body, &uses);
}
