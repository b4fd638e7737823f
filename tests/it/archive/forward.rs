//! `feedkeeper forward`, from one real daemon's archive to another daemon.

use std::fs;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::*;

fn contents(daemon: &Daemon, folder: &str) -> Vec<Vec<u8>> {
    daemon.files(folder).iter().map(|path| fs::read(path).unwrap()).collect()
}

/// Waits until `staging` has received exactly these pushes, in this order.
#[track_caller]
fn assert_received(staging: &Daemon, expected: &[String]) {
    staging.wait_for("the pushes", || staging.files("Parsed").len() >= expected.len());
    staging.drain();
    let received = staging.files("Parsed").into_iter().map(|path| read_feed(&path));
    assert_eq!(received.map(|it| String::from_utf8(it).unwrap()).collect::<Vec<_>>(), expected);
}

#[test]
fn files_arrive_unchanged_and_in_order_and_a_refused_one_is_named() {
    let production = Daemon::running(Engine::Sqlite);
    archive(&production, "2026-03-20T17:00:00Z", sport(1));
    let too_large = archive(&production, "2026-03-20T17:00:01Z", sport(2) + &" ".repeat(9_000_000));
    production.load(gzip(sport(3)));
    production.load(sport(4) + &"\r\n".repeat(100_000));
    let latin_1 = b"<spocosy><sport id='5' name='Malm\xf6' n='0'/></spocosy>";
    let charset = ("Content-Type", "text/xml; charset=ISO-8859-1");
    assert!(production.post("/", &[charset], latin_1).is_acknowledgement());
    production.drain();
    let staging = Daemon::new(Engine::Sqlite);
    let staging = staging.with("[push]\ntoken = 'right-secret'\nmax_size = '1MB'").started();
    let forward = |token: &str| {
        production.write("token", token);
        let output =
            production.cli(&["forward", &staging.push_port.url("/"), "--token-file", "token"]);
        assert!(!output.text().contains("-secret"), "{output:?}");
        output.exits(1).text()
    };

    assert_mentions(&forward("wrong-secret"), &["status 401", "token"]);
    let name = too_large.file_name().unwrap().to_str().unwrap();
    assert_mentions(&forward("right-secret"), &["Sent 4 files", "refused 1 file", name, "413"]);
    staging.drain();
    fs::remove_file(too_large).unwrap();
    assert!(contents(&staging, "Parsed") == contents(&production, "Parsed"));
    assert_eq!(staging.db.row("sport", 5).unwrap()["name"], "Malmö");
}

