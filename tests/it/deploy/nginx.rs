use std::fs;
use std::process::Command;

use super::{run, shipped};
use crate::support::*;

const TOKEN: &str = "not-for-logs";
/// Loopback addresses other than the proxy's own.
const PROVIDER: &str = "127.0.0.7";
const STRANGER: &str = "127.0.0.9";

/// The shipped file, with only its ports and paths changed.
fn start_nginx(daemon: &Daemon, port: &Port) -> Process {
    let here = daemon.path("nginx").display().to_string();
    let site = shipped("nginx.conf")
        .replace("127.0.0.1:8080", &daemon.push_port.address())
        .replace("listen 443", &format!("listen {}", port.address()))
        .replace("/etc/letsencrypt/live/feed.example.com", &here)
        .replace("/var/log/nginx", &here);
    let scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let scratch = scratch.map(|kind| format!("{kind}_temp_path {here}/{kind};")).concat();
    let settings = daemon.write(
        "nginx/nginx.conf",
        format!(
            "daemon off; master_process off; pid {here}/pid; error_log {here}/main.log;
             events {{}} http {{ access_log {here}/main.log; {scratch}\n{site} }}"
        ),
    );
    let certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
                       -subj /CN=feed.example.com -keyout privkey.pem -out fullchain.pem";
    run(Command::new("openssl").args(certificate.split(' ')).current_dir(&here));
    let mut nginx = Command::new("/usr/sbin/nginx");
    let mut nginx = Process::spawn(nginx.args(["-e", "stderr", "-c"]).arg(settings));
    wait_for("nginx", || {
        assert!(nginx.is_running(), "{}", nginx.output().text());
        port.is_listening()
    });
    nginx
}

#[test]
fn behind_nginx_pushes_arrive_whole_and_the_token_is_in_no_log() {
    let daemon = Daemon::new(Engine::Sqlite)
        .with(&format!("[push]\ntoken = '{TOKEN}'\nallow = '{PROVIDER}'\nmax_size = '4MB'"))
        .with("push.trusted_proxies = ['127.0.0.1']")
        .started();
    let port = Port::claim();
    let _nginx = start_nginx(&daemon, &port);
    let push = |from: &str, token: &str, options: &[&str]| {
        let host = format!("feed.example.com:{}", port.number);
        run(Command::new("curl")
            .current_dir(daemon.path(""))
            .args(["-sS", "--noproxy", "*", "--cacert", "nginx/fullchain.pem"])
            .args(["--resolve", &format!("{host}:127.0.0.1"), "--interface", from])
            .args(["-w", " %{http_code}", &format!("https://{host}/receive.php?token={token}")])
            .args(options))
    };
    let small = ["-F", "xml=@small.xml"];
    daemon.write("small.xml", sport(1));
    let large = sport(2) + &"\n".repeat(3_000_000);
    daemon.write("large.xml", &large);
    daemon.write("huge.xml", large.repeat(2));

    assert_eq!(push(PROVIDER, TOKEN, &small), "XML_RECEIVED_OK 200");
    // With nowhere to put it aside, nginx can pass a large body on only by streaming it.
    fs::remove_dir(daemon.path("nginx/client_body")).unwrap();
    let chunked = ["-H", "Transfer-Encoding: chunked", "--data-binary", "@large.xml"];
    assert_eq!(push(PROVIDER, TOKEN, &chunked), "XML_RECEIVED_OK 200");
    daemon.drain();
    assert!(read_feed(&daemon.files("Parsed")[1]) == large.as_bytes());

    let claim = format!("X-Forwarded-For: {PROVIDER}");
    assert_mentions(&push(STRANGER, TOKEN, &["-H", &claim, small[0], small[1]]), &[" 403"]);
    assert_mentions(&push(PROVIDER, "wrong", &small), &[" 401"]);
    assert_mentions(&push(PROVIDER, TOKEN, &["-F", "xml=@huge.xml"]), &["max_size", " 413"]);
    daemon.terminate();
    assert_mentions(&push(PROVIDER, TOKEN, &small), &[" 502"]);

    let log = |name: &str| fs::read_to_string(daemon.path("nginx").join(name)).unwrap();
    wait_for("the log", || log("feedkeeper.access.log").contains("POST 502"));
    let logs = ["feedkeeper.access.log", "feedkeeper.error.log", "main.log"].map(log).concat();
    assert!(!(logs.clone() + &daemon.log()).contains(TOKEN), "{logs}");
    assert_mentions(&daemon.log(), &[STRANGER]);
}
