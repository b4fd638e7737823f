//! Nodes that write to different Galera servers, as they may for a while after a failover.

use super::rig::Site;
use super::traffic::{self, results};
use crate::support::*;

pub fn nobody_starves_or_writes_out_of_turn_on_different_servers(site: &Site) {
    let ([first, second, third], db) = (&site.nodes, &site.cluster.members[0]);
    site.nodes.iter().for_each(Daemon::terminate);
    // The busy node has no script, so every run must get past its writes from another server.
    let settings = std::fs::read_to_string(second.path("feedkeeper.toml")).unwrap();
    let mut plain: toml::Table = settings.parse().unwrap();
    plain.remove("statistics").unwrap();
    second.write("feedkeeper.toml", plain.to_string());
    for node in [first, second] {
        node.configure(&format!("database.url = {:?}", node.db.url));
        node.start();
    }
    let conflicts = || -> u64 {
        let counts = db.rows("SHOW STATUS LIKE 'wsrep_local_bf_aborts'");
        counts[0]["Value"].parse().unwrap()
    };
    let (long, before) = (results(5000), conflicts());

    let mut pushed = traffic::during(&[second], || {
        traffic::pass_through(&[second], db);
        let runs = db.count("runs");
        wait_for("runs beside another server's writes", || db.count("runs") >= runs + 3);
        first.load(&long);
        traffic::pass_through(&[first, second], db);
    });
    second.drain();
    assert!(conflicts() > before, "the servers never met in a conflict");
    pushed.push(long);
    second.db.assert_holds(&pushed);
    site.assert_nothing_was_blamed(db);

    second.write("feedkeeper.toml", settings);
    first.configure(&format!("database.url = {:?}", site.cluster.url(0)));
    first.restart();
    second.restart();
    third.start();
    site.wait_for_agreement();
}
