//! Limits, secrets and TLS to the database, against the real binary.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::run;
use crate::support::*;

#[test]
fn a_dropped_file_past_a_limit_is_refused_with_its_cause_in_little_memory() {
    let daemon = Daemon::new(Engine::Sqlite).with("push.max_size = '8MiB'").started();
    let attributes: String = (0..1000).map(|at| format!(" a{at}=''")).collect();
    let blanks = gzip(" ".repeat(1 << 20));
    let cases = [
        ("large.xml", feed([" ".repeat(9 << 20)]).into(), "max_size"),
        ("bomb.xml.gz", [gzip("<spocosy>"), blanks.repeat(1000)].concat(), "max_size"),
        ("deep.xml", feed(["<a>".repeat(100_000)]).into(), "256"),
        ("tag.xml", feed([record("sport", 1).set("name", "x".repeat(5 << 20))]).into(), "4.0 MiB"),
        ("wide.xml", feed([format!("<sport id='1'{attributes}/>")]).into(), "512"),
    ];
    for (name, content, limit) in cases {
        daemon.write(&format!("data/inbox/{name}"), &content);
        daemon.drain();
        let kept = daemon.filed("Error", name);
        assert!(fs::read(&kept).unwrap() == content, "{name} was changed");
        let reason = fs::read_to_string(kept.with_added_extension("reason.txt")).unwrap();
        assert_mentions(&reason, &[limit]);
    }
    daemon.load(sport(2));
    daemon.db.assert_holds_only([sport(2)]);
    assert!(daemon.process().peak_memory_mib() < 128);
}

#[test]
fn nothing_that_a_sender_supplies_becomes_a_path() {
    let daemon = Daemon::running(Engine::Sqlite);
    let form = multipart(sport(1), Some("../../escaped.xml"));
    assert!(daemon.post("/%2e%2e%2fescaped.xml", &[MULTIPART], form).is_acknowledgement());
    daemon.drain();
    let everywhere = daemon.files("..");
    assert!(everywhere.len() == 1 && !everywhere[0].to_string_lossy().contains("escaped"));
    assert_eq!(daemon.files("Parsed").len(), 1);
}

#[test]
fn secrets_from_files_work_and_show_nowhere() {
    let (push, admin) = ("push-token-from-a-file", "admin-token-from-a-file");
    let daemon = Daemon::new(Engine::Mariadb)
        .with("database.url_file = 'url'\npush.token_file = 'push'\nadmin.token_file = 'admin'");
    let name = &daemon.db.name;
    daemon.write("url", format!("{}\n", daemon.db.user("ALL")));
    daemon.write("push", format!("\u{feff}{push}\r\n"));
    daemon.write("admin", admin);
    daemon.start_as(daemon.command(&["run"]).env("RUST_LOG", "trace"));

    let mut shown = Vec::new();
    let bearer = |token| format!("Bearer {token}");
    for (token, body, status) in
        [(push, sport(1), 200), (push, "<".into(), 200), (admin, sport(2), 401)]
    {
        let by_header = daemon.post("/", &[("Authorization", &bearer(token))], &body);
        for reply in [by_header, daemon.post(&format!("/?token={token}"), &[], &body)] {
            assert_eq!(reply.status, status);
            shown.push(format!("{reply:?}"));
        }
    }
    daemon.drain();
    daemon.db.assert_holds_only([sport(1)]);
    let mut look_everywhere = || {
        for path in ["/", "/api/status", "/api/errors", "/metrics", "/readyz"] {
            let authorized = [("Authorization", &*bearer(admin))];
            let reply = request("GET", &daemon.admin_port.url(path), &authorized, &[]);
            assert!([200, 503].contains(&reply.status), "{path}: {reply:?}");
            shown.push(format!("{reply:?}"));
        }
        for command in [&["status"][..], &["status", "--json"], &["check"], &["errors", "list"]] {
            shown.push(daemon.cli(command).text());
        }
    };
    look_everywhere();
    // Errors are where a password is most likely to be quoted.
    daemon.db.execute(&format!("ALTER USER {name} IDENTIFIED BY 'another'; KILL USER {name}"));
    daemon.wait_for("a refused login", || daemon.log().contains("Check the user and password"));
    look_everywhere();

    let reasons = daemon.files("Error").into_iter().map(|it| it.with_added_extension("reason.txt"));
    shown.extend(reasons.map(|reason| fs::read_to_string(reason).unwrap()));
    shown.push(daemon.log());
    for line in shown.iter().flat_map(|text| text.lines()) {
        assert!(![push, admin, PASSWORD].iter().any(|secret| line.contains(secret)), "{line}");
    }
}

/// Makes `<name>.pem` and `<name>.key`.
fn certificate(folder: &Path, name: &str, options: &str) {
    let options = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} \
         -keyout {name}.key -out {name}.pem {options}"
    );
    run(Command::new("openssl").current_dir(folder).args(options.split_whitespace()));
}

on_both_servers!(tls_to_the_database_is_verified);
fn tls_to_the_database_is_verified(engine: Engine) {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(name).display().to_string();
    certificate(folder.path(), "ours", "");
    certificate(folder.path(), "theirs", "");
    let leaf = "-CA ours.pem -CAkey ours.key -addext subjectAltName=DNS:localhost \
                -addext basicConstraints=CA:FALSE";
    certificate(folder.path(), "localhost", leaf);
    let cert = format!("--ssl-cert={}", file("localhost.pem"));
    let server = Server::running(engine, &[&cert, &format!("--ssl-key={}", file("localhost.key"))]);
    let daemon = Daemon::on(server.database());
    let account = daemon.db.user("ALL");
    daemon.db.execute(&format!("ALTER USER {} REQUIRE SSL", daemon.db.name));
    let connect_to = |host: &str, mode: &str, authority: &str| {
        let url = account.replace("127.0.0.1", host);
        daemon.configure(&format!(
            "database.url = '{url}?ssl-mode={mode}&ssl-ca={}'",
            file(authority)
        ));
    };

    daemon.write("1.xml", sport(1));
    for (host, mode, authority) in [
        ("localhost", "verify_identity", "theirs.pem"),
        ("localhost", "verify_ca", "theirs.pem"),
        ("127.0.0.1", "verify_identity", "ours.pem"),
    ] {
        connect_to(host, mode, authority);
        assert_mentions(&daemon.cli(&["import", "1.xml"]).exits(1).stderr, &["certificate"]);
        assert!(daemon.db.tables().is_empty());
    }
    connect_to("localhost", "verify_identity", "ours.pem");
    daemon.start();
    daemon.load(sport(2));
    connect_to("127.0.0.1", "verify_ca", "ours.pem");
    daemon.cli(&["import", "1.xml"]).succeeds();
    daemon.db.assert_holds_only([sport(1), sport(2)]);
}
