//! `admin.read_token` and `admin.allow_origins`.

use super::*;

const SITE: &str = "https://scores.example";

#[test]
fn a_site_reads_the_data_and_nothing_else() {
    let daemon = Daemon::new(Engine::Sqlite).with(ON).with(TOKENS);
    let daemon = ready(daemon.with(&format!("admin.allow_origins = ['{SITE}']")));
    let ask = |method, path: &str, headers: &[(&str, &str)]| {
        request(method, &daemon.admin_port.url(path), headers, &[])
    };
    let as_site = [("Authorization", "Bearer for-sites"), ("Origin", SITE)];
    for (path, status) in [("/api/changes", 200), ("/api/matches/1", 404), ("/reports/a.xml", 404)]
    {
        let reply = ask("GET", path, &as_site);
        assert_eq!(reply.status, status, "{path}");
        assert_eq!(reply.headers["access-control-allow-origin"], SITE);
        assert_eq!(ask("GET", path, &[]).status, 401);
    }
    assert_eq!(daemon.get("/api/changes?token=for-operators").status, 200);
    assert_eq!(ask("HEAD", "/api/changes/stream", &as_site).status, 200);
    for path in ["/", "/metrics", "/api/status", "/api/errors", "/api/history/event/1"] {
        let reply = ask("GET", path, &as_site);
        assert_eq!(reply.status, 401, "{path}");
        assert!(!reply.headers.contains_key("access-control-allow-origin"));
    }
    for path in ["/api/changes/../status", "/reports/%2e%2e/api/status", "/reports/..%2fmetrics"] {
        assert!(matches!(ask("GET", path, &as_site).status, 401 | 404), "{path}");
    }
    for path in ["/api/pause", "/api/errors/discard?all=true", "/api/changes"] {
        assert_eq!(ask("POST", path, &as_site[..1]).status, 401, "{path}");
    }

    let permission = ask("OPTIONS", "/api/changes/stream", &[("Origin", SITE)]);
    assert_eq!(permission.status, 204);
    let allowed = permission.headers["access-control-allow-headers"].to_str().unwrap();
    assert_mentions(allowed, &["Authorization", "Last-Event-ID"]);
    let stranger = ask("GET", "/api/changes", &[as_site[0], ("Origin", "https://other.example")]);
    assert!(!stranger.headers.contains_key("access-control-allow-origin"));
    assert_eq!(stranger.headers["vary"], "Origin");
}
