//! What the console says of a retry, and whether the advice before it can be followed.

use std::process::Command;

use super::browser::Browser;
use super::*;

/// Returns the page that follows the retry.
fn retry(daemon: &Daemon, files: &str) -> String {
    let reply = request("POST", &daemon.admin_port.url(&format!("/retry?{files}")), &[], &[]);
    assert_eq!(reply.status, 303, "{}", reply.body);
    format!("/{}", reply.headers["location"].to_str().unwrap())
}

#[track_caller]
fn assert_says(daemon: &Daemon, page: &str, text: &str) {
    assert_mentions(&daemon.get(page).body, &[text]);
}

fn shell(command: &str) {
    Process::spawn(Command::new("sh").args(["-c", command])).finish().succeeds();
}

#[test]
fn each_notice_follows_its_own_files() {
    let daemon = Daemon::running(Engine::Sqlite);
    (1..=4).for_each(|id| drop(daemon.reject(bad_odds(id))));
    let names = error_names(&daemon);
    fix_error_file(&daemon, "id=\"1\" odds=\"two\"", "id=\"1\" odds=\"2\"");
    // The kit's files gain an arrival on the way, and a long name loses its end.
    daemon.write("data/Error/1001.xml", sport(9));
    daemon.write(&format!("data/Error/{}.xml", "x".repeat(235)), bad_odds(8));
    daemon.pause();
    let [good, bad, removed] = [0, 1, 2].map(|at| retry(&daemon, &format!("name={}", names[at])));
    daemon.cli(&["errors", "retry", &names[3]]).succeeds();
    let kits = retry(&daemon, "all=true");
    assert_says(&daemon, &good, "Retried 1 file: 1 still waiting in the inbox. The feed is paused");
    let [good_file, bad_file] = [0, 1].map(|at| format!("/error?name={}", names[at]));
    assert_says(&daemon, &good_file, "Retried and waiting");
    std::fs::remove_file(daemon.path(&format!("data/inbox/retry-{}", names[2]))).unwrap();
    daemon.resume();
    daemon.drain();

    assert_says(&daemon, &good, "Retried 1 file: 1 loaded.");
    assert_says(&daemon, &good_file, "Retried and loaded");
    assert_says(&daemon, &removed, "Retried 1 file: 1 discarded or removed since.");
    assert_says(&daemon, &kits, "Retried 2 files: 1 loaded, 1 failed again.");
    let back = format!("retry-{}", names[1]);
    assert_says(
        &daemon,
        &bad,
        &format!("1 failed again. Back in Error/: <a href=\"error?name={back}"),
    );
    daemon.cli(&["errors", "discard", &back]).succeeds();
    assert_says(&daemon, &bad, "Retried 1 file: 1 discarded or removed since.");
    assert_says(&daemon, &bad_file, "It was discarded or removed.");
    assert_says(&daemon, "/errors?retry=1", "no longer followed");
}

#[test]
fn a_retried_file_that_is_set_aside_is_followed_until_it_loads() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(sport(2));
    write_error_file(&daemon, "a.xml", "it is damaged");
    daemon
        .db
        .execute("CREATE TRIGGER broken BEFORE INSERT ON sport BEGIN SELECT * FROM absent; END");
    let page = retry(&daemon, "all=true");
    daemon.wait_for("the notice", || daemon.get(&page).body.contains("1 file: 1 set aside."));
    daemon.db.execute("DROP TRIGGER broken");
    daemon.wait_for("the load", || daemon.get(&page).body.contains("1 file: 1 loaded."));
}

#[test]
fn records_that_are_skipped_again_do_not_count_as_loaded() {
    let daemon = Daemon::new(Engine::Sqlite).with("feed.on_bad_record = 'skip-record'").started();
    daemon.write("data/Error/1001.xml", bad_odds(1));
    let whole = retry(&daemon, "all=true");
    daemon.drain();
    assert_says(&daemon, &whole, "1 file: 1 loaded with records skipped. Back in Error/");
    let records = retry(&daemon, "all=true");
    daemon.drain();
    assert_says(&daemon, &records, "1 file: 1 failed again.");
    daemon.cli(&["errors", "discard", "--all"]).succeeds();
    assert_says(&daemon, &records, "1 file: 1 discarded or removed since.");
}

