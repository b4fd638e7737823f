//! Files uploaded into the inbox, and stray entries there.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileExt, symlink};

use crate::support::*;

const CUT: usize = 60;

/// Drops a whole file and waits for it, so that the worker has tried every earlier file.
#[track_caller]
fn wait_for_earlier_files(daemon: &Daemon, id: i64) {
    daemon.write(&format!("data/inbox/whole-{id}.xml"), sport(id));
    daemon.wait_for("a later file to load", || daemon.db.row("sport", id).is_some());
}

fn write_at(daemon: &Daemon, name: &str, offset: usize, bytes: &[u8]) {
    let file = File::options().write(true).open(daemon.path("data/inbox").join(name)).unwrap();
    file.write_all_at(bytes, offset as u64).unwrap();
}

#[test]
fn a_resumed_upload_waits_for_its_end_and_holds_up_nothing() {
    let daemon = Daemon::running(Engine::Sqlite);
    wait_for_earlier_files(&daemon, 100);
    let inbox = daemon.path("data/inbox");
    let uploads = [
        ("appended.xml", sport(1).into_bytes()),
        ("appended.xml.gz", gzip(sport(2))),
        ("preallocated.xml", sport(3).into_bytes()),
        ("preallocated.xml.gz", gzip(sport(4))),
        ("renamed.xml", sport(5).into_bytes()),
        ("push-20200101T000000.000000Z.xml", sport(6).into_bytes()),
    ];
    let mut still_open = Vec::new();
    for (name, content) in &uploads {
        let first_name = if name.starts_with("renamed") { "draft.part" } else { name };
        let mut file = File::create(inbox.join(first_name)).unwrap();
        file.write_all(&content[..CUT]).unwrap();
        if name.starts_with("preallocated") {
            file.set_len(content.len() as u64).unwrap();
        } else if first_name != *name {
            fs::rename(inbox.join(first_name), inbox.join(name)).unwrap();
            still_open.push(file);
        }
    }
    wait_for_earlier_files(&daemon, 101);
    uploads.iter().for_each(|(name, bytes)| write_at(&daemon, name, CUT, &bytes[CUT..CUT + 9]));
    wait_for_earlier_files(&daemon, 102);
    assert!(daemon.files("Error").is_empty(), "{}", daemon.log());
    daemon.wait_for("the queue to let go of them", || daemon.db.count("saved_xml") == 0);

    uploads.iter().for_each(|(name, content)| write_at(&daemon, name, CUT, &content[CUT..]));
    let finished = std::time::Instant::now();
    daemon.drain();
    assert!(finished.elapsed().as_secs() < 30, "they waited out the minute");
    daemon.db.assert_holds_only((1..=6).chain(100..=102).map(sport));
}

#[test]
fn only_an_incomplete_dropped_file_waits_before_it_is_refused() {
    let daemon = Daemon::running(Engine::Sqlite);
    wait_for_earlier_files(&daemon, 100);
    let abandoned = daemon.write("data/inbox/abandoned.xml", &sport(1)[..CUT]);
    daemon.write("data/inbox/damaged.xml", sport(2).replace("id=\"", "id="));
    daemon.push(&sport(3)[..CUT]);
    daemon.wait_for("the other two", || daemon.files("Error").len() >= 2);
    assert_eq!(daemon.files("inbox"), [abandoned]);

    // The next start finds that it has been unchanged for most of the minute.
    daemon.terminate();
    daemon.set_clock_ahead(55);
    daemon.start_with_own_clock();
    daemon.drain();
    let reason = fs::read_to_string(
        daemon.filed("Error", "abandoned.xml").with_added_extension("reason.txt"),
    )
    .unwrap();
    assert_mentions(&reason, &["cut short"]);
}

#[test]
fn what_will_never_load_is_shown_after_a_minute_with_what_to_do() {
    let nested = "[folders]\nparsed = 'data/inbox/done/parsed'\nerror = 'data/inbox/error'";
    let daemon = Daemon::new(Engine::Sqlite).with(nested);
    let strays = [
        (".day.xml.Qx81Zk", "no longer being written"),
        ("<b>day", "rename it"),
        ("day.xml.part", "no longer being written"),
        ("day.zip", "Unpack"),
        ("link.xml", "Fix the link"),
        ("sub", "Move its files up"),
    ];
    for name in strays[..4].iter().map(|it| it.0).chain(["sub/odds.xml", ".htaccess"]) {
        daemon.write(&format!("data/inbox/{name}"), sport(1));
    }
    symlink("nowhere", daemon.path("data/inbox/link.xml")).unwrap();
    daemon.start_with_own_clock();
    let shown = || serde_json::from_str::<serde_json::Value>(&daemon.get("/api/status").body);
    assert_eq!(shown().unwrap()["strays"]["count"], 0);

    daemon.set_clock_ahead(61);
    let status = shown().unwrap();
    assert_eq!(status["strays"]["count"], strays.len(), "{status}");
    let text = Process::spawn(&mut daemon.command_with_own_clock(&["status"])).finish().stdout;
    for (listed, (name, advice)) in
        status["strays"]["listed"].as_array().unwrap().iter().zip(strays)
    {
        assert_eq!(listed["name"], name);
        assert_mentions(listed["advice"].as_str().unwrap(), &[advice]);
        assert_mentions(&text, &[name, advice]);
    }
    assert_mentions(&daemon.get("/").body, &["6 entries", "day.zip", "&lt;b&gt;day"]);
}
