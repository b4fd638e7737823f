//! The seeded fault test: every kind of fault in turn, under traffic, with every feature on.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::disk::Disk;
use super::inject::{Fault, Network, Site};
use super::provider::Provider;
use super::{announce, oracle};
use crate::support::*;

const SENDERS: u32 = 4;
/// About how long a fault and its recovery take, over which its share of the pushes is spread.
const ROUND: Duration = Duration::from_secs(2);
/// Each refused file takes several transactions to find, so many more would outlast the round.
const REFUSALS_PER_ROUND: u64 = 20;

on_every_engine!(no_fault_loses_repeats_or_splits_a_push);
fn no_fault_loses_repeats_or_splits_a_push(engine: Engine) {
    let (seed, pushes) =
        (number("FEEDKEEPER_TEST_SEED", 1), number("FEEDKEEPER_TEST_PUSHES", 1500));
    let mut site = build(engine, pushes);
    // A node that only serves readers. On SQLite it would keep the disk from being cut off.
    let second = site.network.as_ref().map(|_| {
        let second = oracle::with_backup_and_log(Daemon::on(site.daemon.db.clone())).started();
        second.wait_for("the second node", || second.log().contains("connected"));
        second
    });
    let subscriber = Subscriber::follow(&Vec::from_iter([&site.daemon].into_iter().chain(&second)));
    let kinds = possible_faults(&site);
    let faults = number("FEEDKEEPER_TEST_FAULTS", 0).max(kinds.len() as u64);
    site.refused_every = site.refused_every.max((pushes / faults / REFUSALS_PER_ROUND) as i64);
    let pause = (ROUND * SENDERS).mul_f64(faults as f64 / pushes as f64);
    let (mut chance, started) = (fastrand::Rng::with_seed(seed), Instant::now());
    std::thread::scope(|threads| {
        let _stop = site.provider.stop_on_drop();
        for _ in 0..SENDERS {
            threads.spawn(|| site.provider.send(&site.daemon, pause));
        }
        let mut deck = Vec::new();
        for round in 1..=faults {
            if deck.is_empty() {
                deck = kinds.clone();
                chance.shuffle(&mut deck);
            }
            // The first time round, each fault must heal with no restart to help it.
            let with_kill = round > kinds.len() as u64 && chance.u8(..3) == 0;
            let (fault, due) = (deck.pop().unwrap(), (pushes * round).div_ceil(faults) as usize);
            site.provider.due.store(due as i64, SeqCst);
            println!("{:.0?}: fault {round}, {fault:?}, kill: {with_kill}", started.elapsed());
            std::thread::sleep(Duration::from_millis(chance.u64(..200)));
            site.suffer(fault, with_kill, &mut chance);
            site.wait_for_traffic();
            site.daemon.wait_for("the round's pushes", || site.provider.acknowledged() >= due);
        }
    });
    site.daemon.drain();
    let tally = site.provider.tally.lock();
    oracle::assert_nothing_lost_or_invented(&site.daemon, &tally);
    oracle::assert_subscriber_has_everything(&site.daemon.db, &subscriber);
    oracle::assert_verify_vouches_for_every_row(&site.daemon);
    assert!(!site.daemon.log().contains(PASSWORD));
    announce(&format!(
        "{engine:?}, seed {seed}: {faults} faults of {} kinds in {:.0?}; {} pushes acknowledged, \
         none lost; other answers by status: {:?}",
        kinds.len(),
        started.elapsed(),
        tally.acknowledged.len(),
        tally.refusals
    ));
}

fn build(engine: Engine, pushes: u64) -> Site {
    let disk = rustix::process::geteuid().is_root().then(|| Disk::with_room_for(pushes));
    // MySQL lets no ordinary account create the backup's triggers without this.
    let trust = "--log-bin-trust-function-creators=ON";
    let options = [trust, &awkward_init_connect(engine)];
    let server = (engine != Engine::Sqlite).then(|| Server::running(engine, &options));
    let db = server.as_ref().map_or_else(|| Database::new(engine), Server::database);
    let mut db = db.with_tables(FEW_TABLES);
    if let (Some(disk), Engine::Sqlite) = (&disk, engine) {
        db.url = format!("sqlite://{}/feed.db", disk.path().display());
    }
    let network = server.map(|server| Network { server, proxy: Proxy::to(&db.user("ALL")) });
    let url = network.as_ref().map_or(&db.url, |network| &network.proxy.url).clone();
    // With no reserve, a full disk fails real writes and is not merely foreseen.
    let settings = "database.timeout = '5s'\npush.min_free = '0B'";
    let daemon = oracle::with_every_feature(Daemon::on(db).with_url(&url).with(settings));
    if let Some(disk) = &disk {
        std::os::unix::fs::symlink(disk.path(), daemon.path("data")).unwrap();
    }
    let site = Site { daemon, network, disk, provider: Provider::default(), refused_every: 3 };
    site.start();
    site.daemon.wait_for("the backup", || oracle::backup_is_ready(&site.daemon.db));
    site
}

fn possible_faults(site: &Site) -> Vec<Fault> {
    let mut faults = Fault::ANYWHERE.to_vec();
    if site.network.is_some() {
        faults.extend(Fault::OF_A_SERVER);
    }
    if site.disk.is_some() {
        faults.extend(Fault::OF_A_DISK);
    } else {
        let warning = format!("NOT TESTED, since it needs root: {:?}", Fault::OF_A_DISK);
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{warning}");
        announce(&format!("******** {warning} ********"));
    }
    faults
}
