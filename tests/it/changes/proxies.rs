//! The shipped blocks that publish the data routes, in a real nginx and a real Apache.

use std::fs::Permissions;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::Signal;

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

/// nginx with Debian's limits, as a site that compresses everything, takes the pushes at the kit's
/// path, and serves the daemon's folder `www`.
pub fn nginx(daemon: &Daemon, port: &Port) -> Proxy {
    let here = daemon.path("").display().to_string();
    let scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let mut shared = include_str!("../../../deploy/nginx.conf").lines();
    let settings = format!(
        "daemon off; master_process off; pid {here}/pid; events {{ worker_connections 768; }}
         http {{ access_log off; gzip on; gzip_types *; gzip_min_length 0; {} {}
                 types {{ text/html html; text/css css; text/javascript js; }}
                 server {{ listen {}; root {here}/www;
                           location ~ \\.php$ {{ proxy_pass http://{}; }}
                           location ~ (\\.xml|/stream|/1)$ {{ return 418; }}\n{}\n}} }}",
        scratch.map(|kind| format!("{kind}_temp_path {here}/{kind};")).concat(),
        shared.find(|line| line.starts_with("limit_conn_zone")).unwrap(),
        port.address(),
        daemon.push_port.address(),
        public(include_str!("../../../deploy/nginx-data.conf"), daemon),
    );
    let mut command = Command::new("/usr/sbin/nginx");
    listening(command.args(["-e", "stderr", "-c"]).arg(daemon.write("nginx.conf", settings)), port)
}

/// Stops its children too, which a kill would leave behind.
pub struct Proxy(Process);

impl Drop for Proxy {
    fn drop(&mut self) {
        self.0.signal(Signal::TERM);
        self.0.finish();
    }
}

/// Apache with Debian's limits, as the same site. All workers start at once, to save waiting.
pub fn apache(mpm: &str, daemon: &Daemon, port: &Port) -> Proxy {
    // Its workers run as another user.
    std::fs::set_permissions(daemon.path(""), Permissions::from_mode(0o755)).unwrap();
    std::fs::create_dir_all(daemon.path("www")).unwrap();
    let modules = format!(
        "mpm_{mpm} authz_core proxy proxy_http headers env setenvif lua filter deflate mime"
    );
    let load = |it| format!("LoadModule {it}_module /usr/lib/apache2/modules/mod_{it}.so\n");
    let workers = match mpm {
        "prefork" => "StartServers 150\nMaxSpareServers 150",
        _ => "StartServers 6\nMaxSpareThreads 150\nThreadLimit 64\nThreadsPerChild 25",
    };
    let pushes = include_str!("../../../deploy/apache.conf");
    let settings = format!(
        "{}ServerName localhost\nListen {}\nPidFile apache.pid\nErrorLog /dev/stderr\n\
         User nobody\nGroup nogroup\nDocumentRoot www\nProxyPreserveHost On\n\
         TypesConfig /dev/null\nAddType text/html html\nAddType text/css css\n\
         AddType text/javascript js\n\
         MaxRequestWorkers 150\n{workers}\nKeepAliveTimeout 300\nSetOutputFilter DEFLATE\n\
         <VirtualHost *>\nProxyPassMatch \\.xml$ !\n{}\n{}</VirtualHost>",
        modules.split(' ').map(load).collect::<String>(),
        port.address(),
        public(include_str!("../../../deploy/apache-data.conf"), daemon),
        pushes.replace("127.0.0.1:8080", &daemon.push_port.address()),
    );
    let (mut command, file) =
        (Command::new("/usr/sbin/apache2"), daemon.write("apache.conf", settings));
    // Apache stops by signalling its whole process group.
    command.process_group(0).args(["-DFOREGROUND", "-d"]).arg(daemon.path(""));
    listening(command.arg("-f").arg(file), port)
}

/// `mod_php`, which the kit needs, makes Apache use prefork.
const PROXIES: [fn(&Daemon, &Port) -> Proxy; 3] = [
    nginx,
    |daemon, port| apache("event", daemon, port),
    |daemon, port| apache("prefork", daemon, port),
];

fn listening(command: &mut Command, port: &Port) -> Proxy {
    let mut proxy = Process::spawn(command);
    wait_for("the proxy", || {
        assert!(proxy.is_running(), "{}", proxy.output().text());
        port.is_listening()
    });
    Proxy(proxy)
}

#[test]
fn the_shipped_proxies_stream_at_once_and_publish_only_the_data() {
    let daemon = ready(Daemon::new(Engine::Sqlite).with(ON).with(TOKENS));
    daemon.load(feed([record("event", 7)]));
    for (id, start) in (1..).zip(PROXIES) {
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
        for path in
            ["changes?", "matches?", "matches/7/odds?", "standings?stage=1&", "openapi.json?"]
        {
            assert_eq!(ask("GET", &format!("api/{path}")).status, 200, "{path}");
        }
        assert_mentions(&ask("GET", "reports/none.xml?").body, &["no such report"]);
        for path in ["api/matches/1?", "api/matches/7/odds/history?outcome=1&", "api/images/1?"] {
            assert_mentions(&ask("GET", path).body, &["\"error\""]);
        }
        let others = ["?", "metrics?", "api/?", "api/status?", "api/scoreboard?"];
        let detours =
            ["api/changes/../status?", "api/images/%2e%2e/status?", "reports/%2e%2e/metrics?"];
        for path in others.into_iter().chain(detours) {
            assert_eq!(ask("GET", path).status, 404, "{path}");
        }
        assert_eq!(ask("POST", "api/pause?").status, 404);

        let url = port.url("/feed/api/matches/7");
        let first = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let first = first.get(&url).header("Accept-Encoding", "gzip").call().unwrap();
        let tag = first.headers()["etag"].to_str().unwrap();
        assert!(tag.starts_with("W/") || tag.ends_with("-gzip\""), "{tag}");
        let status = |tag| request("GET", &url, &[("If-None-Match", tag)], &[]).status;
        assert_eq!([status(tag), status("\"other-gzip\"")], [304, 200]);
    }
}

/// Sends a request, and reads no more of the reply than its status.
fn reader(port: &Port, path: &str) -> (String, TcpStream) {
    let mut socket = TcpStream::connect(port.address()).unwrap();
    socket.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    socket.write_all(format!("GET {path} HTTP/1.1\r\nHost: site\r\n\r\n").as_bytes()).unwrap();
    let mut start = [0; 12];
    socket.read_exact(&mut start).expect("the proxy has no room for another request");
    (String::from_utf8_lossy(&start[9..]).into(), socket)
}

#[test]
fn readers_never_keep_a_push_out() {
    let daemon = ready(Daemon::new(Engine::Sqlite).with(ON).with(TOKENS));
    // Each crowd would take all the connections or workers, if it were let in.
    for (start, (crowd, limit)) in PROXIES.into_iter().zip([(400, 250), (160, 100), (160, 100)]) {
        let port = Port::claim();
        let _proxy = start(&daemon, &port);
        let push = || {
            let reply = request("POST", &port.url("/feed/receive.php"), &[], sport(1).as_bytes());
            assert!(reply.is_acknowledgement(), "{} {}", reply.status, reply.body);
        };

        // These keep their connections, unless the proxy closes them.
        let mut idle = Vec::new();
        for _ in 0..crowd {
            let (_, mut socket) = reader(&port, "/feed/reports/none.xml");
            let mut rest = [0; 500];
            let count = socket.read(&mut rest).unwrap();
            if String::from_utf8_lossy(&rest[..count]).contains("Connection: close") {
                break;
            }
            idle.push(socket);
        }
        push();

        let streams = (0..crowd).map(|_| reader(&port, "/feed/api/changes/stream"));
        let mut streams: Vec<_> = streams.filter(|(status, _)| status == "200").collect();
        assert!((limit / 2..=limit).contains(&streams.len()), "{} streams", streams.len());
        push();
        // A worker that was still closing a connection may have left a place free.
        let paths = ["changes?wait=0.1", "matches/1", "standings", "openapi.json"];
        let paths = paths.map(|path| format!("/feed/api/{path}"));
        for path in paths.iter().map(String::as_str).chain(["/%66eed/reports/a"]) {
            wait_for("the refusal of other readers", || {
                let another = reader(&port, "/feed/api/changes/stream");
                streams.extend(Some(another).filter(|(status, _)| status == "200"));
                reader(&port, path).0 == "503"
            });
        }
        assert!(streams.len() <= limit);
        assert_eq!(reader(&port, "/feed/api/images/1").0, "404", "logos have room of their own");
    }
}
