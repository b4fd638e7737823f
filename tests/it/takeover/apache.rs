//! `deploy/apache.conf`, in a real Apache that also serves a website.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::*;

const MODULES: [&str; 5] = ["mpm_event", "authz_core", "proxy", "proxy_http", "setenvif"];
/// As Debian sets them up: a log for all sites, and a site that has its own.
const LOG_FORMATS: &str = r#"
LogFormat "%v:%p %h %l %u %t \"%r\" %>s %O" vhost_combined
LogFormat "%h %l %u %t \"%r\" %>s %O" combined
CustomLog shared.log vhost_combined
"#;
/// The first site includes the file itself. The second relies on the include for all sites.
const SITES: &str = "
<VirtualHost *>\nServerName localhost\nLogFormat %r combined\nCustomLog own.log combined
Include feedkeeper.conf\n</VirtualHost>
<VirtualHost *>\nServerName other\n</VirtualHost>
";

#[test]
fn apache_passes_on_the_push_path_alone_and_logs_no_token() {
    let daemon = Daemon::new(Engine::Sqlite).with("push.token = 'secret'").started();
    let (port, site) = (Port::claim(), tempfile::tempdir().unwrap());
    fs::set_permissions(&site, fs::Permissions::from_mode(0o755)).unwrap();
    fs::write(site.path().join("scores.html"), "2-1").unwrap();
    let load = |it| format!("LoadModule {it}_module /usr/lib/apache2/modules/mod_{it}.so\n");
    let ours = include_str!("../../../deploy/apache.conf");
    daemon.write("feedkeeper.conf", ours.replace("127.0.0.1:8080", &daemon.push_port.address()));
    let settings = format!(
        "{}ServerName localhost\nListen {}\nPidFile apache.pid\nErrorLog error.log\nLogLevel debug\n\
         User nobody\nGroup nogroup\nDocumentRoot {:?}\n{LOG_FORMATS}Include feedkeeper.conf{SITES}",
        MODULES.map(load).concat(),
        port.address(),
        site.path(),
    );
    let settings = daemon.write("apache.conf", settings);
    let mut command = Command::new("/usr/sbin/apache2");
    let mut apache =
        Process::spawn(command.arg("-Xd").arg(daemon.path("")).arg("-f").arg(settings));
    wait_for("Apache", || {
        assert!(apache.is_running(), "{:?}", fs::read_to_string(daemon.path("error.log")));
        port.is_listening()
    });

    let post = |path, body: Vec<u8>| request("POST", &port.url(path), &[MULTIPART], &body);
    let push = |body| post("/feed/receive.php?token=secret", body);
    let large = feed((1..9000).map(|id| record("sport", id)));
    assert!(push(multipart(large, None)).is_acknowledgement());
    assert_eq!(post("/feed/receive.php", multipart(sport(1), None)).status, 401);
    assert_eq!(post("/feed/other.php?token=secret", multipart(sport(1), None)).status, 404);
    assert_eq!(request("GET", &port.url("/scores.html?day=1"), &[], &[]).body, "2-1");

    daemon.terminate();
    assert_eq!(push(multipart(sport(9000), None)).status, 503);
    daemon.start();
    assert!(push(multipart(gzip(sport(9000)), Some("push.gz"))).is_acknowledgement());
    daemon.drain();
    assert_eq!(daemon.db.count("sport"), 9000);

    let url = port.url("/feed/receive.php?a=1&token=secret&b=2");
    assert!(request("POST", &url, &[("Host", "other")], sport(1).as_bytes()).is_acknowledgement());
    let log = |name: &str| fs::read_to_string(daemon.path(name)).unwrap();
    wait_for("the logs", || log("own.log").lines().count() == 6 && !log("shared.log").is_empty());
    let logs = ["own.log", "shared.log", "error.log"].map(log).concat();
    assert!(!logs.contains("secret"), "{logs}");
    let lines = [
        "\"GET /scores.html?day=1 HTTP/1.1\" 200",
        "\"POST /feed/receive.php?token=hidden HTTP/1.1\" 503",
        "\"POST /feed/receive.php?a=1&token=hidden HTTP/1.1\" 200",
    ];
    assert_mentions(&logs, &lines);
}
