//! Pushes and archives as senders really deliver them.

use std::fs;
use std::io::Write;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::{DeflateEncoder, ZlibEncoder};

use crate::support::*;

type Header = (&'static str, &'static str);

const NAME: &str = "Malmö + Co 100%";
const FORM: Header = ("Content-Type", "application/x-www-form-urlencoded");
const UTF8: Header = ("Content-Type", "text/xml; charset=UTF-8");
const LATIN1: Header = ("Content-Type", "text/xml;charset=\"iso-8859-1\"");
const DEFLATE: Header = ("Content-Encoding", "deflate");
const GZIP: Header = ("Content-Encoding", "gzip");
const BROTLI: Header = ("Content-Encoding", "br");

fn named(id: i64, name: &str) -> String {
    feed([record("participant", id).set("name", name)])
}

fn encoded(content: impl AsRef<[u8]>) -> String {
    format!("xml={}", url::form_urlencoded::byte_serialize(content.as_ref()).collect::<String>())
}

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|character| character as u8).collect()
}

fn stale(xml: &str) -> String {
    xml.replace("UTF-8", "ISO-8859-1")
}

fn undeclared(xml: &str) -> &str {
    xml.split_once('\n').unwrap().1
}

fn zlib(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn raw_deflate(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn form_with(boundary: &str, headers: &str, content: &[u8]) -> Vec<u8> {
    let head = format!("--{boundary}\r\nContent-Disposition: form-data; name=xml\r\n{headers}\r\n");
    [head.as_bytes(), content, format!("\r\n--{boundary}--\r\n").as_bytes()].concat()
}

/// The file that a push leaves in `Error/`, and its reason.
fn rejected(daemon: &Daemon, headers: &[Header], body: &[u8]) -> (Vec<u8>, String) {
    let before = daemon.files("Error").len();
    assert!(daemon.post("/", headers, body).is_acknowledgement());
    daemon.drain();
    let [file] = &daemon.files("Error")[before..] else { panic!("{}", body.escape_ascii()) };
    (fs::read(file).unwrap(), fs::read_to_string(file.with_added_extension("reason.txt")).unwrap())
}

#[test]
fn a_push_gives_the_same_text_however_it_is_sent_and_again_in_a_replay() {
    const CUT: Header = ("Content-Type", "multipart/form-data; boundary=cut");
    type Send = fn(&str) -> Vec<u8>;
    let pushes: &[(&[Header], Send)] = &[
        (&[], |xml| [gzip(xml), b"\r\n".into()].concat()),
        (&[], |xml| [gzip(xml), vec![0; 20_000]].concat()),
        (&[FORM], |xml| [gzip(encoded(xml)), b"\n".into()].concat()),
        (&[MULTIPART], |xml| [gzip(multipart(xml, None)), vec![0; 512]].concat()),
        (&[DEFLATE], |xml| zlib(xml)),
        (&[DEFLATE], |xml| [raw_deflate(xml), b"\r\n".into()].concat()),
        (&[DEFLATE], |xml| zlib(gzip(xml))),
        (&[DEFLATE, FORM], |xml| zlib(encoded(xml))),
        (&[DEFLATE, MULTIPART], |xml| raw_deflate(multipart(xml, None))),
        (&[DEFLATE], |xml| gzip(xml)),
        (&[DEFLATE], |xml| xml.into()),
        (&[BROTLI], |xml| xml.into()),
        (&[BROTLI, FORM], |xml| encoded(xml).into()),
        (&[GZIP], |xml| xml.into()),
        (&[GZIP], |xml| gzip(xml)),
        (&[GZIP, FORM], |xml| encoded(xml).into()),
        (&[GZIP, MULTIPART], |xml| multipart(gzip(xml), None)),
        (&[("Content-Encoding", "gzip, deflate")], |xml| zlib(gzip(xml))),
        (&[("Content-Encoding", "UTF-8"), FORM], |xml| encoded(xml).into()),
        (&[FORM], |xml| format!("a=1&xml={xml}&id=4&note=<b>%20</b>").into()),
        (&[FORM], |xml| encoded(xml).replace("%3C", "<").replace("%3E", ">").into()),
        (&[("Content-Type", "multipart/form-data; boundary==_a/1")], |xml| {
            form_with("=_a/1", "", xml.as_bytes())
        }),
        (&[UTF8], |xml| stale(xml).into()),
        (&[UTF8], |xml| gzip(stale(xml))),
        (&[UTF8], |xml| latin1(&stale(xml))),
        (&[LATIN1], |xml| xml.into()),
        (&[LATIN1], |xml| undeclared(xml).into()),
        (&[LATIN1], |xml| latin1(undeclared(xml))),
        (&[LATIN1], |xml| latin1(xml)),
        (&[LATIN1, DEFLATE], |xml| zlib(latin1(xml))),
        (&[LATIN1], |xml| {
            encoding_rs::MACINTOSH.encode(&xml.replace("UTF-8", "macintosh")).0.into()
        }),
        (&[("Content-Type", "text/xml; charset=ISO-8859-15")], |xml| latin1(&stale(xml))),
        (&[("Content-Type", "text/xml; charset=UTF-16LE")], |xml| {
            undeclared(xml).encode_utf16().flat_map(u16::to_le_bytes).collect()
        }),
        (&[("Content-Type", "application/x-www-form-urlencoded; charset=utf-8")], |xml| {
            encoded(stale(xml)).into()
        }),
        (&[CUT], |xml| {
            form_with("cut", "Content-Type: text/plain; charset=latin1\r\n", &latin1(xml))
        }),
    ];
    let daemon = Daemon::running(Engine::Sqlite);
    for (id, (headers, send)) in (1..).zip(pushes) {
        let reply = daemon.post("/", headers, send(&named(id, NAME)));
        assert!(reply.is_acknowledgement(), "push {id}: {reply:?}");
    }
    daemon.drain();
    let sent = || (1..=pushes.len() as i64).map(|id| named(id, NAME));
    daemon.db.assert_holds_only(sent());
    daemon.db.execute("DELETE FROM participant");
    daemon.cli(&["replay"]).succeeds();
    daemon.db.assert_holds_only(sent());
}

#[test]
fn a_feed_that_cannot_load_is_kept_as_sent_with_its_true_cause() {
    let xml = named(1, NAME);
    let mixed =
        [named(1, "Malmö").replace("</spocosy>\n", "").as_bytes(), b"\xe5</spocosy>"].concat();
    let cut_deflate = zlib(&xml)[..60].to_vec();
    let pushes: [(&[Header], Vec<u8>, &str); _] = [
        (&[BROTLI], b"\x1b\xd3\x00\x80\x8c\x94".into(), "compressed with br"),
        (&[BROTLI, FORM], b"\x1b\xd3\x00\x80\x8c\x94".into(), "compressed with br"),
        (&[DEFLATE], cut_deflate, "deflate, but it does not inflate"),
        (&[], zlib(&xml), "zlib"),
        (&[], raw_deflate(&xml), "raw deflate"),
        (&[GZIP], raw_deflate(&xml), "Content-Encoding is gzip, but it is not gzip"),
        (&[GZIP, FORM], raw_deflate(encoded(&xml)), "Content-Encoding is gzip"),
        (
            &[("Content-Encoding", "deflate, gzip")],
            gzip(zlib(&xml)),
            "deflate, gzip (Content-Encoding)",
        ),
        (&[], BASE64_STANDARD.encode(&xml).into(), "base64"),
        (&[], BASE64_STANDARD.encode(gzip(&xml)).into(), "base64"),
        (&[LATIN1], b"\x28\xb5\x2f\xfd\x04\xe5".into(), "zstd"),
        (&[], b"BZh91AY&SY\x01".into(), "bzip2"),
        (&[], gzip(gzip(&xml)), "gzip twice"),
        (&[], [gzip(&xml), b"\nOK".into()].concat(), "after the gzip data"),
        (&[UTF8], encoded(&xml).into(), "Content-Type"),
        (&[UTF8], multipart(&xml, None), "Content-Type or the boundary"),
        (
            &[MULTIPART],
            multipart(&xml, None).into_iter().filter(|it| *it != b'\r').collect(),
            "line feeds",
        ),
        (&[FORM], encoded(&xml).replace("xml=", "data=").into(), "not in a field named xml"),
        (&[], format!("<br />\n<b>Warning</b>: no rows<br />\n{xml}").into(), "before the feed"),
        (&[], [b"Notice: no rows\n".into(), gzip(&xml)].concat(), "before the feed"),
        (&[FORM], format!("xml={}", named(1, "A %2B B %26amp; C")).into(), "escapes"),
        (&[FORM], format!("xml={}", named(1, "Malm%C3%B6 FF")).into(), "escapes"),
        (&[LATIN1], mixed, "charset ISO-8859-1, but the file's own encoding is UTF-8"),
        (
            &[("Content-Type", "text/xml; charset=ISO-8859-2")],
            latin1(&stale(&named(1, "è"))),
            "ISO-8859-2",
        ),
        (
            &[("Content-Type", "text/xml; charset=windows-1252")],
            latin1(&named(1, "Tromsø").replace("UTF-8", "ISO-8859-2")),
            "charset windows-1252, but the file's own encoding is ISO-8859-2",
        ),
        (
            &[("Content-Type", "text/xml; charset=ISO-8859-2")],
            latin1(&named(1, "Tromsø").replace("UTF-8", "cp1252")),
            "charset ISO-8859-2, but the file's own encoding is windows-1252",
        ),
    ];
    let daemon = Daemon::running(Engine::Sqlite);
    for (headers, body, cause) in &pushes {
        let (kept, reason) = rejected(&daemon, headers, body);
        assert!(kept == *body, "{cause}");
        assert_mentions(&reason, &[cause]);
        assert!(!reason.contains("discard") && !reason.contains("not a feed"), "{reason}");
    }
    assert_mentions(
        &daemon.get("/metrics").body,
        &[&format!("files_failed_total {}", pushes.len())],
    );
    assert_eq!(daemon.db.count("participant"), 0);
}

#[test]
fn a_field_that_was_never_encoded_keeps_its_percent_signs() {
    let daemon = Daemon::running(Engine::Sqlite);
    let names = ["http://x/a%20b", "100%Beef", "a%2Bb, 5% off", "%4x %26", "%25 100%"];
    let sent = || (1..).zip(names).map(|(id, name)| named(id, name));
    for xml in sent() {
        assert!(daemon.post("/", &[FORM], format!("xml={xml}")).is_acknowledgement());
    }
    daemon.drain();
    daemon.db.assert_holds_only(sent());
}

#[test]
fn a_retry_does_not_load_escapes_undecoded() {
    let daemon = Daemon::running(Engine::Sqlite);
    rejected(&daemon, &[FORM], format!("xml={}&id=4", named(1, "A %2b B")).as_bytes());
    daemon.cli(&["errors", "retry", "--all"]).succeeds();
    daemon.drain();
    assert_eq!((daemon.db.count("participant"), daemon.files("Error").len()), (0, 1));
}

#[test]
fn deflate_cannot_get_past_the_size_limit() {
    let daemon = Daemon::new(Engine::Sqlite).with("push.max_size = '10KiB'").started();
    assert_eq!(daemon.post("/", &[DEFLATE], zlib(sport(1) + &" ".repeat(20_000))).status, 413);
    assert_eq!(fs::read_dir(daemon.path("data/inbox")).unwrap().count(), 0);
}

#[test]
fn a_request_with_another_method_is_logged() {
    let daemon = Daemon::running(Engine::Sqlite);
    assert_eq!(request("GET", &daemon.push_port.url("/"), &[], &[]).status, 405);
    daemon.wait_for("the log line", || daemon.log().contains("refused a request"));
}

/// The names are written as they are, which `tar::Builder` would refuse for some.
fn tar_gz(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, &content[..]).unwrap();
    }
    gzip(archive.into_inner().unwrap())
}

