use std::os::unix::fs::MetadataExt;

use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::feed::GZIP_MAGIC;

#[test]
fn a_second_daemon_is_refused_and_only_our_leftovers_are_cleared() {
    let site = Site::new();
    let [ours, theirs] =
        [".feedkeeper-upload-a.tmp", ".rsync.tmp"].map(|it| site.spool.inbox_path(it));
    fs::write(&theirs, "").unwrap();
    let lock = site.spool.lock().unwrap();
    fs::write(&ours, "").unwrap();
    let second = Spool::open(&site.config).unwrap();
    assert!(matches!(second.lock(), Err(SpoolError::Locked { .. })));
    assert!(ours.exists());
    drop(lock);
    second.lock().unwrap();
    assert!(!ours.exists() && theirs.exists());
}

#[test]
fn processes_that_race_agree_on_one_node_id() {
    let site = Site::new();
    let ids: BTreeSet<_> = std::thread::scope(|scope| {
        let asking = [(); 8].map(|()| scope.spawn(|| site.spool.node_id().unwrap()));
        asking.map(|thread| thread.join().unwrap()).into()
    });
    assert_eq!(ids.len(), 1);
    assert!(!ids.contains(&Site::new().spool.node_id().unwrap()));
}

#[test]
fn the_inbox_cannot_be_its_own_archive() {
    let mut config = Site::new().config;
    let root = tempfile::tempdir().unwrap();
    config.data_dir = root.path().into();
    config.folders.parsed = Some(root.path().join("inbox/../inbox"));
    assert!(matches!(Spool::open(&config), Err(SpoolError::SharedFolder { .. })));
}

#[tokio::test]
async fn the_kits_files_come_first_and_other_things_are_not_listed() {
    let site = Site::new();
    let push = site.push(b"<a/>").await;
    for name in ["10.xml", "9.XML", ".hidden.xml", "a.xml.part", "notes.txt"] {
        fs::write(site.spool.inbox_path(name), "x").unwrap();
    }
    fs::create_dir(site.spool.inbox_path("folder.xml")).unwrap();
    assert_eq!(names_of(&site.spool.waiting().unwrap()), ["9.XML", "10.xml", &push.name]);
    assert_eq!(site.spool.inbox_file(&push.name), Some(push));
    assert_eq!(site.spool.inbox_file("../inbox/10.xml"), None);
}

#[tokio::test]
async fn names_keep_rising_after_the_clock_steps_back() {
    let site = Site::new();
    let ahead = names::push_name(Timestamp::now() + SignedDuration::from_hours(1), false);
    site.drop_file(&ahead, "<a/>");
    site.spool.lock().unwrap();
    let (first, second) = (site.push(b"<a/>").await, site.push(&GZIP_MAGIC).await);
    assert!(ahead < first.name && first.name < second.name && first.arrived < second.arrived);
    assert!(second.name.ends_with(".xml.gz"));
}

#[tokio::test]
async fn a_push_has_ordinary_permissions_and_an_abandoned_one_leaves_nothing() {
    let site = Site::new();
    let mut upload = Upload::new(site.spool.clone());
    upload.write(&[b'x'; 200_000]).await.unwrap();
    assert_eq!(entries(&site.spool.inbox), 1);
    drop(upload);
    assert_eq!(entries(&site.spool.inbox), 0);
    let mode = |file: InboxFile| site.spool.inbox_path(&file.name).metadata().unwrap().mode();
    assert_eq!(mode(site.push(b"x").await), mode(site.drop_file("a.xml", "x").0));
}

#[test]
fn the_archive_overwrites_nothing_and_remembers_arrival() {
    let site = Site::new();
    let paths = ["1", "2", "3"].map(|content| site.archive("scores.xml.gz", content));
    site.spool.sync_moves().unwrap();
    assert_eq!(paths.each_ref().map(text), ["1", "2", "3"]);
    assert!(paths.iter().all(|path| path.to_str().unwrap().ends_with(".xml.gz")));

    let (mut file, read) = site.drop_file("old.xml", "4");
    file.arrived = "2024-02-29T23:59:59.5Z".parse().unwrap();
    let path = destination(site.spool.archive(&file, &read));
    assert!(path.ends_with("Parsed/2024-02-29/arrived-20240229T235959.500000Z-old.xml"));
    let oldest = site.spool.archived_days().unwrap()[0];
    let listed = site.spool.loose_files(oldest).unwrap().into_iter();
    let listed: Vec<_> = listed.map(|it| (it.path, it.arrived, it.size)).collect();
    assert_eq!(listed, [(path, file.arrived, 1)]);
}

