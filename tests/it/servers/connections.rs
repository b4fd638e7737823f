//! A connection does what its settings say, or says why it cannot.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::*;

/// Writes the authority `NAME-ca.pem`, and `NAME.pem` and `NAME.key` for 127.0.0.1.
fn certificate(folder: &Path, name: &str, is_version_1: bool) {
    let new = "openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let extensions = if is_version_1 { "" } else { "-extfile extensions" };
    let script = format!(
        "echo subjectAltName=IP:127.0.0.1 >extensions
         {new} -x509 -subj /CN={name} -keyout ca.key -out {name}-ca.pem
         {new} -subj /CN=127.0.0.1 -keyout {name}.key -out request
         openssl x509 -req -in request -CA {name}-ca.pem -CAkey ca.key -set_serial 1 {extensions} \
         -out {name}.pem"
    );
    Process::spawn(Command::new("sh").args(["-ec", &script]).current_dir(folder))
        .finish()
        .succeeds();
}

#[test]
fn ssl_ca_verifies_and_a_login_that_cannot_work_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = |file: &str| folder.path().join(file).display().to_string();
    for name in ["right", "wrong", "old"] {
        certificate(folder.path(), name, name == "old");
    }
    let options = [("cert", "right.pem"), ("key", "right.key")];
    let options = options.map(|(option, file)| format!("--ssl-{option}={}", path(file)));
    let server = Server::quick(Engine::Mariadb, &[&options[0], &options[1]]);
    let daemon = Daemon::on(server.database());
    let db = &daemon.db;
    let check_with = |url: &str, status| {
        daemon.configure(&format!("database.url = {url:?}"));
        let said = check(&daemon, status);
        assert!(!said.contains("cannot reach") && !said.contains(PASSWORD), "{said}");
        said
    };
    let with_ca = |name| format!("{}?ssl-ca={}-ca.pem", db.url, path(name));
    check_with(&with_ca("right"), 0);
    assert_mentions(&check_with(&with_ca("wrong"), 1), &["not accepted", "ssl-ca"]);
    assert_mentions(&check_with(&with_ca("missing"), 1), &["cannot read", "ssl-ca"]);

    let url = db.user("ALL");
    db.execute(&format!(
        "INSTALL SONAME 'auth_ed25519';
         ALTER USER {} IDENTIFIED VIA ed25519 USING PASSWORD('{PASSWORD}')",
        db.name
    ));
    assert_mentions(&check_with(&url, 1), &["ed25519", "ALTER USER"]);

    for kind in ["pem", "key"] {
        std::fs::rename(path(&format!("old.{kind}")), path(&format!("right.{kind}"))).unwrap();
    }
    db.execute("FLUSH SSL");
    assert_mentions(&check_with(&db.url, 1), &["version 1"]);
}

on_both_servers!(a_connection_outlasts_its_idle_timeout_outside_and_inside_a_transaction);
fn a_connection_outlasts_its_idle_timeout_outside_and_inside_a_transaction(engine: Engine) {
    let server = Server::quick(engine, &["--maximum-wait-timeout=3"]);
    let daemon = Daemon::on(server.database()).started();
    let (db, path) = (&daemon.db, daemon.path("pipe.xml"));
    let outlast = || std::thread::sleep(Duration::from_secs(4));
    let connections = || {
        db.column("SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()")
    };
    let pings = || db.rows("SHOW GLOBAL STATUS LIKE 'Com_admin_commands'");
    daemon.load(sport(1));
    // Its connection is kept for the next request.
    daemon.get("/api/matches/1");
    let (mut kept, pings_before) = (connections(), pings());
    std::thread::sleep(Duration::from_secs(1));
    let later = connections();
    kept.retain(|id| later.contains(id));
    outlast();
    let left = connections();
    assert!(kept.iter().all(|id| left.contains(id)), "{kept:?}, then {left:?}");
    assert_ne!(pings(), pings_before, "no connection was idle");
    daemon.terminate();

    Process::spawn(Command::new("mkfifo").arg(&path)).finish().succeeds();
    let mut pipe = std::fs::File::options().read(true).write(true).open(path).unwrap();
    let mut importer = Process::spawn(&mut daemon.command(&["import", "pipe.xml"]));
    let is_locked =
        || db.session().try_rows("SELECT id FROM feedkeeper_turn FOR UPDATE NOWAIT").is_err();
    write!(pipe, "<spocosy><sport id='2'/>{:4096}", "").unwrap();
    wait_for("the transaction", is_locked);
    outlast();
    assert!(is_locked());
    write!(pipe, "</spocosy>").unwrap();
    drop(pipe);
    importer.finish().succeeds();
    assert_eq!(db.count("sport"), 2);
}

#[test]
fn a_host_with_innodb_read_only_is_skipped() {
    let (mut reader, db) = (Server::quick(Engine::Mariadb, &[]), Database::new(Engine::Mariadb));
    let other = reader.database();
    other.execute(&format!("CREATE DATABASE {}", db.name));
    reader.restart_with("--innodb-read-only");
    let port = url::Url::parse(&other.url).unwrap().port().unwrap();
    let url = db.url.replace('@', &format!("@127.0.0.1:{port},"));
    let daemon = Daemon::on(db).with_url(&url);
    import(&daemon, sport(1));
    assert_eq!(daemon.db.count("sport"), 1);
}

#[test]
fn the_webhook_trusts_the_system_cas_and_honours_retry_after() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    let daemon = Daemon::new(Engine::Sqlite)
        .with(&format!("alerts = {{ webhook = '{url}', delay = '0s' }}"));
    certificate(&daemon.path(""), "company", false);
    let provider = rustls::crypto::aws_lc_rs::default_provider().into();
    let tls = rustls::ServerConfig::builder_with_provider(provider);
    let tls =
        tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth().with_single_cert(
            vec![CertificateDer::from_pem_file(daemon.path("company.pem")).unwrap()],
            PrivateKeyDer::from_pem_file(daemon.path("company.key")).unwrap(),
        );
    let tls = std::sync::Arc::new(tls.unwrap());
    let hook = std::thread::spawn(move || {
        ["429 Too Many Requests\r\nRetry-After: 4", "200 OK"].map(|status| {
            let session = rustls::ServerConnection::new(tls.clone()).unwrap();
            let mut stream = rustls::StreamOwned::new(session, listener.accept().unwrap().0);
            // The body is one JSON object, and its text has no brace.
            BufReader::new(&mut stream).skip_until(b'}').unwrap();
            let at = Instant::now();
            write!(stream, "HTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n").unwrap();
            at
        })
    });
    daemon.start_as(daemon.command(&["run"]).env("SSL_CERT_FILE", daemon.path("company-ca.pem")));
    daemon.reject("<spocosy");
    daemon.wait_for("two posts", || hook.is_finished());
    let [refused, repeated] = hook.join().unwrap();
    assert!(repeated - refused >= Duration::from_secs(4));
}
