//! Losing the primary under load. Times are printed for `docs/performance.md`, and never asserted.

use std::time::Instant;

use super::rig::Site;
use super::traffic::{self, results};
use crate::support::*;

pub fn nothing_is_lost_with_the_primary_and_a_receiver(site: &Site) {
    let (cluster, [first, second, victim]) = (site.cluster, &site.nodes);
    let primary = cluster.primary();
    let survivors = [1, 2].map(|step| &*cluster.members[(primary + step) % 3]);
    let subscriber = Subscriber::follow(&[victim, first, second]);
    let pushed = traffic::during(&site.nodes.each_ref(), || {
        traffic::pass_through(&site.nodes.each_ref(), survivors[0]);
        let killed = Instant::now();
        cluster.kill(primary);
        // Acknowledged without a database, and so certain to be stranded.
        victim.wait_for("a file to wait", || victim.files("inbox").len() > 2);
        victim.kill();
        traffic::pass_through(&[first, second], survivors[0]);
        report(site, "killed", killed);
        let runs = survivors[0].count("runs");
        wait_for("the statistics to go on", || survivors[0].count("runs") > runs);
    });
    victim.start();
    assert_all_arrived(site, &pushed, &survivors);
    subscriber.assert_copies(survivors[0], &["result"]);

    cluster.start(primary);
    site.wait_for_agreement();
    assert_all_arrived(site, &pushed, &cluster.members.each_ref().map(|member| &**member));
}

/// Unlike a killed one it closes no connection, so only its silence gives it away.
pub fn a_frozen_primary_is_left_behind(site: &Site) {
    let (cluster, nodes) = (site.cluster, site.nodes.each_ref());
    let primary = cluster.primary();
    let survivors = [1, 2].map(|step| &*cluster.members[(primary + step) % 3]);
    // Longer than the test waits, so that a timeout cannot be mistaken for following the failover.
    for node in nodes {
        node.configure("database.timeout = '100s'");
        node.restart();
    }
    let pushed = traffic::during(&nodes, || {
        traffic::pass_through(&nodes, survivors[0]);
        let frozen = Instant::now();
        cluster.freeze(primary);
        traffic::pass_through(&nodes, survivors[0]);
        report(site, "frozen", frozen);
    });
    assert_all_arrived(site, &pushed, &survivors);
    cluster.kill(primary);
}

/// On Group Replication.
pub fn a_planned_switch_is_followed(site: &Site) {
    let nodes = site.nodes.each_ref();
    let next = &*site.cluster.members[(site.cluster.primary() + 1) % 3];
    let pushed = traffic::during(&nodes, || {
        traffic::pass_through(&nodes, next);
        let (uuid, asked) = (next.column("SELECT @@server_uuid").remove(0), Instant::now());
        next.execute(&format!("SELECT group_replication_set_as_primary('{uuid}')"));
        traffic::pass_through(&nodes, next);
        report(site, "switched", asked);
    });
    assert_all_arrived(site, &pushed, &[next]);
    site.wait_for_agreement();
}

/// A member that has left its group refuses a commit with the same error as for one that is too large.
pub fn a_commit_that_the_group_refuses_blames_no_file(site: &Site) {
    let (node, leaver) = (&site.nodes[0], site.primary());
    // Large enough to be streamed, since only a streamed file can be blamed.
    let document = results(20_000);
    let obstacle = leaver.obstruct("result", traffic::new_ids(0).start - 1);
    node.push(&document);
    obstacle.wait_for_writer();
    std::thread::scope(|scope| {
        scope.spawn(|| leaver.execute("STOP GROUP_REPLICATION"));
        wait_for("the member to leave", || leaver.is_running("STOP GROUP%"));
        drop(obstacle);
    });
    node.drain();
    leaver.execute("START GROUP_REPLICATION");
    wait_for("the member to be back", || {
        leaver.count("performance_schema.replication_group_members WHERE member_state = 'ONLINE'")
            == 3
    });
    assert_all_arrived(site, &[document], &[site.primary(), leaver]);
}

fn report(site: &Site, how: &str, since: Instant) {
    let (kind, seconds) = (site.cluster.kind, since.elapsed().as_secs_f64());
    println!("{kind:?}, primary {how}: every live node had loaded a new push after {seconds:.1} s");
}

fn assert_all_arrived(site: &Site, pushed: &[String], members: &[&Database]) {
    site.nodes.iter().for_each(Daemon::drain);
    let checksums = |db: &&Database| {
        db.rows(
            "CHECKSUM TABLE result, runs, saved_xml, sports_backup.result, \
             sports_backup.result_history",
        )
    };
    wait_for("the members to agree", || {
        let mut all = members.iter().map(checksums);
        let first = all.next();
        all.all(|other| Some(other) == first) && members[0].count("saved_xml") == 0
    });
    for db in members {
        db.assert_holds(pushed);
        // That match's results were deleted and restored on purpose.
        let twice = format!(
            "(SELECT 1 FROM sports_backup.result_history WHERE id < {} \
             GROUP BY id, n HAVING COUNT(*) > 1)",
            super::features::MATCH
        );
        assert_eq!(db.count(&format!("{twice} AS twice")), 0, "versions that were applied twice");
        site.assert_nothing_was_blamed(db);
    }
    site.nodes[0].cli(&["backup", "verify"]).succeeds();
}
