//! The shipped blocks that publish the data routes, in a real nginx and a real Apache.

use std::process::Command;

use super::*;

/// A shipped file, with the read token added by the proxy.
fn public(shipped: &str, daemon: &Daemon) -> String {
    let lines = shipped.lines().map(|line| match line.contains("READ_TOKEN") {
        true => line.replace('#', "").replace("READ_TOKEN", "for-sites"),
        false => line.replace("127.0.0.1:8081", &daemon.admin_port.address()),
    });
    lines
        .collect::<Vec<_>>()
        .join("\n")
        .replace("/var/log/nginx", &daemon.path("").to_string_lossy())
}

/// nginx as a site that compresses everything, and serves the daemon's folder too.
pub fn nginx(daemon: &Daemon, port: &Port) -> Process {
    let here = daemon.path("").display().to_string();
    let scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let settings = format!(
        "daemon off; master_process off; pid {here}/pid; events {{}}
         http {{ access_log off; gzip on; gzip_types *; gzip_min_length 0; {}
                 server {{ listen {}; root {here};\n{}\n}} }}",
        scratch.map(|kind| format!("{kind}_temp_path {here}/{kind};")).concat(),
        port.address(),
        public(include_str!("../../../deploy/nginx-data.conf"), daemon),
    );
    let mut command = Command::new("/usr/sbin/nginx");
    listening(command.args(["-e", "stderr", "-c"]).arg(daemon.write("nginx.conf", settings)), port)
}

fn apache(daemon: &Daemon, port: &Port) -> Process {
    let modules = "mpm_event authz_core proxy proxy_http headers env filter deflate".split(' ');
    let load = |it| format!("LoadModule {it}_module /usr/lib/apache2/modules/mod_{it}.so\n");
    let settings = format!(
        "{}ServerName localhost\nListen {}\nPidFile apache.pid\nErrorLog /dev/stderr\n\
         User nobody\nGroup nogroup\nDocumentRoot /usr/lib/apache2\nProxyPreserveHost On\n\
         SetOutputFilter DEFLATE\n{}",
        modules.map(load).collect::<String>(),
        port.address(),
        public(include_str!("../../../deploy/apache-data.conf"), daemon),
    );
    let (mut command, file) =
        (Command::new("/usr/sbin/apache2"), daemon.write("apache.conf", settings));
    listening(command.arg("-Xd").arg(daemon.path("")).arg("-f").arg(file), port)
}

fn listening(command: &mut Command, port: &Port) -> Process {
    let mut proxy = Process::spawn(command);
    wait_for("the proxy", || {
        assert!(proxy.is_running(), "{}", proxy.output().text());
        port.is_listening()
    });
    proxy
}

#[test]
fn the_shipped_proxies_stream_at_once_and_publish_only_the_data() {
    let daemon = ready(Daemon::new(Engine::Sqlite).with(ON).with(TOKENS));
    for (id, start) in (1..).zip([nginx, apache]) {
        let port = Port::claim();
        let _proxy = start(&daemon, &port);
        let as_browser = [("Host", "www.example.com"), ("Accept-Encoding", "gzip")];
        let mut events = Events::open(&port.url("/feed/api/changes/stream"), &as_browser).unwrap();
        events.first("alive");
        daemon.push(sport(id));
        assert_eq!(events.first("change").data["id"], id);

        let as_operator = [("Authorization", "Bearer for-operators")];
        let ask = |method, path: &str| {
            request(
                method,
                &port.url(&format!("/feed/{path}token=for-operators")),
                &as_operator,
                &[],
            )
        };
        assert_eq!(ask("GET", "api/changes?").status, 200);
        assert_mentions(&ask("GET", "reports/none.xml?").body, &["no such report"]);
        assert_mentions(&ask("GET", "api/matches/1?").body, &["\"error\""]);
        for path in
            ["?", "metrics?", "api/status?", "api/changes/../status?", "reports/%2e%2e/metrics?"]
        {
            assert_eq!(ask("GET", path).status, 404, "{path}");
        }
        assert_eq!(ask("POST", "api/pause?").status, 404);
    }
}
