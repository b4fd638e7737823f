//! Tests that `deploy/feedkeeper.toml` matches the real settings.

use super::{Backup, Changes, Config, Report, Statistics};

const FILE: &str = include_str!("../../deploy/feedkeeper.toml");

/// The file with the `#` taken from its headings, and from the keys that `wanted` picks.
fn uncommented(wanted: impl Fn(&str) -> bool) -> String {
    let lines = FILE.lines().map(|line| match line.strip_prefix('#') {
        Some(heading) if heading.starts_with('[') => heading,
        Some(key) if key.starts_with(char::is_alphabetic) && wanted(key) => key,
        _ => line,
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// The keys of a section, taken from the error message for an unknown key.
fn keys_under(heading: &str) -> Vec<String> {
    let refusal = toml::from_str::<Config>(&format!("{heading}\nunknown = 1")).unwrap_err();
    let (_, expected) = refusal.message().split_once("expected").unwrap();
    expected.split('`').skip(1).step_by(2).map(String::from).collect()
}

#[test]
fn the_shipped_file_changes_no_setting() {
    assert_eq!(toml::from_str::<Config>(FILE).unwrap(), Config::default());
}

#[test]
fn the_documented_defaults_are_the_real_ones() {
    let shown = uncommented(|line| !line.ends_with("# example"));
    let defaults = Config {
        backup: Some(Backup::default()),
        changes: Some(Changes::default()),
        statistics: Some(Statistics::default()),
        reports: vec![Report::default()],
        ..Config::default()
    };
    assert_eq!(toml::from_str::<Config>(&shown).unwrap(), defaults);
}

#[test]
fn the_file_has_every_key_with_a_valid_value() {
    let all = uncommented(|_| true);
    toml::from_str::<Config>(&all).unwrap();
    let named: toml::Table = all.parse().unwrap();
    for key in keys_under("") {
        let (heading, section) = match named.get(&key) {
            None => panic!("{key} is missing"),
            Some(toml::Value::Table(section)) => (format!("[{key}]"), section),
            Some(toml::Value::Array(all)) => (format!("[[{key}]]"), all[0].as_table().unwrap()),
            Some(_) => continue,
        };
        let (mut real, mut named) = (keys_under(&heading), Vec::from_iter(section.keys().cloned()));
        real.sort();
        named.sort();
        assert_eq!(named, real, "in {heading}");
    }
}
