//! Retention packs a day into one file that `tar` opens, and loses nothing on the way.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::time::{Instant, SystemTime};

use super::*;

/// By name, each file's content and modification time.
type Files = BTreeMap<OsString, (Vec<u8>, SystemTime)>;

fn files_in(folder: &Path) -> Files {
    let entries = walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file()).map(|file| {
        let modified = file.metadata().unwrap().modified().unwrap();
        (file.file_name().to_owned(), (fs::read(file.path()).unwrap(), modified))
    });
    files.collect()
}

fn unpacked(daemon: &Daemon) -> Files {
    let [folder, by_busybox] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    tar(folder.path(), &["-xzf", daemon.path(PACK).to_str().unwrap()]);
    let mut busybox = std::process::Command::new("busybox");
    busybox.current_dir(&by_busybox).args(["tar", "-xzf"]).arg(daemon.path(PACK));
    Process::spawn(&mut busybox).finish().succeeds();
    let contents =
        |folder: &Path| Vec::from_iter(files_in(folder).into_iter().map(|it| (it.0, it.1.0)));
    assert!(contents(by_busybox.path()) == contents(folder.path()));
    files_in(folder.path())
}

fn names_in(daemon: &Daemon, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(daemon.path(folder)).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn has_draft(daemon: &Daemon) -> bool {
    names_in(daemon, "data/Parsed").iter().any(|name| name.starts_with(".feedkeeper-pack"))
}

fn pushes(daemon: &Daemon, count: i64) -> Vec<PathBuf> {
    let time = |id| format!("2024-03-20T12:00:00.{id:06}Z");
    (1..=count).map(|id| archive(daemon, &time(id), sport(id))).collect()
}

#[track_caller]
fn replayed_files(daemon: &Daemon) -> u64 {
    daemon.cli(&["replay", "--json"]).succeeds().json()["files"].as_u64().unwrap()
}

#[test]
fn a_day_becomes_one_small_file_with_every_name_and_time() {
    let daemon = installed(Engine::Sqlite, PACKING);
    let private = &pushes(&daemon, 100)[0];
    fs::set_permissions(private, Permissions::from_mode(0o640)).unwrap();
    dropped(&daemon, format!("Malmö\n{}.XML", "x".repeat(240)), "13:00:00.123456789", sport(101));
    dropped(
        &daemon,
        OsStr::from_bytes(&[&[0xf6; 120][..], b".xml"].concat()),
        "13:00:01",
        sport(102),
    );
    let day = files_in(&daemon.path(DAY));
    let recent = archive(&daemon, &jiff::Timestamp::now().to_string(), sport(103));
    tidy(&daemon);

    assert!(unpacked(&daemon) == day);
    assert!(!daemon.path(DAY).exists() && !has_draft(&daemon));
    assert_eq!(daemon.files("Parsed"), [recent]);
    let pack = daemon.path(PACK).metadata().unwrap();
    assert!(pack.len() < 102 * 4096 / 10, "{pack:?}");
    assert_eq!(pack.mode() & 0o777, 0o640);
    assert_eq!((replayed_files(&daemon), daemon.db.count("sport")), (103, 103));
}

#[test]
fn files_that_were_compressed_one_by_one_are_packed_uncompressed() {
    let daemon = installed(Engine::Sqlite, PACKING);
    dropped(&daemon, "single.xml.gz", "12:00:01.5", gzip(sport(1)));
    dropped(&daemon, "misnamed.xml", "12:00:02", gzip(sport(2)));
    // What a crash of 0.1.0 leaves: a draft, and a file under both names.
    daemon.write(&format!("{DAY}/.feedkeeper-compressing/.tmp1"), "half");
    dropped(&daemon, "twice.xml", "12:00:03", sport(3));
    dropped(&daemon, "twice.xml.gz", "12:00:03", gzip(sport(3)));
    dropped(&daemon, "taken.xml", "12:00:04", sport(4));
    dropped(&daemon, "taken.xml.gz", "12:00:04", gzip(sport(5)));
    assert_eq!(replayed_files(&daemon), 5);
    tidy(&daemon);

    let files = unpacked(&daemon);
    let taken = "taken-20240320T120004.000000Z.xml";
    for (id, name) in (1..).zip(["single.xml", "misnamed.xml", "twice.xml", "taken.xml", taken]) {
        assert_eq!(files[OsStr::new(name)].0, sport(id).as_bytes(), "{name}");
    }
    assert_eq!((files.len(), daemon.path(DAY).exists()), (5, false));
}

#[test]
fn a_late_file_joins_the_pack_beside_its_namesake() {
    let daemon = installed(Engine::Sqlite, PACKING);
    let push = pushes(&daemon, 1).remove(0);
    dropped(&daemon, "odds.xml", "13:00:00", sport(2));
    tidy(&daemon);
    let before = unpacked(&daemon);
    // Each has the name, the arrival time and the size of a packed file.
    archive(&daemon, "2024-03-20T12:00:00.000001Z", sport(3));
    dropped(&daemon, "odds.xml", "13:00:00", sport(4));
    assert!(push.exists());
    assert_eq!(replayed_files(&daemon), 4);
    tidy(&daemon);

    let after = unpacked(&daemon);
    assert!(before.iter().all(|(name, file)| after[name] == *file));
    let mut contents: Vec<_> = after.into_values().map(|file| file.0).collect();
    contents.sort();
    assert_eq!(contents, [1, 2, 3, 4].map(|id| sport(id).into_bytes()));
    let period = ["replay", "--json", "--to", "2024-03-20T12:00:00Z"];
    assert_eq!(daemon.cli(&period).succeeds().json()["files"], 2);
    assert!(!daemon.path(DAY).exists());
}

#[test]
fn what_is_no_readable_feed_file_or_belongs_elsewhere_stays_as_it_is() {
    let daemon = installed(Engine::Sqlite, PACKING);
    pushes(&daemon, 1);
    dropped(&daemon, "notes.txt", "12:00:00", "mine");
    dropped(&daemon, "cut.xml.gz", "12:00:00", &gzip(sport(2))[..40]);
    dropped(&daemon, "double.xml.gz", "12:00:00", gzip(gzip(sport(2))));
    let from_the_kit = daemon.write("data/Parsed/17.xml", sport(3));
    File::open(&from_the_kit).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let linked = daemon.write("other-disk/a.xml", sport(4));
    symlink(linked.parent().unwrap(), daemon.path("data/Parsed/2024-03-19")).unwrap();
    tidy(&daemon);

    assert_eq!(unpacked(&daemon).len(), 1);
    assert_eq!(names_in(&daemon, DAY), ["cut.xml.gz", "double.xml.gz", "notes.txt"]);
    let expected = ["17.xml", "2024-03-19", "2024-03-20", "2024-03-20.tar.gz"];
    assert_eq!(names_in(&daemon, "data/Parsed"), expected);
    assert!(linked.exists());
    assert_mentions(&daemon.log(), &["leaves files unpacked", "cut.xml.gz"]);
}

#[test]
fn a_pack_that_was_made_by_hand_keeps_all_that_is_in_it() {
    let daemon = installed(Engine::Sqlite, PACKING);
    dropped(&daemon, "notes.txt", "10:00:00", "mine");
    dropped(&daemon, "a.xml.gz", "12:00:00", gzip(sport(1)));
    dropped(&daemon, "b.xml", "11:00:00.5", sport(2));
    tar(&daemon.path(DAY), &["-czf", "../2024-03-20.tar.gz", "."]);
    let by_hand = unpacked(&daemon);
    dropped(&daemon, "late.xml", "13:00:00", sport(3));
    assert_eq!(replayed_files(&daemon), 3);
    tidy(&daemon);

    let mut files = unpacked(&daemon);
    assert_eq!(files.remove(OsStr::new("late.xml")).unwrap().0, sport(3).as_bytes());
    assert!(files == by_hand);
    assert_eq!(names_in(&daemon, DAY), ["notes.txt"]);
    assert_eq!(replayed_files(&daemon), 3);
}

#[test]
fn a_damaged_pack_is_named_and_never_replaced() {
    let daemon = installed(Engine::Sqlite, PACKING);
    let push = pushes(&daemon, 1).remove(0);
    tar(&daemon.path("data/Parsed"), &["-czf", "2024-03-20.tar.gz", "2024-03-20"]);
    let mut damaged = fs::read(daemon.path(PACK)).unwrap();
    // Only gzip's checksum shows it.
    *damaged.iter_mut().nth_back(5).unwrap() ^= 1;
    daemon.write(PACK, &damaged);
    let next_day = archive(&daemon, "2024-03-21T12:00:00Z", sport(2));
    daemon.start();
    wait_for_log(&daemon, "2024-03-20.tar.gz: the gzip data is damaged");
    assert!(push.exists() && !next_day.exists());
    assert_eq!(fs::read(daemon.path(PACK)).unwrap(), damaged);
    let output = daemon.cli(&["replay"]).exits(1).text();
    assert_mentions(&output, &["2024-03-20.tar.gz failed", "Replayed 2 files"]);
}

#[test]
fn a_stop_or_a_kill_at_any_step_loses_no_file_and_shows_none_twice() {
    let daemon = installed(Engine::Sqlite, PACKING);
    pushes(&daemon, 600);
    let day = files_in(&daemon.path(DAY));
    // A reader holds up each step that follows the one that the test waits for.
    let reader = File::open(daemon.path("data/Parsed")).unwrap();
    let run_until = |step: &dyn Fn() -> bool, end: fn(&mut Process)| {
        let mut run = Process::spawn(&mut daemon.command(&["run"]));
        let started = Instant::now();
        while !step() {
            assert!(run.is_running() && started.elapsed().as_secs() < 90);
            std::thread::yield_now();
        }
        reader.lock_shared().unwrap();
        end(&mut run);
        reader.unlock().unwrap();
    };
    run_until(&|| has_draft(&daemon), |run| {
        run.signal(rustix::process::Signal::TERM);
        run.finish().succeeds();
    });
    assert_eq!(names_in(&daemon, "data/Parsed"), ["2024-03-20"]);
    run_until(&|| has_draft(&daemon), Process::kill);
    assert!(has_draft(&daemon) && files_in(&daemon.path(DAY)) == day);
    run_until(&|| daemon.path(PACK).exists(), Process::kill);
    assert_eq!(replayed_files(&daemon), 600);
    // Deleting is too quick to be sure of a kill half way through it.
    tar(&daemon.path("data/Parsed"), &["-xzf", "2024-03-20.tar.gz"]);
    daemon.files("Parsed")[..300].iter().for_each(|file| fs::remove_file(file).unwrap());
    assert_eq!(replayed_files(&daemon), 600);

    daemon.start();
    daemon
        .wait_for("the folder to go", || names_in(&daemon, "data/Parsed") == ["2024-03-20.tar.gz"]);
    assert!(unpacked(&daemon) == day);
}

#[test]
fn a_pack_that_does_not_fit_on_the_disk_costs_no_file() {
    let daemon = installed(Engine::Sqlite, PACKING);
    pushes(&daemon, 1);
    tidy(&daemon);
    let pack = fs::read(daemon.path(PACK)).unwrap();
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(200_000).collect();
    let late = dropped(&daemon, "late.xml", "13:00:00", format!("{}<!--{noise}-->", sport(2)));
    // A limit on the size of files fails a write as a full disk does, and needs no root.
    let (run, mut limited) = (daemon.command(&["run"]), Command::new("sh"));
    limited.args(["-c", "trap '' XFSZ; ulimit -f 64; exec env -i \"$@\"", "sh"]);
    daemon
        .start_as(limited.arg(run.get_program()).args(run.get_args()).current_dir(daemon.path("")));
    wait_for_log(&daemon, "retention is stuck: cannot write");
    daemon.wait_for("the draft to go", || !has_draft(&daemon));
    daemon.kill();
    assert!(late.exists() && fs::read(daemon.path(PACK)).unwrap() == pack);
    tidy(&daemon);
    assert_eq!(unpacked(&daemon).len(), 2);
}