#[test]
fn a_file_that_changed_or_went_since_it_was_read_is_not_moved() {
    let site = Site::new();
    let (file, read) = site.drop_file("a.xml", "old");
    site.drop_file("a.xml", "newer");
    assert_eq!(site.spool.archive(&file, &read).unwrap(), Moved::Replaced);
    assert_eq!(site.spool.reject(&file, &read, "why").unwrap(), Moved::Replaced);
    // As if the change had come between the check and the move.
    let late = site.spool.move_out(&file, &read, &site.spool.parsed, ["a.xml".into()].into_iter());
    assert_eq!(late.unwrap(), Moved::Replaced);
    assert_eq!(text(site.spool.inbox_path("a.xml")), "newer");
    fs::remove_file(site.spool.inbox_path("a.xml")).unwrap();
    assert_eq!(site.spool.archive(&file, &read).unwrap(), Moved::Gone);
    assert_eq!((entries(&site.spool.error), entries(&site.spool.parsed)), (0, 0));
}

#[test]
fn the_kits_folders_work_as_they_are() {
    let site = Site::with(|config, root| {
        config.folders.inbox = Some(root.join("files"));
        config.folders.parsed = Some(root.join("files/parsed"));
        config.folders.error = Some(root.join("files/error"));
    });
    let old = ["9.xml", "10.xml"].map(|name| site.spool.parsed.join(name));
    old.iter().rev().for_each(|path| fs::write(path, "x").unwrap());
    let new = site.archive("11.xml", "x");
    site.reject("12.xml", "x", "why");
    assert_eq!(site.spool.waiting().unwrap(), []);
    let days = site.spool.archived_days().unwrap().into_iter();
    let files = days.flat_map(|day| site.spool.archived(day, &|| Ok(())).unwrap().files);
    let expected = [&old[..], &[new]].concat();
    assert_eq!(files.map(|file| file.path).collect::<Vec<_>>(), expected);
    assert_eq!(list_recursively(&site.spool.parsed).unwrap().feed_files, expected);
}

#[test]
fn files_move_between_mounts() {
    let device = |folder: &TempDir| folder.path().metadata().unwrap().dev();
    let mounts = ["/dev/shm", "/var/tmp"].map(|it| tempfile::tempdir_in(it).unwrap());
    let other = mounts.iter().find(|it| device(it) != device(&TempDir::new().unwrap())).unwrap();
    let site = Site::with(|config, _| config.folders.inbox = Some(other.path().into()));
    assert_eq!(["1", "2"].map(|content| site.archive("a.xml", content)).map(text), ["1", "2"]);
    let name = site.reject("b.xml", "3", "why");
    assert_eq!(entries(other.path()), 0);
    assert_eq!(text(site.spool.inbox_path(&site.spool.retry(&name).unwrap())), "3");
    assert_eq!(entries(&site.spool.error), 0);
}

#[test]
fn a_folder_is_imported_in_natural_order_and_a_link_loop_ends() {
    let root = tempfile::tempdir().unwrap();
    let names = ["p2.xml", "p09.XML.GZ", "p10.xml", "d2/a.xml", "d10/a.xml"];
    let paths = names.map(|name| root.path().join(name));
    for path in paths.iter().chain([&root.path().join("notes.txt")]) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        write_atomically(path, b"x").unwrap();
    }
    std::os::unix::fs::symlink(root.path(), root.path().join("d2/up")).unwrap();
    assert_eq!(list_recursively(root.path()).unwrap().feed_files, paths);
}

#[test]
fn a_listing_follows_linked_folders_and_keeps_broken_links() {
    let root = tempfile::tempdir().unwrap();
    let at = |name| root.path().join(name);
    for name in ["in/z.xml", "in/.hidden/a.xml", "elsewhere/a.xml"] {
        fs::create_dir_all(at(name).parent().unwrap()).unwrap();
        fs::write(at(name), "x").unwrap();
    }
    for (link, target) in [("in/a", "elsewhere"), ("in/b.xml", "gone"), ("in/c", "gone")] {
        std::os::unix::fs::symlink(at(target), at(link)).unwrap();
    }
    let listing = list_recursively(&at("in")).unwrap();
    assert_eq!(listing.feed_files, ["in/b.xml", "in/z.xml", "in/a/a.xml"].map(at));
    assert_eq!(listing.others, ["in/.hidden", "in/c"].map(at));
    assert!(list_recursively(&at("gone")).is_err());
}

#[test]
fn names_return_from_the_future_only_once_no_push_waits_there() {
    let site = Site::new();
    let from_now = |seconds| jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds);
    let (skewed, future) = (from_now(30), from_now(86_400));
    assert!(site.spool.next_arrival(skewed) > skewed);
    let (file, read) = site.drop_file(&names::push_name(future, false), "x");
    assert!(site.spool.next_arrival(future) > future);
    site.spool.archive(&file, &read).unwrap();
    assert!(site.spool.next_arrival(future) <= from_now(1));
}
