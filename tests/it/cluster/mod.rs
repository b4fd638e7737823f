//! Several daemons on one database: on the shared servers, and on real clusters.

mod failover;
mod features;
mod hosts;
mod limits;
mod nodes;
mod rig;
mod split;
mod traffic;
mod writer_lock;

use rig::{Cluster, Kind, Site};

// A cluster takes long to start, so each test takes one through all the promises in turn.

#[test]
fn galera_keeps_every_promise() {
    let cluster = Cluster::up(Kind::Galera);
    let site = Site::started_at_once(&cluster);
    limits::a_transaction_over_the_limit_is_split_or_named(&site, "wsrep_max_ws_rows", 1000);
    limits::a_transaction_over_the_limit_is_split_or_named(&site, "wsrep_max_ws_size", 200_000);
    split::nobody_starves_or_writes_without_the_lock_on_different_servers(&site);
    failover::nothing_is_lost_with_the_primary_and_a_receiver(&site);
}

#[test]
#[ignore = "takes minutes; docs/testing.md has the command"]
fn galera_keeps_the_other_promises() {
    let cluster = Cluster::up(Kind::Galera);
    let site = Site::started_at_once(&cluster);
    features::documents_an_undo_and_a_purge_work_on_every_member(&site);
    failover::a_frozen_primary_is_left_behind(&site);
}

#[test]
#[ignore = "takes minutes; docs/testing.md has the command"]
fn group_replication_keeps_every_promise() {
    let cluster = Cluster::up(Kind::Group);
    let site = Site::started_at_once(&cluster);
    let limit = "group_replication_transaction_size_limit";
    limits::a_transaction_over_the_limit_is_split_or_named(&site, limit, 200_000);
    failover::a_planned_switch_is_followed(&site);
    failover::a_commit_that_the_group_refuses_blames_no_file(&site);
    failover::nothing_is_lost_with_the_primary_and_a_receiver(&site);
    // After the subscriber has had its turn, since restored rows have no entries in the log.
    features::documents_an_undo_and_a_purge_work_on_every_member(&site);
    failover::a_frozen_primary_is_left_behind(&site);
}
