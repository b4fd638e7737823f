//! `deploy/apache.conf`, in a real Apache that also serves a website.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::*;

const MODULES: [&str; 4] = ["mpm_event", "authz_core", "proxy", "proxy_http"];

#[test]
fn apache_passes_on_the_push_path_alone() {
    let daemon = Daemon::new(Engine::Sqlite).with("push.token = 'secret'").started();
    let (port, site) = (Port::claim(), tempfile::tempdir().unwrap());
    fs::set_permissions(&site, fs::Permissions::from_mode(0o755)).unwrap();
    fs::write(site.path().join("scores.html"), "2-1").unwrap();
    let load = |it| format!("LoadModule {it}_module /usr/lib/apache2/modules/mod_{it}.so\n");
    let ours = include_str!("../../../deploy/apache.conf");
    let settings = format!(
        "{}ServerName localhost\nListen {}\nPidFile apache.pid\nErrorLog error.log\n\
         User nobody\nGroup nogroup\nDocumentRoot {:?}\n{}",
        MODULES.map(load).concat(),
        port.address(),
        site.path(),
        ours.replace("127.0.0.1:8080", &daemon.push_port.address()),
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
    assert_eq!(request("GET", &port.url("/scores.html"), &[], &[]).body, "2-1");

    daemon.terminate();
    assert_eq!(push(multipart(sport(9000), None)).status, 503);
    daemon.start();
    assert!(push(multipart(gzip(sport(9000)), Some("push.gz"))).is_acknowledgement());
    daemon.drain();
    assert_eq!(daemon.db.count("sport"), 9000);
}
