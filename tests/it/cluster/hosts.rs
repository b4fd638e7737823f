//! Several hosts in `database.url`, here as several ways to one server.

use url::Url;

use crate::support::*;

fn address(url: &str) -> String {
    let url = Url::parse(url).unwrap();
    format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(3306))
}

/// `url` with other hosts, and without TLS, which a proxy does not pass.
fn with_hosts(url: &str, hosts: &[&str]) -> String {
    format!("{}?ssl-mode=disabled", url.replace(&address(url), &hosts.join(",")))
}

on_both_servers!(a_dead_or_silent_host_is_skipped);
fn a_dead_or_silent_host_is_skipped(engine: Engine) {
    let db = Database::new(engine);
    let (first, second, nobody) = (Proxy::to(&db.url), Proxy::to(&db.url), Port::claim());
    let (first_host, nobody) = (address(&first.url), format!("[::1]:{}", nobody.number));
    let url = with_hosts(&db.url, &[&nobody, &first_host, &address(&second.url)]);
    // Longer than a test waits, so that the test fails if a connect or a call waits for the timeout.
    let daemon = Daemon::on(db).with_url(&url).with("database.timeout = '10m'");

    first.silence();
    daemon.start();
    daemon.load(sport(1));
    daemon.pause();
    daemon.resume();

    first.restore();
    daemon
        .wait_for("the return", || daemon.log().contains(&format!("primary is now {first_host}")));
    second.cut();
    daemon.load(sport(2));
    daemon.db.assert_holds_only([sport(1), sport(2)]);
}

#[test]
fn without_a_primary_the_error_lists_each_host_and_hides_the_password() {
    let (one, other) = (Database::new(Engine::Mariadb), Database::new(Engine::Mysql));
    let (url, nobody) = (one.user("ALL"), [Port::claim().address(), Port::claim().address()]);
    other.execute(&format!("CREATE DATABASE {}", one.name));
    let (ours, theirs, name) = (address(&one.url), address(&other.url), one.name.clone());
    let unrelated = with_hosts(&one.url, &[&ours, &theirs]);
    let daemon = Daemon::on(one);
    let refusal = |url: &str| {
        daemon.configure(&format!("database.url = {url:?}"));
        let text = daemon.cli(&["pause"]).text();
        assert!(!text.contains("not-for-logs"), "{text}");
        text
    };
    let both_writable = refusal(&unrelated);
    other.execute(&format!("DROP DATABASE {name}"));
    assert_mentions(&both_writable, &[&ours, &theirs, "not known to be of one cluster"]);

    let down = refusal(&with_hosts(&url, &[&nobody[0], &nobody[1]]));
    assert_mentions(&down, &[&nobody[0], &nobody[1], "refused"]);
    let wrong = with_hosts(&url, &[&nobody[0], &ours]).replace("not-for-logs", "not-for-logs,2");
    assert_mentions(&refusal(&wrong), &["Check the user and password"]);
}

#[test]
fn a_running_daemon_stops_writing_while_a_second_server_is_writable() {
    let (rival, db) = (Server::running(Engine::Mariadb, &[]), Database::new(Engine::Mariadb));
    let other = rival.database();
    other.execute(&format!("CREATE DATABASE {}; SET GLOBAL read_only = 1", db.name));
    let url = with_hosts(&db.url, &[&address(&db.url), &address(&other.url)]);
    let daemon = Daemon::on(db).with_url(&url).started();
    daemon.load(sport(1));

    other.execute("SET GLOBAL read_only = 0");
    daemon.wait_for("the rival to be noticed", || daemon.log().contains("not known to be of one"));
    daemon.push(sport(2));
    assert_eq!(daemon.db.count("sport"), 1);
    other.execute("SET GLOBAL read_only = 1");
    daemon.drain();
    daemon.db.assert_holds_only([sport(1), sport(2)]);
}
