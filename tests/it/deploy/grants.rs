use url::Url;

use super::shipped;
use crate::support::*;

on_both_servers!(the_shipped_grants_are_enough_and_allow_no_dropping);
fn the_shipped_grants_are_enough_and_allow_no_dropping(engine: Engine) {
    let db = Database::new(engine);
    // The harness removes the account that is named as the database, for any host.
    let (name, account) = (db.name.clone(), "'feedkeeper'@'127.0.0.1'");
    db.execute(&format!("CREATE USER {name} IDENTIFIED BY 'secret'"));
    let grants = shipped("grants.sql").replace("sports", &name).replace(account, &name);
    db.execute(&grants[..=grants.rfind(';').unwrap()]);
    let mut url = Url::parse(&db.url).unwrap();
    url.set_username(&name).and(url.set_password(Some("secret"))).unwrap();

    let daemon = Daemon::on(db).with_url(url.as_str()).started();
    let drifting = [record("sport", 1).set("regionFK", 7), record("mascot", 1).set("name", "Bo")];
    daemon.load(feed(drifting));
    assert!(!daemon.log().contains("denied"), "{}", daemon.log());
    let refusal = Session::open(url.as_str()).unwrap().try_rows("DROP TABLE sport").unwrap_err();
    assert_mentions(&refusal.to_string(), &["denied"]);

    assert_mentions(&daemon.cli(&["check"]).stdout, &["has all that the feed needs"]);
    let day = simulated(&["--pushes", "30"]);
    daemon.load_together(&day);
    daemon.db.execute("DELETE FROM event");
    daemon.cli(&["replay"]).succeeds();
    daemon.db.assert_holds(&day);
    assert!(!daemon.log().contains("denied"), "{}", daemon.log());
}
