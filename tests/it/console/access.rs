//! Who may use the admin listener.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::*;

const ACTION_ROUTES: [&str; 8] = [
    "/pause",
    "/resume",
    "/retry?all=true",
    "/discard?all=true",
    "/api/pause",
    "/api/resume",
    "/api/errors/retry?all=true",
    "/api/errors/discard?all=true",
];
const READ_ROUTES: [&str; 6] =
    ["/", "/errors", "/metrics", "/api/status", "/api/errors", "/api/errors/a.xml/download"];

#[test]
fn another_site_can_neither_act_nor_read() {
    let daemon = Daemon::new(Engine::Sqlite).with("admin.hosts = 'feed.example'").started();
    write_error_file(&daemon, "a.xml", "it is damaged");
    let own_origin = daemon.admin_port.url("");
    let push_origin = daemon.push_port.url("");

    for path in ACTION_ROUTES {
        for from_elsewhere in [
            ("Origin", "https://other.example"),
            ("Origin", "null"),
            ("Origin", &push_origin),
            ("Sec-Fetch-Site", "cross-site"),
            ("Sec-Fetch-Site", "same-site"),
        ] {
            assert_eq!(
                request_json(&daemon, "POST", path, &[from_elsewhere]).0,
                403,
                "{path} {from_elsewhere:?}"
            );
        }
        let rebound = [("Host", "other.example"), ("Origin", "http://other.example")];
        assert_eq!(request_json(&daemon, "POST", path, &rebound).0, 403, "{path}");
        let only_asks = path.starts_with("/discard");
        assert_eq!(daemon.get(path).status, if only_asks { 200 } else { 405 }, "{path}");
    }
    let by_get = daemon.get("/api/pause");
    assert_eq!(by_get.headers["allow"], "POST");
    assert_mentions(&by_get.body, &["Use POST"]);
    assert_eq!(error_names(&daemon), ["a.xml"]);
    assert_mentions(&daemon.cli(&["resume"]).succeeds().stdout, &["was not paused"]);

    for path in READ_ROUTES {
        for foreign in ["other.example", "localhost.other.example", "127.0.0.1.other.example:80"] {
            let (status, body) = request_json(&daemon, "GET", path, &[("Host", foreign)]);
            assert_eq!(status, 403, "{path} {foreign}");
            assert_mentions(body["error"].as_str().unwrap(), &["admin.hosts"]);
        }
    }
    for ours in ["localhost:9000", "[::1]:8081", "192.0.2.7", "Feed.Example:443"] {
        assert_eq!(request_json(&daemon, "GET", "/api/errors", &[("Host", ours)]).0, 200, "{ours}");
    }
    for from_here in [&[][..], &[("Origin", &*own_origin)], &[("Sec-Fetch-Site", "same-origin")]] {
        assert_eq!(request_json(&daemon, "POST", "/api/resume", from_here).0, 200, "{from_here:?}");
    }
    let policy = &daemon.get("/").headers["content-security-policy"];
    assert_mentions(policy.to_str().unwrap(), &["default-src 'none'", "frame-ancestors 'none'"]);
}

#[test]
fn a_token_guards_all_but_the_probes_and_is_never_logged() {
    let daemon = Daemon::new(Engine::Sqlite).with(
        "[admin]\ntoken = 'first-secret'\ntoken_file = 'token'\n[push]\nmin_free = '1000PiB'",
    );
    daemon.write("token", "second-secret\r\n");
    daemon.start_as(daemon.command(&["run"]).env("RUST_LOG", "debug"));
    write_error_file(&daemon, "a.xml", "it is damaged");

    let basic = format!("Basic {}", BASE64_STANDARD.encode("anyone:second-secret"));
    for path in READ_ROUTES {
        let refused = daemon.get(path);
        assert_eq!(refused.status, 401, "{path}");
        assert_mentions(refused.headers["www-authenticate"].to_str().unwrap(), &["Basic"]);
        let with = |value| request_json(&daemon, "GET", path, &[("Authorization", value)]).0;
        assert_eq!(
            [with("Bearer first"), with("Bearer first-secret"), with(&basic)],
            [401, 200, 200]
        );
        assert_eq!(daemon.get(&format!("{path}?token=first-secret")).status, 200, "{path}");
    }
    for path in ACTION_ROUTES.into_iter().chain(["/reports/any.xml", "/unknown"]) {
        assert_eq!(request_json(&daemon, "POST", path, &[]).0, 401, "{path}");
    }

    let issued = |path| daemon.get(path).headers.remove("set-cookie");
    assert_eq!(["/?token=first", "/api/status?token=first-secret"].map(issued), [None, None]);
    let issued = issued("/errors?token=first-secret").unwrap();
    let (cookie, attributes) = issued.to_str().unwrap().split_once("; ").unwrap();
    assert_eq!((cookie.contains("secret"), attributes), (false, "HttpOnly; SameSite=Lax"));
    let with = |cookie: &str, site| {
        let headers = [("Cookie", &*format!("a=b; {cookie}")), ("Sec-Fetch-Site", site)];
        request_json(&daemon, "POST", "/api/errors/retry?all=true", &headers).0
    };
    let shortened = &cookie[..cookie.len() - 1];
    assert_eq!(
        [with(shortened, "same-origin"), with(cookie, "same-site"), with(cookie, "same-origin")],
        [401, 403, 200]
    );

    assert_eq!(request_json(&daemon, "GET", "/healthz", &[("Host", "balancer.example")]).0, 200);
    let (to_anyone, to_operator) =
        (daemon.get("/readyz"), daemon.get("/readyz?token=first-secret"));
    assert_eq!((to_anyone.status, &*to_anyone.body), (503, "not ready\n"));
    assert_mentions(&to_operator.body, &["not ready: ", "min_free"]);
    assert_mentions(&daemon.log(), &[&daemon.admin_port.address()]);
    assert!(!daemon.log().contains("-secret"), "{}", daemon.log());
}

#[test]
fn off_loopback_it_does_not_start_without_a_token() {
    let daemon = Daemon::new(Engine::Sqlite);
    daemon.configure(&format!("admin.listen = '0.0.0.0:{}'", daemon.admin_port.number));
    assert_mentions(
        &daemon.cli(&["run"]).exits(2).stderr,
        &["admin.token", "admin.allow_unprotected"],
    );
}
