use std::time::Duration;

use tokio::time::timeout;

use super::super::events::WriteState;
use super::*;

/// Less than a file takes to settle, so that only an event can explain an announcement.
const SOON: Duration = Duration::from_secs(4);
const MOMENT: Duration = Duration::from_millis(400);

async fn watching(site: &Site) -> Watch {
    let mut watch = Watch::start(site.spool.clone()).unwrap();
    assert!(matches!(watch.next().await, Change::Rescanned(_)));
    watch
}

/// The first files to be announced within `limit`, to a caller that keeps cancelling.
async fn announced(watch: &mut Watch, limit: Duration) -> Vec<InboxFile> {
    let first = async {
        loop {
            if let Ok(Change::Arrived(files) | Change::Rescanned(files)) =
                timeout(Duration::from_millis(1), watch.next()).await
                && !files.is_empty()
            {
                return files;
            }
        }
    };
    timeout(limit, first).await.unwrap_or_default()
}

#[tokio::test]
async fn pushes_and_drops_are_announced_at_once_and_stay_complete() {
    let site = Site::new();
    let mut watch = watching(&site).await;
    site.drop_file("7.xml", "x");
    assert_eq!(names_of(&announced(&mut watch, SOON).await), ["7.xml"]);
    let push = site.push(b"x").await;
    assert!(announced(&mut watch, SOON).await.contains(&push));
    assert_eq!(names_of(&watch.rescan().await.unwrap()), ["7.xml", &push.name]);
}

#[tokio::test]
async fn a_retry_by_another_process_is_announced() {
    let site = Site::new();
    let name = site.reject("a.xml", "x", "why");
    let mut watch = watching(&site).await;
    Spool::open(&site.config).unwrap().retry(&name).unwrap();
    assert_eq!(names_of(&announced(&mut watch, SOON).await), [format!("retry-{name}")]);
}

#[tokio::test]
async fn an_open_file_waits_for_its_close_even_when_idle() {
    let site = Site::new();
    let mut watch = watching(&site).await;
    let _unwritten = File::create(site.spool.inbox_path("unwritten.xml")).unwrap();
    let mut file = File::create(site.spool.inbox_path("slow.xml")).unwrap();
    file.write_all(b"<a>").unwrap();
    assert_eq!(announced(&mut watch, events::SETTLE_TIME + MOMENT).await, []);
    assert_eq!(watch.rescan().await.unwrap(), []);
    drop(file);
    assert_eq!(names_of(&announced(&mut watch, SOON).await), ["slow.xml"]);
}

#[tokio::test]
async fn a_linked_or_empty_file_is_announced_once_it_has_settled() {
    let site = Site::new();
    let mut watch = watching(&site).await;
    fs::write(site.root.path().join("a"), "x").unwrap();
    fs::hard_link(site.root.path().join("a"), site.spool.inbox_path("linked.xml")).unwrap();
    site.drop_file("empty.xml", "");
    assert_eq!(announced(&mut watch, MOMENT).await, []);
    assert_ne!(announced(&mut watch, events::SETTLE_TIME + SOON).await, []);
    let both = async {
        while watch.rescan().await.unwrap().len() < 2 {
            tokio::task::yield_now().await;
        }
    };
    timeout(SOON, both).await.expect("both files settle");
}

#[tokio::test]
async fn a_file_whose_time_is_set_after_its_close_is_not_taken_for_one_being_written() {
    use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT, utimensat};
    let site = Site::new();
    let mut watch = watching(&site).await;
    site.drop_file("copied.xml", "x");
    let last_access = Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT };
    let times = Timestamps { last_access, last_modification: Timespec { tv_sec: 1, tv_nsec: 0 } };
    utimensat(CWD, site.spool.inbox_path("copied.xml"), &times, AtFlags::empty()).unwrap();
    let write_event = async {
        while site.spool.events.write_state("copied.xml".as_ref()) != Some(WriteState::Writing) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(SOON, write_event).await.expect("inotify reports the new time as a write");
    assert_eq!(names_of(&announced(&mut watch, events::SETTLE_TIME + SOON).await), ["copied.xml"]);
}

