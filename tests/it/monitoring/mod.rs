//! The status, the alerts and their webhook, the rollup, the metrics and the logs.

mod alerts;
mod hook;
mod missing;
mod nodes;
mod outage;
mod outputs;
mod rollup;
mod status;
mod unknown;

use serde_json::Value;

use crate::support::*;

fn api_status(daemon: &Daemon) -> Value {
    serde_json::from_str(&daemon.get("/api/status").body).unwrap()
}

/// The daemon's status, once `is_wanted` holds for it.
#[track_caller]
fn status_when(daemon: &Daemon, what: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
    let mut status = Value::Null;
    daemon.wait_for(what, || {
        status = api_status(daemon);
        is_wanted(&status)
    });
    status
}

fn alert<'a>(status: &'a Value, kind: &str) -> Option<&'a Value> {
    status["alerts"].as_array().unwrap().iter().find(|alert| alert["kind"] == kind)
}

/// Waits for an alert, and gives its cause.
#[track_caller]
fn wait_for_alert(daemon: &Daemon, kind: &str) -> String {
    let status = status_when(daemon, kind, |status| alert(status, kind).is_some());
    alert(&status, kind).unwrap()["cause"].as_str().unwrap().to_owned()
}

#[track_caller]
fn wait_for_recovery(daemon: &Daemon, kind: &str) {
    status_when(daemon, "an alert to end", |status| alert(status, kind).is_none());
}

/// What the `status` command prints, once it mentions all of `parts`.
#[track_caller]
fn shown(daemon: &Daemon, parts: &[&str]) -> String {
    let mut text = String::new();
    wait_for(&format!("the status to show {parts:?}"), || {
        text = daemon.cli(&["status"]).stdout;
        parts.iter().all(|part| text.contains(part))
    });
    text
}
