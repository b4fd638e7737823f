//! How long a goal takes to show while old odds are purged.

use jiff::Timestamp;

use crate::intake::{BEAT, BEATS, ready, until_visible};
use crate::running::wait_until;
use crate::support::{Daemon, Server};
use crate::{quantile, show};

const OFFERS: usize = 1_000_000;
const OFFERS_PER_OUTCOME: usize = 20;
const OUTCOMES_PER_MATCH: usize = 50;

pub fn odds(server: &Server) {
    measure(server, OFFERS, "");
    // The triggers make each deletion several times slower, so a tenth takes about as long.
    println!("    with backup and history");
    measure(server, OFFERS / 10, "[backup]");
}

fn measure(server: &Server, offers: usize, settings: &str) {
    let daemon = Daemon::on(server.database());
    daemon.cli(&["replay"]).succeeds();
    fill(&daemon, offers);
    daemon.configure(settings);
    let running = ready(&daemon);
    wait_until(|| daemon.db.count("feedkeeper_backup_tables WHERE phase <> 'ready'") == 0);
    drop(running);

    daemon.configure("retention.odds_after = '7d'");
    let (started, _running) = (Timestamp::now(), ready(&daemon));
    let finished_at = || {
        let sql = "SELECT finished_at FROM feedkeeper_purges WHERE finished_at IS NOT NULL";
        Timestamp::from_millisecond(daemon.db.column(sql).pop()?.parse().ok()?).ok()
    };
    let (mut delays, mut first_id) = (Vec::new(), 0);
    let finished = loop {
        let (began, mut more) = (Timestamp::now(), until_visible(&daemon, first_id));
        let finished = finished_at();
        // The goals after the purge's end would flatter the figure.
        if let Some(finished) = finished {
            let beats = finished.duration_since(began).as_secs_f64() / BEAT.as_secs_f64();
            more.truncate((beats as usize).max(1));
        }
        delays.extend(more);
        first_id += BEATS;
        if let Some(finished) = finished {
            break finished;
        }
        assert!(first_id < 60 * BEATS, "the purge did not finish");
    };
    assert_eq!(daemon.db.count("bettingoffer") + daemon.db.count("outcome"), 0);
    let seconds = finished.duration_since(started).as_secs_f64();
    show(&format!("purging {offers} offers"), offers as f64 / seconds, "offers/s");
    show("  push to visible goal, median", quantile(&delays, 0.5), "ms");
    show("  push to visible goal, p99", quantile(&delays, 0.99), "ms");
    show("  to the target of 250 ms", quantile(&delays, 0.99) / 250.0, "x");
}

/// Matches that finished years ago, with their odds.
fn fill(daemon: &Daemon, offers: usize) {
    let digits = (0..10).map(|digit| format!("SELECT {digit} AS d")).collect::<Vec<_>>();
    let places = (0..offers.ilog10()).map(|at| format!("({}) p{at}", digits.join(" UNION ALL ")));
    let number = (0..offers.ilog10()).map(|at| format!("p{at}.d * {}", 10usize.pow(at)));
    let (places, number) = (Vec::from_iter(places).join(", "), Vec::from_iter(number).join(" + "));
    let old = "'2020-01-01 12:00:00'";
    daemon.db.execute(&format!(
        "INSERT INTO bettingoffer (id, n, ut, outcomeFK, odds_providerFK, odds, active, couponKey) \
         SELECT id, 1, {old} + INTERVAL id SECOND, id DIV {OFFERS_PER_OUTCOME}, \
         id % {OFFERS_PER_OUTCOME}, 2.5, 'yes', CONCAT('market=', id) \
         FROM (SELECT {number} AS id FROM {places}) numbers ORDER BY id;
         INSERT INTO outcome (id, n, ut, object, objectFK) SELECT DISTINCT outcomeFK, 1, {old}, \
         'event', outcomeFK DIV {OUTCOMES_PER_MATCH} FROM bettingoffer;
         INSERT INTO event (id, n, ut, status_type, startdate) \
         SELECT DISTINCT objectFK, 1, {old}, 'finished', {old} FROM outcome"
    ));
}
