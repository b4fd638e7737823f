//! Files that crash the parser. A debug build does so on request: see `src/ingest/loader/panics.rs`.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Pid, Signal, getpgid, kill_process, kill_process_group};

use crate::support::*;

fn poison(how: &str) -> String {
    feed([record("event", 1), record("sport", 99).set("name", format!("sabotage: {how}"))])
}

impl Daemon {
    /// In a process group of its own.
    fn sabotaged(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(arguments);
        command.env("FEEDKEEPER_TEST_SABOTAGE", "1").process_group(0);
        command
    }

    /// Leaves the documents waiting, in a daemon that has been killed twice.
    fn after_two_crashes_with(documents: &[String]) -> Self {
        let daemon = Self::running(Engine::Sqlite);
        daemon.pause();
        documents.iter().for_each(|document| daemon.push(document));
        daemon.kill();
        daemon.start();
        daemon.wait_for("the worker", || daemon.process().output().stderr.contains("connected"));
        daemon.kill();
        daemon.resume();
        daemon
    }

    /// The child that is reading files for this daemon, known by its settings file.
    fn wait_for_probe(&self) -> Pid {
        let arguments = format!("{}\0probe\0", self.path("feedkeeper.toml").display());
        let find = || {
            fs::read_dir("/proc").unwrap().flatten().find_map(|process| {
                let line = fs::read_to_string(process.path().join("cmdline")).ok()?;
                let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
                line.ends_with(&arguments).then_some(pid)
            })
        };
        self.wait_for("a child", || find().is_some());
        find().unwrap()
    }
}

#[test]
fn a_file_that_makes_the_parser_panic_goes_to_error_and_the_queue_moves_on() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.terminate();
    daemon.start_as(&mut daemon.sabotaged(&["run"]));
    daemon.load_together([sport(1), poison("panic"), sport(2)]);
    assert_mentions(&daemon.reject(poison("panic")), &["panicked", "sabotaged", "Report it"]);
    assert_eq!(daemon.files("Error").len(), 2);

    daemon.write("dump/1.xml", poison("panic"));
    daemon.write("dump/2.xml", sport(3));
    for arguments in [&["import", "dump"][..], &["import", "--chunked", "dump"]] {
        let output = Process::spawn(&mut daemon.sabotaged(arguments)).finish().exits(1);
        assert_mentions(&output.text(), &["1.xml failed", "the parser panicked"]);
        daemon.db.assert_holds_only((1..=3).map(sport));
    }
}

#[test]
fn a_file_that_keeps_ending_the_process_is_found_by_a_child_and_no_other_is_blamed() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.pause();
    for document in [sport(1), poison("abort"), sport(2), poison("hoard"), sport(3)] {
        daemon.push(document);
    }
    daemon.terminate();
    daemon.resume();
    for _ in 0..2 {
        let crash = Process::spawn(&mut daemon.sabotaged(&["run"])).finish();
        assert_eq!(crash.status, None, "{}", crash.text());
        assert!(daemon.files("Error").is_empty());
    }
    daemon.start_as(&mut daemon.sabotaged(&["run"]));
    daemon.drain();
    daemon.db.assert_holds_only((1..=3).map(sport));
    let rejected = daemon.files("Error");
    let contents: Vec<_> = rejected.iter().map(|it| fs::read_to_string(it).unwrap()).collect();
    assert_eq!(contents, [poison("abort"), poison("hoard")]);
    let reason = fs::read_to_string(rejected[0].with_added_extension("reason.txt")).unwrap();
    assert_mentions(&reason, &["crashes the process", "SIGABRT", "errors retry"]);
}

#[test]
fn a_child_that_spins_on_a_file_ends_by_its_own_limit() {
    use std::os::unix::process::ExitStatusExt;
    let daemon = Daemon::new(Engine::Sqlite);
    daemon.write("data/inbox/good.xml", sport(1));
    daemon.write("data/inbox/endless.xml", poison("spin"));
    let names = fs::File::open(daemon.write("names", r#"["good.xml", "endless.xml"]"#)).unwrap();
    let output = daemon.sabotaged(&["probe", "--patience", "0"]).stdin(names).output().unwrap();
    assert_eq!((output.status.signal(), output.stdout.len()), (Some(Signal::XCPU.as_raw()), 2));
}

#[test]
fn killing_the_child_or_the_whole_group_blames_no_file() {
    // It holds the child up, so that each kill falls while the file is being read.
    let daemon = Daemon::after_two_crashes_with(&[poison("block")]);
    daemon.start_as(&mut daemon.sabotaged(&["run"]));
    kill_process(daemon.wait_for_probe(), Signal::KILL).unwrap();
    daemon.wait_for("the probe to fail", || daemon.log().contains("the probe failed"));
    daemon.kill();
    // The last is what a watchdog sends.
    for signal in [Signal::KILL, Signal::ABORT] {
        daemon.start_as(&mut daemon.sabotaged(&["run"]));
        kill_process_group(getpgid(Some(daemon.wait_for_probe())).unwrap(), signal).unwrap();
        daemon.process().finish();
    }
    daemon.start();
    daemon.drain();
    daemon.db.assert_holds_only([poison("block")]);
}

#[test]
fn a_child_that_cannot_start_blames_no_file() {
    let daemon = Daemon::after_two_crashes_with(&[sport(1)]);
    let mut lock = daemon.db.session();
    lock.execute("BEGIN IMMEDIATE");
    daemon.start();
    daemon.configure("a_mistake = 1");
    lock.execute("ROLLBACK");
    daemon.drain();
    assert_mentions(&daemon.log(), &["the probe failed", "a_mistake"]);
    daemon.db.assert_holds_only([sport(1)]);
}
