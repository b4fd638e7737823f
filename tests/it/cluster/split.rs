//! Nodes that write to different Galera servers, as they may for a while after a failover.

use std::time::Duration;

use super::rig::Site;
use super::traffic::{self, results};
use crate::support::*;

pub fn nobody_starves_or_writes_without_the_lock_on_different_servers(site: &Site) {
    let ([first, second, third], db) = (&site.nodes, &site.cluster.members[0]);
    site.nodes.iter().for_each(Daemon::terminate);
    // The busy node has no script, so every run must get past its writes from another server.
    let settings = std::fs::read_to_string(second.path("feedkeeper.toml")).unwrap();
    let mut plain: toml::Table = settings.parse().unwrap();
    plain.remove("statistics").unwrap();
    second.write("feedkeeper.toml", plain.to_string());
    let proxy = Proxy::to(&second.db.url);
    for (node, url) in [(first, &first.db.url), (second, &proxy.url)] {
        node.configure(&format!("database.url = {url:?}"));
        node.start();
    }
    let (long, before) = (results(5000), conflicts(db));

    let mut pushed = traffic::during(&[second], || {
        traffic::pass_through(&[second], db);
        let runs = db.count("runs");
        wait_for("runs beside another server's writes", || db.count("runs") >= runs + 3);
        first.load(&long);
        traffic::pass_through(&[first, second], db);
    });
    second.drain();
    assert!(conflicts(db) > before, "the servers never met in a conflict");
    pushed.push(long);
    second.db.assert_holds(&pushed);
    first.terminate();
    an_aborted_batch_is_never_treated_as_committed(second, db);
    // The gaps are hit by random, so that alone would not always notice.
    assert!(!proxy.saw_bundled_commit());
    site.assert_nothing_was_blamed(db);

    second.write("feedkeeper.toml", settings);
    first.configure(&format!("database.url = {:?}", site.cluster.url(0)));
    first.start();
    second.restart();
    third.start();
    site.wait_for_agreement();
}

/// Aborts the node's transactions at random points, such as the gaps between statements.
fn an_aborted_batch_is_never_treated_as_committed(node: &Daemon, other_server: &Database) {
    let (mut rival, mut random) = (other_server.session(), fastrand::Rng::with_seed(1));
    let before = conflicts(&node.db);
    let pushed = traffic::during(&[node], || {
        for _ in 0..2000 {
            // The rival loses some conflicts too.
            let _ = rival.try_rows("UPDATE feedkeeper_turn SET turns = turns + 1");
            std::thread::sleep(Duration::from_micros(random.u64(..12_000)));
        }
    });
    node.drain();
    assert!(conflicts(&node.db) > before, "the rival aborted nothing");
    node.db.assert_holds(&pushed);
}

/// How many of this member's transactions were aborted in favour of another member's.
fn conflicts(member: &Database) -> u64 {
    member.rows("SHOW STATUS LIKE 'wsrep_local_bf_aborts'")[0]["Value"].parse().unwrap()
}
