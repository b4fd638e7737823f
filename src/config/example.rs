//! Holds `deploy/feedkeeper.toml` to the settings that the program really has.

use super::{Backup, Config, Report, Statistics};

const FILE: &str = include_str!("../../deploy/feedkeeper.toml");

/// The file with the `#` taken from its headings, and from the keys that `wanted` picks.
fn switched_on(wanted: impl Fn(&str) -> bool) -> String {
    let lines = FILE.lines().map(|line| match line.strip_prefix('#') {
        Some(heading) if heading.starts_with('[') => heading,
        Some(key) if key.starts_with(char::is_alphabetic) && wanted(key) => key,
        _ => line,
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// The keys of a section, which the refusal of an unknown one lists.
fn keys_under(heading: &str) -> Vec<String> {
    let refusal = toml::from_str::<Config>(&format!("{heading}\nunknown = 1")).unwrap_err();
    let (_, expected) = refusal.message().split_once("expected").unwrap();
    expected.split('`').skip(1).step_by(2).map(String::from).collect()
}

#[test]
fn as_shipped_it_changes_nothing() {
    assert_eq!(toml::from_str::<Config>(FILE).unwrap(), Config::default());
}

#[test]
fn every_default_that_it_shows_is_true() {
    let shown = switched_on(|line| !line.ends_with("# example"));
    let defaults = Config {
        backup: Some(Backup::default()),
        statistics: Some(Statistics::default()),
        reports: vec![Report::default()],
        ..Config::default()
    };
    assert_eq!(toml::from_str::<Config>(&shown).unwrap(), defaults);
}

#[test]
fn it_names_every_key_with_a_value_that_is_taken() {
    let all = switched_on(|_| true);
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
