//! How fast a backlog drains. Every method gets a fresh database with the same rows and triggers.

use crate::reference::Bulk;
use crate::support::{Daemon, Server};
use crate::workload::{self, Row, Workload};
use crate::{median, reference, running, show};

/// The methods take turns, and the median of each is shown.
const ROUNDS: usize = 3;
const BASELINE: &str = "FEEDKEEPER_BENCH_BASELINE";
/// The types, indexes and self-moving `ut` that the kit gives this table.
const KIT_OFFERS: &str = "CREATE TABLE bettingoffer (
    id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY, n INT UNSIGNED NOT NULL,
    ut TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
    del ENUM('no', 'yes') NOT NULL DEFAULT 'no',
    outcomeFK BIGINT UNSIGNED NOT NULL, odds_providerFK INT UNSIGNED NOT NULL,
    odds DOUBLE NOT NULL, odds_old DOUBLE NOT NULL, volume INT NOT NULL,
    active ENUM('no', 'yes') NOT NULL, is_back ENUM('no', 'yes') NOT NULL,
    is_single ENUM('no', 'yes') NOT NULL, is_live ENUM('no', 'yes') NOT NULL,
    currency ENUM('EUR', 'GBP', 'USD') NOT NULL, couponKey VARCHAR(255) NOT NULL,
    KEY (outcomeFK, odds_providerFK), KEY (ut), KEY (del)) DEFAULT CHARSET=utf8";

#[derive(Clone, Copy)]
enum Method {
    Feedkeeper,
    /// The build that [`BASELINE`] names.
    Baseline,
    Kit,
    Bulk(Bulk),
}

pub fn distinct_offers(server: &Server) {
    let methods = [Method::Kit, Method::Bulk(Bulk::Limit), Method::Bulk(Bulk::Ceiling)];
    compare(server, &workload::distinct_offers(), &methods, |_| {});
}

pub fn kits_tables(server: &Server) {
    compare(server, &workload::distinct_offers(), &[Method::Kit], |it| it.db.execute(KIT_OFFERS));
}

pub fn against_baseline(server: &Server) {
    match std::env::var_os(BASELINE) {
        Some(_) => compare(server, &workload::distinct_offers(), &[Method::Baseline], |_| {}),
        None => println!("    NOT MEASURED: set {BASELINE} to the path of another build"),
    }
}

pub fn match_day(server: &Server) {
    compare(server, &workload::match_day(), &[Method::Kit], |_| {});
}

pub fn with_backup(server: &Server) {
    let settings = "backup.history = ['bettingoffer']\n[changes]";
    compare(server, &workload::distinct_offers(), &[Method::Bulk(Bulk::Ceiling)], |it| {
        it.configure(settings)
    });
}

fn compare(server: &Server, workload: &Workload, others: &[Method], prepare: impl Fn(&Daemon)) {
    let rows = workload.rows();
    let methods = [&[Method::Feedkeeper], others].concat();
    let mut rates = vec![Vec::new(); methods.len()];
    for _ in 0..ROUNDS {
        for (method, rates) in methods.iter().zip(&mut rates) {
            let mut daemon = Daemon::on(server.database());
            if let (Method::Baseline, Some(program)) = (method, std::env::var_os(BASELINE)) {
                daemon.program = program;
            }
            prepare(&daemon);
            daemon.write("stored.xml", &workload.stored);
            daemon.cli(&["import", "stored.xml"]).succeeds();
            rates.push(method.rate(&daemon, workload, &rows));
        }
    }
    let ours = median(&rates[0]);
    show(
        &format!("feedkeeper, {} files with {} records", workload.files.len(), rows.len()),
        ours,
        "records/s",
    );
    for (method, rates) in methods.iter().zip(&rates).skip(1) {
        show(method.name(), median(rates), "records/s");
        show("  feedkeeper to that", ours / median(rates), "x");
    }
}

impl Method {
    fn name(self) -> &'static str {
        match self {
            Self::Feedkeeper => "feedkeeper",
            Self::Baseline => "the other build",
            Self::Kit => "the kit's method, reconstructed",
            Self::Bulk(Bulk::Limit) => "bulk limit: sorted upserts under the version rule",
            Self::Bulk(Bulk::Ceiling) => "ceiling: the whole backlog sorted, and no rule",
        }
    }

    fn rate(self, daemon: &Daemon, workload: &Workload, rows: &[Row]) -> f64 {
        rustix::fs::sync();
        let rate = match self {
            Self::Kit => return reference::kits_method(&daemon.db, rows),
            Self::Bulk(bulk) => reference::bulk(&daemon.db, rows, bulk),
            Self::Feedkeeper | Self::Baseline => {
                rows.len() as f64 / running::drain(daemon, workload.files.iter()).0
            }
        };
        let offers = rows.iter().filter(|row| row.table == "bettingoffer" && row.value("n") != "0");
        let changed: std::collections::HashSet<_> = offers.map(|row| row.id).collect();
        assert_eq!(daemon.db.count("bettingoffer WHERE n > 0"), changed.len(), "{}", self.name());
        rate
    }
}
