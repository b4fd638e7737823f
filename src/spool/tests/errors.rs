use super::*;
use crate::spool::names;

#[test]
fn each_rejected_file_keeps_its_own_reason() {
    let site = Site::new();
    fs::write(site.spool.error.join("a.xml.reason.txt"), "left by a crash").unwrap();
    let long = format!("{}x.xml", "ø".repeat(125));
    for name in ["a.xml", &long] {
        let rejected = ["1", "2", "3"].map(|content| site.reject(name, content, content));
        let contents =
            rejected.each_ref().map(|name| text(site.spool.error_file(name).unwrap().path));
        assert_eq!(contents, ["1", "2", "3"]);
        assert_eq!(rejected.map(|name| site.spool.reason(&name).unwrap()), ["1\n", "2\n", "3\n"]);
    }
    assert_eq!(site.spool.errors().unwrap().len(), 6);
    // The reason without a file belongs to no other, and stays.
    assert_eq!(entries(&site.spool.error), 13);
}

#[test]
fn a_retry_is_marked_once_and_leaves_no_reason() {
    let site = Site::new();
    let mut name = "a.xml".to_owned();
    for _ in 0..2 {
        name = site.spool.retry(&site.reject(&name, "x", "why")).unwrap();
        assert!(
            name.starts_with("retry-arrived-") && names::without_arrival(&name) == "retry-a.xml"
        );
        assert!(site.spool.inbox_file(&name).unwrap().is_retry());
        assert_eq!(entries(&site.spool.error), 0);
    }
    let namesake = site.spool.retry(&site.reject("a.xml", "y", "why")).unwrap();
    assert_eq!([name, namesake].map(|name| text(site.spool.inbox_path(&name))), ["x", "y"]);
}

#[test]
fn no_name_reaches_outside_the_error_folder() {
    let site = Site::new();
    site.drop_file("a.xml", "x");
    let rejected = site.reject("b.xml", "x", "why");
    let absolute = site.spool.inbox_path("a.xml");
    let absolute = absolute.to_str().unwrap();
    for name in ["../inbox/a.xml", absolute, "", "..", "b.xml.reason.txt", "b\0.xml", "c.xml"] {
        assert!(matches!(site.spool.discard(name), Err(SpoolError::NoSuchFile { .. })), "{name}");
        assert!(site.spool.retry(name).is_err() && site.spool.reason(name).is_err());
    }
    site.spool.discard(&rejected).unwrap();
    assert_eq!((entries(&site.spool.error), entries(&site.spool.inbox)), (0, 1));
}

#[test]
fn skipped_records_are_saved_once() {
    let site = Site::new();
    let file = |feed: &str| {
        site.spool.save_skipped("a.xml.gz", Default::default(), feed.as_bytes(), "why").unwrap()
    };
    let paths = ["1", "2", "1", "2"].map(file);
    assert!(paths[0].ends_with("arrived-19700101T000000.000000Z-a.skipped.xml"));
    assert_eq!(paths.map(text), ["1", "2", "1", "2"]);
    assert_eq!(entries(&site.spool.error), 4);
}

#[test]
fn a_file_that_someone_else_put_there_can_be_retried() {
    let site = Site::new();
    fs::write(site.spool.error.join(latin1_name()), "x").unwrap();
    let name = site.spool.errors().unwrap().remove(0).name;
    assert!(site.spool.reason(&name).unwrap().contains("Retry it"));
    assert_eq!(site.spool.retry(&name).unwrap(), "retry-Malm%F6.xml");
}

#[test]
fn the_latest_of_many_files_is_found_without_listing_them() {
    let site = Site::new();
    let names = (0..150).flat_map(|n| [n.to_string(), format!("push-20260101T000000.{n:06}Z")]);
    names.for_each(|name| fs::write(site.spool.error.join(name + ".xml"), "x").unwrap());
    fs::create_dir(site.spool.error.join("folder.xml")).unwrap();
    let latest = site.reject("a.xml", "x", "why");
    let (count, recent) = site.spool.recent_errors().unwrap();
    assert_eq!((count, recent.len()), (301, 200));
    assert!(recent.iter().any(|file| file.name == latest));
}
