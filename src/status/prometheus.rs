//! `/metrics`: this process's counters, and the status as gauges.

use std::sync::Arc;

use jiff::Timestamp;
use prometheus_client::encoding::prometheus_text::encode;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use super::model::Status;
use super::monitor::Monitor;
use super::snapshot::snapshot;
use crate::config::alert_kinds::Kind;
use crate::ingest::subscriptions::gaps;
use crate::metrics::Metrics;

type Labels = Vec<(&'static str, String)>;

/// In Prometheus's text format. What is not known at the moment is left out.
pub async fn prometheus(monitor: &Arc<Monitor>) -> String {
    let mut registry = Registry::with_prefix("feedkeeper");
    add_counters(&mut registry, &monitor.app.metrics);
    let status = snapshot(monitor).await;
    add_gauges(&mut registry, &status);
    add_labelled(&mut registry, &status);
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = encode(&mut text, &registry);
    text
}

fn add_counters(registry: &mut Registry, metrics: &Metrics) {
    let counters = [
        ("pushes", "Pushes stored and acknowledged", &metrics.pushes),
        ("push_bytes", "Bytes of those pushes", &metrics.push_bytes),
        ("files_parsed", "Files loaded", &metrics.files_parsed),
        ("files_failed", "Files sent to Error/", &metrics.files_failed),
        ("records_read", "Records in the files loaded", &metrics.records_read),
        ("records_written", "Rows that those records changed", &metrics.records_written),
        ("records_skipped", "Bad records left out under skip-record", &metrics.records_skipped),
        ("match_reads", "Database reads of a match or a list of matches", &metrics.match_reads),
    ];
    for (name, help, counter) in counters {
        registry.register(name, help, counter.clone());
    }
    registry.register("pushes_refused", "Requests refused", metrics.pushes_refused.clone());
    let by_table = metrics.table_records_written.clone();
    registry.register("table_records_written", "Rows changed in each table", by_table);
    let readers = metrics.change_readers.clone();
    registry.register("change_readers", "Clients reading the change log", readers);
    registry.register("push_token_uses", "Pushes with each token", metrics.token_uses.clone());
    let lag = metrics.lag.histogram.clone();
    registry.register("lag_seconds", "From a file's arrival to its commit", lag);
}

fn add_gauges(registry: &mut Registry, status: &Status) {
    let mut add = |name: &str, help: &str, value: Option<f64>| {
        if let Some(value) = value {
            registry.register(name, help, ConstGauge::new(value));
        }
    };
    let count = |count: u64| Some(count as f64);
    let Status { feed, backlog, disk, statistics, .. } = status;
    let started = status.daemon.as_ref().map(|daemon| daemon.started_at);
    add("start_timestamp_seconds", "When the daemon started", seconds(started));
    add("last_push_timestamp_seconds", "The last push to any node", seconds(feed.last_push_at));
    add("backlog_files", "Files waiting in the inbox", count(backlog.files));
    add("set_aside_files", "Files that keep failing while others load", count(backlog.set_aside));
    add("backlog_age_seconds", "How long the oldest has waited", count(backlog.age_seconds));
    add("stray_files", "Entries in the inbox that will never load", count(status.strays.count));
    add("error_files", "Files in Error/", count(status.errors.files));
    add("paused", "Whether the feed is paused", status.paused.map(f64::from));
    let is_up = status.database.error.is_none();
    add("database_up", "Whether the database answers", Some(is_up.into()));
    add("disk_free_bytes", "Free on the inbox's disk", disk.map(|it| it.free_bytes as f64));
    add("disk_size_bytes", "The size of that disk", disk.map(|it| it.total_bytes as f64));
    let reserve = disk.map(|it| it.reserve_bytes as f64);
    add("disk_reserve_bytes", "The free space at which pushes are refused", reserve);
    let drift = status.drift.as_ref().map(|drift| drift.entries as f64);
    add("drift_entries", "Things that the feed sends and no column holds", drift);
    let gaps = status.database.set_up.then_some(feed.gaps.len() as f64);
    add("subscription_gaps", "Periods that no push has covered", gaps);
    if let Some(statistics) = statistics {
        add("statistics_failures", "Failed runs in a row", count(statistics.failures));
        let succeeded = seconds(statistics.succeeded_at);
        add("statistics_success_timestamp_seconds", "The last good run", succeeded);
        let took = statistics.duration_ms as f64 / 1000.0;
        add("statistics_duration_seconds", "How long it took", Some(took));
    }
    if let Some(backup) = &status.backup {
        add("history_rows", "An estimate of the backup's history", count(backup.history_rows));
        add("history_bytes", "Its size", backup.history_bytes.and_then(count));
    }
    let posts = status.webhook.as_ref().map_or(0, |webhook| webhook.waiting);
    add("webhook_waiting_posts", "Alerts and recoveries not delivered yet", count(posts));
}

fn add_labelled(registry: &mut Registry, status: &Status) {
    let mut add = |name: &str, help: &str, values: Vec<(Labels, i64)>| {
        let family = Family::<Labels, Gauge>::default();
        for (labels, value) in values {
            family.get_or_create(&labels).set(value);
        }
        registry.register(name, help, family);
    };
    let version = vec![("version", env!("CARGO_PKG_VERSION").to_owned())];
    add("build_info", "The program's version", vec![(version, 1)]);
    let alerts = Kind::ALL.iter().filter(|kind| **kind != Kind::DaemonStopped).map(|kind| {
        let labels =
            vec![("alert", kind.as_str().into()), ("severity", kind.severity().as_str().into())];
        (labels, status.alerts.iter().any(|alert| alert.kind == *kind).into())
    });
    add("alert", "Whether an alert is in force", alerts.collect());
    let longest = gaps::longest(&status.feed.gaps).0.into_iter().cloned().map(|gap| {
        let labels = vec![
            ("subscription", gap.subscription),
            ("from", gap.from),
            ("to", gap.to),
            ("time_zone", gap.time_zone),
        ];
        (labels, gap.seconds.cast_signed())
    });
    add("subscription_gap_seconds", "The length of each of the longest gaps", longest.collect());
    let published = status.reports.iter().filter_map(|report| {
        Some((vec![("report", report.name.clone())], report.published_at?.as_second()))
    });
    add("report_published_timestamp_seconds", "A report's last good run", published.collect());
    let purges = || status.purges.iter().map(|it| (vec![("purge", it.name.as_str().into())], it));
    let removed = purges().map(|(labels, purge)| (labels, purge.rows_removed.cast_signed()));
    add("purge_removed_rows", "Rows that a purge has removed so far", removed.collect());
    let held = purges().map(|(labels, purge)| (labels, purge.waiting.is_some().into()));
    add("purge_waiting", "Whether something holds a purge off", held.collect());
    let ended = purges().filter_map(|(labels, it)| Some((labels, it.finished_at?.as_second())));
    add("purge_finished_timestamp_seconds", "The end of a purge's last round", ended.collect());
    let nodes = || {
        status.nodes.iter().map(|it| (vec![("node", it.id.clone()), ("host", it.host.clone())], it))
    };
    let alive = nodes().map(|(labels, node)| (labels, node.alive.into()));
    add("node_up", "Whether a node is alive", alive.collect());
    let waiting = nodes().map(|(labels, node)| (labels, node.waiting.cast_signed()));
    add("node_waiting_files", "Files waiting on a node", waiting.collect());
}

fn seconds(time: Option<Timestamp>) -> Option<f64> {
    time.map(|time| time.as_second() as f64)
}