/// Answers one request after another with these replies, and gives each request's head and time.
fn answer(replies: &'static [&str]) -> (String, std::thread::JoinHandle<Vec<(String, Instant)>>) {
    use std::io::{Read, Write};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let serve = move |reply: &&str| {
        let (mut stream, mut request) = (listener.accept().unwrap().0, Vec::new());
        while !request.ends_with(b"--\r\n") {
            let mut byte = [0];
            stream.read_exact(&mut byte).unwrap();
            request.extend(byte);
        }
        let (head, body) = reply.split_once('|').unwrap();
        let (length, answered) = (body.len(), Instant::now());
        write!(
            stream,
            "HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        )
        .unwrap();
        (String::from_utf8(request).unwrap(), answered)
    };
    (address, std::thread::spawn(move || replies.iter().map(serve).collect()))
}

#[test]
fn only_the_receivers_own_refusal_passes_a_file_over() {
    let production = Daemon::new(Engine::Sqlite);
    archive(&production, "2026-03-20T17:00:00Z", sport(1));
    let (address, requests) = answer(&[
        "400 Bad Request|<html>The plain HTTP request was sent to HTTPS port</html>",
        "413 Too Large|<html>Request Entity Too Large</html>",
        "301 Moved\r\nLocation: https://staging.example.com/feed/?token=a-secret&next=a%2Dsecret|",
        "400 Bad Request|Refused: the upload was cut off before its end. Send it again.",
        "429 Too Many Requests\r\nRetry-After: 1|",
        "200 OK|XML_RECEIVED_OK",
    ]);
    let url = format!("http://{address}/?token=a-secret");
    for cause in ["HTTPS port", "status 413", "redirect to https://staging.example.com/feed/"] {
        let said = production.cli(&["forward", &url, "--follow"]).exits(1).text();
        assert_mentions(&said, &[cause, "proxy"]);
        assert!(!said.contains("secret"), "{said}");
    }
    let _following = Process::spawn(&mut production.command(&["forward", &url, "--follow"]));
    wait_for("the file", || requests.is_finished());
    let requests = requests.join().unwrap();
    assert!(requests.iter().all(|(request, _)| request.contains(&sport(1))));
    assert!(requests[5].1 - requests[4].1 >= Duration::from_secs(1));
}

#[test]
fn a_password_in_the_url_is_sent_decoded() {
    let production = Daemon::new(Engine::Sqlite);
    archive(&production, "2026-03-20T17:00:00Z", sport(1));
    let staging = Daemon::new(Engine::Sqlite).with("push.token = 'c2Vj/cmV0;cw=='").started();
    let url = format!("http://feed:c2Vj%2FcmV0;cw==@{}/", staging.push_port.address());
    production.cli(&["forward", &url]).succeeds();
    assert_received(&staging, &[sport(1)]);
}

#[test]
fn a_period_is_sent_at_its_own_pace_and_never_to_the_own_listener() {
    let (production, staging) = (Daemon::new(Engine::Sqlite), Daemon::running(Engine::Sqlite));
    let times = ["20T23:00", "20T23:59", "21T00:01", "21T00:02"];
    for (id, time) in (1..).zip(times) {
        archive(&production, &format!("2026-03-{time}:00Z"), sport(id));
    }
    let (url, started) = (staging.push_port.url("/"), Instant::now());
    let period = ["--from", "2026-03-20T23:59Z", "--to", "2026-03-21T00:01Z", "--speed", "120"];
    production.cli(&[&["forward", &url], &period[..]].concat()).succeeds();
    assert!(started.elapsed() >= Duration::from_secs(1));
    assert_received(&staging, &[sport(2), sport(3)]);

    assert_mentions(&staging.cli(&["forward", &url]).exits(2).stderr, &["own push.listen"]);
    // Behind a proxy, the URL does not show that it is the same listener.
    staging.configure(&format!("push.listen = {:?}", production.push_port.address()));
    assert_mentions(
        &staging.cli(&["forward", &url]).exits(1).stderr,
        &["forwarded the push itself"],
    );
    assert_received(&staging, &[sport(2), sport(3)]);
}

#[test]
fn following_outlasts_outages_resumes_and_sends_late_files_once() {
    let (production, staging) = (Daemon::running(Engine::Sqlite), Daemon::new(Engine::Sqlite));
    let url = staging.push_port.url("/");
    let follow = |from| production.command(&["forward", &url, "--follow", "--from", from]);
    archive(&production, "2026-03-19T17:00:00Z", sport(99));
    let old = archive(&production, "2026-03-20T17:00:00Z", sport(1));
    production.load(sport(2));
    let mut forward = Process::spawn(&mut follow("2026-03-20T00:00Z"));
    wait_for("an attempt", || forward.output().stderr.contains("tried again"));
    let second = Process::spawn(&mut follow("2026-03-20T00:00Z")).finish();
    assert_mentions(&second.exits(1).stderr, &["another"]);
    staging.start();
    production.reject("<spocosy>");
    (3..=40).for_each(|id| production.push(sport(id)));
    let mut expected: Vec<_> = (1..=40).map(sport).collect();
    assert_received(&staging, &expected);

    let damaged = &production.files("Error")[0];
    fs::write(damaged, sport(41)).unwrap();
    production.cli(&["errors", "retry", damaged.file_name().unwrap().to_str().unwrap()]).succeeds();
    expected.push(sport(41));
    assert_received(&staging, &expected);
    // Like a file that was set aside, this one is archived behind files that have been sent.
    production.write("data/inbox/push-20260320T160000.000000Z.xml", sport(42));
    expected.push(sport(42));
    assert_received(&staging, &expected);
    forward.signal(Signal::TERM);
    assert_mentions(&forward.finish().succeeds().stdout, &["Sent 42 files"]);

    fs::write(old.with_added_extension("gz"), gzip(sport(1))).unwrap();
    fs::remove_file(old).unwrap();
    archive(&production, "2026-03-21T17:00:00Z", sport(43));
    production.load(sport(44));
    let mut forward = Process::spawn(&mut follow("2026-03-22T00:00Z"));
    expected.extend([sport(43), sport(44)]);
    assert_received(&staging, &expected);
    assert!(!forward.output().stderr.contains("WARN"), "{:?}", forward.output());
}

#[test]
fn a_name_that_retention_has_freed_is_sent_again_with_its_new_file() {
    let (production, staging) = (Daemon::new(Engine::Sqlite), Daemon::running(Engine::Sqlite));
    let url = staging.push_port.url("/");
    let follow = || Process::spawn(&mut production.command(&["forward", &url, "--follow"]));
    let put = |name: &str, second: u64, content: Vec<u8>| {
        let draft = production.write("data/Parsed/2026-03-20/.draft", content);
        let arrived = std::time::UNIX_EPOCH + Duration::from_secs(1_774_026_000 + second);
        fs::File::open(&draft).unwrap().set_modified(arrived).unwrap();
        fs::rename(&draft, draft.with_file_name(name)).unwrap();
    };
    put("odds.xml", 1, sport(1).into());
    let mut forward = follow();
    assert_received(&staging, &[sport(1)]);
    put("odds.xml.gz", 1, gzip(sport(1)));
    put("odds.xml", 2, sport(2).into());
    assert_received(&staging, &[1, 2].map(sport));
    forward.signal(Signal::TERM);
    assert_mentions(&forward.finish().succeeds().stdout, &["Sent 2 files"]);

    put("odds.xml", 3, sport(3).into());
    let _forward = follow();
    assert_received(&staging, &[1, 2, 3].map(sport));
}

#[test]
fn what_was_deleted_unsent_is_reported() {
    let (production, staging) = (Daemon::new(Engine::Sqlite), Daemon::new(Engine::Sqlite));
    let url = staging.push_port.url("/");
    let follow = || Process::spawn(&mut production.command(&["forward", &url, "--follow"]));
    let on_day = |day: i64| archive(&production, &format!("2026-03-{day}T17:00:00Z"), sport(day));
    let delete_day = |file: &PathBuf| fs::remove_dir_all(file.parent().unwrap()).unwrap();
    let (listed, sent) = (on_day(20), on_day(21));
    let mut forward = follow();
    wait_for("an attempt", || forward.output().stderr.contains("tried again"));
    delete_day(&listed);
    wait_for("the report", || forward.output().stderr.contains("Z.xml was deleted before"));
    staging.start();
    assert_received(&staging, &[sport(21)]);
    forward.signal(Signal::TERM);
    assert_mentions(&forward.finish().succeeds().stdout, &["Sent 1 file", "Missed 1 file"]);

    // Day 22 comes and goes while nothing follows.
    delete_day(&sent);
    on_day(23);
    let mut forward = follow();
    assert_received(&staging, &[sport(21), sport(23)]);
    assert_mentions(&forward.output().stderr, &["deleted up to 2026-03-21T17:00:00Z"]);
}

#[test]
fn following_sends_each_file_once_while_its_day_is_packed() {
    let (production, staging) = (installed(Engine::Sqlite, PACKING), Daemon::new(Engine::Sqlite));
    let url = staging.push_port.url("/");
    let follow = || Process::spawn(&mut production.command(&["forward", &url, "--follow"]));
    let push = archive(&production, "2024-03-20T11:00:00Z", sport(1));
    dropped(&production, "odds.xml.gz", "12:00:00.25", gzip(sport(2)));
    dropped(&production, "a.xml", "12:00:00.5", sport(3));
    // These are listed in the folder, and sent from the pack.
    let mut forward = follow();
    wait_for("an attempt", || forward.output().stderr.contains("tried again"));
    tidy(&production);
    staging.start();
    assert_received(&staging, &[1, 2, 3].map(sport));

    // These are sent from the folder, and get other names in the pack.
    dropped(&production, push.file_name().unwrap(), "11:00:00", sport(4));
    dropped(&production, "odds.xml.gz", "13:00:00.75", gzip(sport(5)));
    assert_received(&staging, &[1, 2, 3, 4, 5].map(sport));
    tidy(&production);
    production.write("data/Parsed/2024-03-21.tar.gz", "");
    archive(&production, "2024-03-22T11:00:00Z", sport(6));
    assert_received(&staging, &[1, 2, 3, 4, 5, 6].map(sport));
    forward.signal(Signal::TERM);
    let output = forward.finish().succeeds().text();
    assert_mentions(&output, &["Sent 6 files", "2024-03-21.tar.gz", "1 damaged pack"]);
    assert!(!output.contains("deleted"), "{output}");

    archive(&production, "2024-03-22T12:00:00Z", sport(7));
    let mut forward = follow();
    assert_received(&staging, &[1, 2, 3, 4, 5, 6, 7].map(sport));
    assert!(!forward.output().stderr.contains("deleted"), "{:?}", forward.output());
}