#[test]
fn an_archive_is_imported_in_arrival_order() {
    let day = tar_gz(&[
        ("day/push-20260320T170002.000000Z.xml.gz", gzip(named(1, "last"))),
        ("day/push-20260320T170001.000000Z.xml", named(1, "first").into()),
        ("day/notes.txt", b"no feed".into()),
        ("day/bad.xml", b"<spocosy>".into()),
        ("../escaped.xml", sport(2).into()),
    ]);
    for arguments in [&["import", "old/day.tar.gz"][..], &["import", "--chunked", "old"]] {
        let daemon = Daemon::new(Engine::Sqlite);
        daemon.write("old/day.tar.gz", &day);
        let temporary = daemon.path("temporary");
        fs::create_dir(&temporary).unwrap();
        let output = Process::spawn(daemon.command(arguments).env("TMPDIR", &temporary)).finish();
        assert_mentions(
            &output.exits(1).text(),
            &["day.tar.gz: day/bad.xml failed", "day.tar.gz: day/notes.txt", "Imported 3 files"],
        );
        daemon.db.assert_holds_only([named(1, "last"), sport(2)]);
        assert_eq!(fs::read_dir(temporary).unwrap().count(), 0);
    }
}

#[test]
fn a_damaged_archive_loads_nothing() {
    let daemon = Daemon::new(Engine::Sqlite);
    let whole = tar_gz(&[("a.xml", sport(1).into()), ("b.xml", sport(2).into())]);
    let plain = read_feed(&daemon.write("whole.tar.gz", &whole));
    for cut in [&whole[..whole.len() - 4], &plain[..1600]] {
        daemon.write("day.tar.gz", cut);
        let output = daemon.cli(&["import", "day.tar.gz"]).exits(1);
        assert_mentions(&output.stderr, &["day.tar.gz failed", "cut short"]);
        assert_mentions(&daemon.cli(&["inspect", "day.tar.gz"]).exits(1).stderr, &["cut short"]);
    }
    assert_eq!(daemon.db.count("sport"), 0);
}

