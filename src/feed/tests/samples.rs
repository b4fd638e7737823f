//! The files in `sample_feeds/` are what their README says.

use std::path::Path;

use super::*;

pub const GOOD: [(&str, usize); 3] =
    [("flat_push.xml", 12), ("nested_dump.xml", 14), ("odds.xml", 7)];

pub fn sample(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("sample_feeds").join(name)).unwrap()
}

#[test]
fn the_good_samples_read_whole_and_without_drift() {
    for (name, count) in GOOD {
        let outcome = read(sample(name));
        assert_eq!(outcome.metadata.drift, [], "{name}");
        assert_eq!(outcome.records().len(), count, "{name}");
    }
}

#[test]
fn each_damaged_sample_has_the_fault_of_its_name() {
    for (name, cause) in [
        ("ambiguous_date", "ambiguous"),
        ("bare_ampersand", "& does not begin"),
        ("cut_short", "cut short"),
        ("decimal_comma", "comma"),
        ("error_page", "HTML"),
        ("missing_id", "no id"),
        ("wrong_encoding", "not valid UTF-8"),
    ] {
        let fault = read(sample(&format!("damaged/{name}.xml"))).first_fault().expect(name);
        assert!(fault.cause.contains(cause), "{name}: {fault}");
    }
}