#[tokio::test]
async fn nothing_overtakes_files_that_the_kit_wrote_just_before_the_start() {
    let site = Site::new();
    site.drop_file("10.xml", "x");
    // Makes the two files settle at different times.
    tokio::time::sleep(MOMENT).await;
    site.drop_file("9.xml", "x");
    let mut watch = Watch::start(site.spool.clone()).unwrap();
    let push = site.push(b"x").await;
    let files = announced(&mut watch, events::SETTLE_TIME + SOON).await;
    assert_eq!(names_of(&files), ["9.xml", "10.xml", &push.name]);
}

#[tokio::test]
async fn a_deletion_prompts_a_scan_and_our_own_move_does_not() {
    let site = Site::new();
    let pushes = [site.push(b"1").await, site.push(b"2").await, site.push(b"3").await];
    let mut watch = watching(&site).await;
    let [first, second, _] = pushes.each_ref().map(|file| site.spool.inbox_path(&file.name));
    site.spool.archive(&pushes[0], &Fingerprint::of(&first.metadata().unwrap())).unwrap();
    assert_eq!(announced(&mut watch, MOMENT).await, []);
    fs::remove_file(second).unwrap();
    let change = timeout(SOON, watch.next()).await.unwrap();
    assert!(matches!(change, Change::Rescanned(files) if files == pushes[2..]));
}

#[tokio::test]
async fn a_name_that_is_not_utf8_is_escaped_and_announced() {
    let site = Site::new();
    let mut watch = watching(&site).await;
    fs::write(site.spool.inbox.join(latin1_name()), "x").unwrap();
    assert_eq!(names_of(&site.spool.waiting().unwrap()), ["Malm%F6.xml"]);
    assert_eq!(names_of(&announced(&mut watch, SOON).await), ["Malm%F6.xml"]);
    assert_eq!(text(site.spool.inbox_path("Malm%F6.xml")), "x");
}

#[tokio::test]
async fn too_many_events_trigger_a_scan() {
    let site = Site::new();
    let mut watch = watching(&site).await;
    (0..40_000).for_each(|number| site.spool.events.arrived(&format!("{number}.xml")));
    let push = site.push(b"x").await;
    let change = timeout(SOON, watch.next()).await.unwrap();
    assert!(matches!(change, Change::Rescanned(files) if files == [push]));
}

#[tokio::test]
async fn a_deleted_inbox_is_made_and_watched_again() {
    let site = Site::new();
    let _lock = site.spool.lock().unwrap();
    let mut watch = watching(&site).await;
    fs::remove_dir(&site.spool.inbox).unwrap();
    assert_eq!(watch.rescan().await.unwrap(), []);
    site.drop_file("a.xml", "x");
    assert_eq!(names_of(&announced(&mut watch, SOON).await), ["a.xml"]);
}

#[tokio::test]
async fn a_long_backlog_is_announced_in_bounded_parts_that_no_push_overtakes() {
    let site = Site::new();
    let mut expected: Vec<_> = (0..3 * scan::MAX_FILES)
        .map(|at| format!("push-20240320T120000.{at:06}Z.xml"))
        .inspect(|name| fs::write(site.spool.inbox_path(name), "x").unwrap())
        .collect();
    let (mut watch, mut seen) = (Watch::start(site.spool.clone()).unwrap(), Vec::new());
    for _ in 0..3 {
        let files = announced(&mut watch, SOON).await;
        assert_eq!(files.len(), scan::MAX_FILES);
        seen.extend(files.into_iter().map(|file| file.name).filter(|it| watch.known.insert(it)));
        expected.push(site.push(b"x").await.name);
    }
    seen.extend(announced(&mut watch, SOON).await.into_iter().map(|file| file.name));
    assert_eq!(seen, expected);
}