#[test]
fn an_archive_is_inspected_member_by_member() {
    let daemon = Daemon::new(Engine::Sqlite);
    let members =
        [("a.xml", b"<spocosy>".into()), ("b.xml.gz", gzip("<sport id='2'/>")), ("c", vec![])];
    daemon.write("day.tgz", tar_gz(&members));
    let output = daemon.cli(&["inspect", "day.tgz"]).exits(1);
    assert_eq!(output.stdout, "{\"table\":\"sport\",\"id\":2}\n");
    assert_mentions(&output.stderr, &["a.xml: fault: line 1", "c: left out"]);
}

#[test]
fn import_names_what_it_left_out_of_a_folder() {
    let daemon = Daemon::new(Engine::Sqlite);
    for name in ["in/a.xml", "in/b.zip", "in/deeper/c", "in/.hidden/d.xml"] {
        daemon.write(name, sport(1));
    }
    let tally = daemon.cli(&["import", "--json", "in"]).succeeds().json();
    assert_eq!(tally["left_out"], serde_json::json!(["in/.hidden", "in/b.zip", "in/deeper/c"]));
    assert_mentions(&daemon.cli(&["import", "in"]).succeeds().stderr, &["in/b.zip"]);
    assert_mentions(&daemon.cli(&["import", "in/deeper"]).exits(1).stderr, &["in/deeper/c"]);
}

on_every_engine!(an_older_database_gets_the_newer_tables_and_accepts_the_newer_columns);
fn an_older_database_gets_the_newer_tables_and_accepts_the_newer_columns(engine: Engine) {
    let daemon =
        Daemon::on(Database::new(engine).with_tables("incident statistic_data17")).started();
    daemon.terminate();
    daemon.db.execute("ALTER TABLE incident DROP COLUMN elapsed_plus");
    daemon.db.execute("DROP TABLE statistic_data17");
    daemon.start();
    daemon.load(feed([
        record("incident", 1).set("elapsed_plus", "03"),
        record("statistic_data17", 1),
    ]));
    assert_eq!(daemon.db.count("statistic_data17"), 1);
    daemon.cli(&["schema", "accept", "--all"]).succeeds();
    assert_eq!(daemon.db.row("incident", 1).unwrap()["elapsed_plus"], "3");
}
