//! `feedkeeper errors`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::*;

#[test]
fn a_rejected_file_is_listed_shown_fixed_and_retried() {
    let daemon = Daemon::running(Engine::Sqlite);
    assert_eq!(daemon.cli(&["errors", "list"]).succeeds().stdout, "Error/ is empty.\n");
    daemon.reject(bad_odds(1));
    daemon.reject(bad_odds(2));
    daemon.reject("<spocosy>\n<sport id=\"3\"/>\n");
    let names = error_names(&daemon);

    let listed = daemon.cli(&["errors", "list"]).succeeds().stdout;
    assert_mentions(&listed, &["3 files, 2 causes", "line 3, bettingoffer 2, odds = \"two\""]);
    names.iter().for_each(|name| assert_mentions(&listed, &[name]));
    let shown = daemon.cli(&["errors", "show", &names[0]]).succeeds().stdout;
    assert_mentions(
        &shown,
        &["Column: odds", "  2 | <sport id=\"1\"/>\n> 3 | <bettingoffer id=\"1\""],
    );
    let cut_short = daemon.cli(&["errors", "show", &names[2]]).succeeds().stdout;
    assert_mentions(&cut_short, &["cut short", "> 2 | <sport"]);

    fix_error_file(&daemon, "id=\"1\" odds=\"two\"", "id=\"1\" odds=\"2.5\"");
    let listed = daemon.cli(&["errors", "list", "--json"]).succeeds().json();
    let cause = listed[0]["cause_id"].as_str().unwrap();
    let retried = daemon.cli(&["errors", "retry", "--cause", cause, "--json"]).succeeds().json();
    assert_eq!(retried["done"], serde_json::json!(names[..2]));
    daemon.drain();
    assert_eq!(daemon.db.row("bettingoffer", 1).unwrap()["odds"], "2.5");
    assert_eq!(error_names(&daemon), [names[2].clone(), format!("retry-{}", names[1])]);
}

#[test]
fn nothing_is_discarded_unless_it_is_named() {
    let no_server = Port::claim();
    let url = format!("mysql://nobody@{}/none", no_server.address());
    let daemon = Daemon::new(Engine::Sqlite).with_url(&url);
    ["a.xml", "b.xml", "c.xml"]
        .iter()
        .for_each(|name| write_error_file(&daemon, name, "it is damaged"));
    daemon.write("elsewhere/a.xml", "");

    daemon.cli(&["errors", "discard", "--yes"]).exits(2);
    daemon.cli(&["errors", "discard", "--yes", "--all", "a.xml"]).exits(2);
    for wrong in ["typo.xml", "elsewhere/a.xml", "../../elsewhere/a.xml"] {
        let refused = daemon.cli(&["errors", "discard", "--yes", "b.xml", wrong]).exits(1);
        assert_mentions(&refused.stderr, &[wrong, "errors list"]);
    }
    daemon.cli(&["errors", "discard", "--yes", "--cause", "00000000"]).exits(1);
    assert_eq!(error_names(&daemon).len(), 3);

    let as_a_shell_expands = ["data/Error/a.xml", "data/Error/a.xml.reason.txt"];
    let done = daemon.cli(&[&["errors", "discard", "--yes"], &as_a_shell_expands[..]].concat());
    assert_eq!(done.succeeds().stdout, "Discarded 1 file.\n");
    // A script is not asked.
    daemon.cli(&["errors", "discard", "--all"]).succeeds();
    assert_eq!(std::fs::read_dir(daemon.path("data/Error")).unwrap().count(), 0);
    daemon.cli(&["errors", "discard", "--all"]).succeeds();
}

#[test]
fn any_file_is_shown_with_control_codes_escaped() {
    let daemon = Daemon::new(Engine::Sqlite);
    let control_codes = "\x1b[2J\u{9b}\u{202e}";
    write_error_file(&daemon, &format!("a{control_codes}.xml"), control_codes);
    daemon.write("data/Error/1001.xml.gz", gzip(format!("<spocosy>{control_codes}\r\n</spocosy>")));
    let latin_1 = daemon.path("data/Error").join(OsStr::from_bytes(b"Malm\xf6.xml"));
    std::fs::write(latin_1, "").unwrap();

    let listed = daemon.cli(&["errors", "list"]).succeeds().stdout;
    assert_mentions(&listed, &["2 files: no cause was recorded", "1001.xml.gz", "Malm%F6.xml"]);
    let shown = daemon.cli(&["errors", "show", "--all"]).succeeds().stdout;
    assert_mentions(&shown, &["  1 | <spocosy>\\u{1b}[2J\\u{9b}\\u{202e}\n", "Retry it"]);
    let as_json = daemon.cli(&["errors", "show", "--all", "--json"]).succeeds().stdout;
    for text in [listed, shown, as_json] {
        assert!(!text.contains(['\x1b', '\u{9b}', '\u{202e}', '\r']), "{text:?}");
    }
    daemon.cli(&["errors", "retry", "--all"]).succeeds();
    assert_eq!((daemon.files("Error").len(), daemon.files("inbox").len()), (0, 3));
}
