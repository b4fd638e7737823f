//! How fast a backlog drains. Every method gets a fresh database with the same rows and triggers.

use crate::reference::Bulk;
use crate::support::{Daemon, Server};
use crate::workload::{self, Row, Workload};
use crate::{median, reference, running, show};

/// The methods take turns, and the median of each is shown.
const ROUNDS: usize = 3;

#[derive(Clone, Copy)]
enum Method {
    Feedkeeper,
    Kit,
    Bulk(Bulk),
}

pub fn distinct_offers(server: &Server) {
    let methods = [Method::Kit, Method::Bulk(Bulk::Limit), Method::Bulk(Bulk::Ceiling)];
    compare(server, &workload::distinct_offers(), "", &methods);
}

pub fn match_day(server: &Server) {
    compare(server, &workload::match_day(), "", &[Method::Kit]);
}

pub fn with_backup(server: &Server) {
    let settings = "backup.history = ['bettingoffer']\n[changes]";
    compare(server, &workload::distinct_offers(), settings, &[Method::Bulk(Bulk::Ceiling)]);
}

fn compare(server: &Server, workload: &Workload, settings: &str, others: &[Method]) {
    let rows = workload.rows();
    let methods = [&[Method::Feedkeeper], others].concat();
    let mut rates = vec![Vec::new(); methods.len()];
    for _ in 0..ROUNDS {
        for (method, rates) in methods.iter().zip(&mut rates) {
            let daemon = Daemon::on(server.database()).with(settings);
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
            Self::Feedkeeper => rows.len() as f64 / running::drain(daemon, workload.files.iter()).0,
        };
        let offers = rows.iter().filter(|row| row.table == "bettingoffer" && row.value("n") != "0");
        let changed: std::collections::HashSet<_> = offers.map(|row| row.id).collect();
        assert_eq!(daemon.db.count("bettingoffer WHERE n > 0"), changed.len(), "{}", self.name());
        rate
    }
}
