//! An alert ends only when its cause is seen to be gone.

use super::hook::Hook;
use super::*;

fn is_shown(daemon: &Daemon, kind: &str) -> bool {
    alert(&daemon.cli(&["status", "--json"]).json(), kind).is_some()
}

#[test]
fn refused_pushes_stay_an_alert_through_a_restart() {
    let hook = Hook::start();
    let daemon = Daemon::new(Engine::Sqlite).with("push.token = 'secret'");
    let daemon = daemon.with(&hook.settings(&[])).started();
    (0..3).for_each(|_| assert_eq!(daemon.try_push(sport(1)).status, 401));
    hook.expect("pushes_refused", &["WARNING"]);
    daemon.terminate();
    assert!(is_shown(&daemon, "pushes_refused"));
    daemon.start();
    daemon.try_push(sport(1));
    assert_mentions(&wait_for_alert(&daemon, "pushes_refused"), &["4 pushes refused in a row"]);

    // Posts keep their order, so a recovery would come before this one.
    daemon.write("data/inbox/junk.xml", "no feed");
    hook.expect("new_errors", &["WARNING"]);
    hook.expect("pushes_refused", &["WARNING"]);
    assert!(daemon.post("/?token=secret", &[], sport(1)).is_acknowledgement());
    hook.expect("pushes_refused", &["WARNING", "RECOVERED"]);
}

#[test]
fn neither_an_outage_nor_a_restart_ends_an_alert_that_cannot_be_checked() {
    let owner = Daemon::new(Engine::Mariadb).with("[backup]");
    owner.write("feed.xml", sport(1));
    owner.cli(&["import", "feed.xml"]).succeeds();
    let (hook, daemon) = (Hook::start(), Daemon::new(Engine::Mariadb));
    let proxy = Proxy::to(&daemon.db.url);
    let daemon = daemon.with_url(&proxy.url).with(&hook.settings(&[]));
    daemon.configure(&format!("backup.schema = '{}_backup'", owner.db.name));
    std::fs::create_dir_all(daemon.path("data")).unwrap();
    std::os::unix::fs::symlink(daemon.path("unmounted"), daemon.path("data/Parsed")).unwrap();
    daemon.start();
    daemon.push(sport(1));
    let kinds = ["backup_failing", "cannot_move"];
    let assert_both_stay = || {
        for kind in kinds {
            hook.expect(kind, &["WARNING"]);
            assert!(is_shown(&daemon, kind), "{kind}");
        }
    };
    assert_both_stay();

    proxy.cut();
    wait_for("the outage", || !hook.posts("database_down").is_empty());
    assert_both_stay();
    daemon.terminate();
    assert_both_stay();
    daemon.start();
    // Posts keep their order, so a recovery would come before this one.
    daemon.write("data/Error/junk.xml", "no feed");
    hook.expect("new_errors", &["WARNING"]);
    assert_both_stay();

    daemon.terminate();
    std::fs::create_dir(daemon.path("unmounted")).unwrap();
    proxy.restore();
    daemon.start();
    hook.expect("cannot_move", &["WARNING", "RECOVERED"]);
    hook.expect("backup_failing", &["WARNING"]);
}
