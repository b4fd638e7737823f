use std::collections::BTreeSet;

use super::*;

const RULES: &str = include_str!("../../../deploy/prometheus-rules.yml");
const RUNBOOK: &str = include_str!("../../../docs/runbook.md");
const MONITORING: &str = include_str!("../../../docs/monitoring.md");
const METRICS: &str = include_str!("../../../docs/reference/metrics.md");

fn metric_names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    words.filter(|word| word.starts_with("feedkeeper_")).collect()
}

#[test]
fn the_rules_and_the_docs_agree_with_the_metrics_that_are_served() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(sport(1));
    daemon.reject("<spocosy>");
    assert_eq!(request("GET", &daemon.push_port.url("/"), &[], &[]).status, 405);
    status_when(&daemon, "the database", |status| status["database"]["set_up"] == true);
    let mut metrics = String::new();
    daemon.wait_for("the counts", || {
        metrics = daemon.get("/metrics").body;
        metrics.contains("\nfeedkeeper_error_files 1") && metrics.contains("\nfeedkeeper_paused 0")
    });
    assert_mentions(
        &metrics,
        &[
            "\nfeedkeeper_pushes_total 2\n",
            "\nfeedkeeper_lag_seconds_count 1\n",
            "\nfeedkeeper_alert{alert=\"new_errors\",severity=\"warning\"} 1",
            "\nfeedkeeper_alert{alert=\"feed_silent\",severity=\"critical\"} 0",
        ],
    );
    let samples: Vec<_> = metrics.lines().filter(|line| !line.starts_with('#')).collect();
    let served: BTreeSet<_> =
        samples.iter().map(|it| it.split(['{', ' ']).next().unwrap()).collect();
    assert!(metric_names(RULES).is_subset(&served), "{:?}", &metric_names(RULES) - &served);
    for name in served.iter().filter(|name| !name.starts_with("feedkeeper_lag_seconds")) {
        assert_mentions(METRICS, &[&format!("`{}", name.strip_prefix("feedkeeper_").unwrap())]);
    }
    for sample in samples.iter().filter(|sample| sample.starts_with("feedkeeper_alert{")) {
        let kind = sample.split('"').nth(1).unwrap();
        assert_mentions(RULES, &[&format!("feedkeeper_alert{{alert=\"{kind}\"}}")]);
        assert_mentions(RUNBOOK, &[&format!("\n## {kind}\n")]);
        assert_mentions(MONITORING, &[&format!("(runbook.md#{kind})")]);
    }
}

#[test]
fn json_logs_are_one_object_a_line_whatever_a_file_is_called() {
    let daemon =
        Daemon::new(Engine::Sqlite).with("log.format = 'json'\nalerts.delay = '0s'").started();
    daemon.load(sport(1));
    daemon.write("data/inbox/two\nlines\".xml", "no feed");
    daemon.wait_for("the alert", || daemon.log().contains("new_errors"));
    daemon.terminate();
    let log = daemon.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for line in &lines {
        assert!(
            ["timestamp", "level", "message"].iter().all(|key| line[key].is_string()),
            "{line}"
        );
    }
    assert!(lines.iter().any(|line| line["level"] == "INFO" && line["records"] == 1), "{log}");
    assert!(lines.iter().any(|line| line["level"] == "WARN" && line["alert"] == "new_errors"));
}