#[test]
fn no_edit_is_advised_where_none_helps() {
    let daemon = Daemon::running(Engine::Sqlite);
    let packed = gzip(feed((1..200).map(|id| record("sport", id))));
    let mut wrong_sum = gzip(bad_odds(1).replace("<sport", "<sport <"));
    let at = wrong_sum.len() - 6;
    wrong_sum[at] ^= 1;
    let bad_and_cut = bad_odds(1).replace("</spocosy>", "");
    let files: [(&str, &[u8], &str); 7] = [
        ("cut.xml.gz", &packed[..packed.len() / 2], "send this data again"),
        ("damaged.xml.gz", &wrong_sum, "send this data again"),
        ("page.xml", b"<html><body>502</body></html>", "discard the file"),
        ("page.xml.gz", &gzip("<html></html>"), "discard the file"),
        ("empty.xml", b" ", "send this data again"),
        ("value.xml", b"<spocosy><sport id=\"1", "send this data again"),
        ("both.xml", bad_and_cut.as_bytes(), "send this data again"),
    ];
    for (name, bytes, advice) in files {
        daemon.write(&format!("data/Error/{name}"), bytes);
        retry(&daemon, &format!("name={name}"));
        daemon.drain();
        let back = error_names(&daemon).remove(0);
        let texts = [
            daemon.get(&format!("/error?name={back}")).body,
            daemon.cli(&["errors", "show", &back]).succeeds().stdout,
            std::fs::read_to_string(daemon.path(&format!("data/Error/{back}.reason.txt"))).unwrap(),
        ];
        for text in texts {
            assert_mentions(&text, &[advice]);
            let edits = ["To fix it", "Fix the file", "gunzip", "Write ", "Correct "];
            assert!(!edits.iter().any(|it| text.contains(it)), "{name}: {text}");
        }
        daemon.cli(&["errors", "discard", "--all"]).succeeds();
    }
}

#[test]
fn the_unpacked_copy_stands_for_its_original_in_every_selection() {
    let daemon = Daemon::running(Engine::Sqlite);
    for id in 1..=5 {
        daemon.reject(gzip(bad_odds(id)));
        let name = error_names(&daemon).remove(0);
        let shown = get_json(&daemon, &format!("/api/errors/{name}"));
        let [command, path] = ["command", "path"].map(|it| shown["unpack"][it].as_str().unwrap());
        shell(&format!("{command} && sed -i s/two/2.5/ {path}"));
        assert_eq!(error_names(&daemon).len(), 2);
        assert_eq!(get_json(&daemon, "/api/errors").as_array().unwrap().len(), 1);
        // The mended file keeps its arrival, and so loses to a later push of the same version.
        daemon.load(feed([record("sport", id).set("name", "later")]));
        shell(&format!("sed -i 's/<sport /<sport name=\"earlier\" n=\"0\" /' {path}"));
        let cause = shown["cause_id"].as_str().unwrap();
        match id {
            1 => drop(daemon.cli(&["errors", "retry", &name]).succeeds()),
            2 => drop(daemon.cli(&["errors", "retry", "--all"]).succeeds()),
            3 => drop(request_json(
                &daemon,
                "POST",
                &format!("/api/errors/retry?cause={cause}"),
                &[],
            )),
            4 => drop(retry(&daemon, "all=true")),
            _ => drop(daemon.cli(&["errors", "discard", &name]).succeeds()),
        }
        daemon.drain();
        assert_eq!(std::fs::read_dir(daemon.path("data/Error")).unwrap().count(), 0);
        assert_eq!(daemon.db.row("bettingoffer", id).is_some(), id < 5);
        assert_eq!(daemon.db.row("sport", id).unwrap()["name"], "later");
        let kept = format!("retry-{}", name.trim_end_matches(".gz"));
        assert_eq!(daemon.files("Parsed").iter().any(|it| it.ends_with(&kept)), id < 5);
    }
}

#[test]
fn an_operator_follows_the_advice_and_goes_back() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.reject(gzip(bad_odds(1)));
    let name = error_names(&daemon).remove(0);
    let browser = Browser::start();
    browser.open(&daemon.admin_port.url(&format!("/error?name={name}")));
    browser.click("Retry file");
    browser.wait_for_text("Retried 1 file: 1 failed again");
    browser.evaluate("history.back()");
    browser.wait_for_value("document.querySelector('h1')?.textContent", format!("retry-{name}"));

    let code = browser
        .evaluate("[...document.querySelectorAll('.cause p code')].map((it) => it.textContent)");
    let [command, path] = [0, 1].map(|at| code[at].as_str().unwrap());
    assert!(command.starts_with("gunzip -k "), "{command}");
    shell(&format!("{command} && sed -i s/two/2.5/ {path}"));
    browser.click("Retry file");
    browser.wait_for_text("Retried 1 file: 1 loaded.");
    browser.wait_for_text("Error/ is empty");
    assert_eq!(daemon.db.row("bettingoffer", 1).unwrap()["odds"], "2.5");
    browser.evaluate("history.back()");
    browser.wait_for_text("Retried and loaded");
}
