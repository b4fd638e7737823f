//! `feedkeeper verify`.

mod differences;
mod no_false_alarm;
mod read_only;
mod scope;

use serde_json::Value;

use super::*;

/// The report of a run that ends with `status`.
#[track_caller]
fn verify(daemon: &Daemon, options: &[&str], status: i32) -> Value {
    daemon.cli(&[&["verify", "--json"], options].concat()).exits(status).json()
}

/// A report's differences, by table and id.
fn differences(report: &Value) -> Vec<&Value> {
    let mut found = Vec::from_iter(report["differences"].as_array().unwrap());
    found.sort_by_key(|it| (it["table"].as_str().unwrap(), it["id"].as_i64().unwrap()));
    found
}

/// Each difference as `result 1 missing`.
fn summary(report: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {} {}", it["table"], it["id"], it["kind"]).replace('"', "");
    differences(report).into_iter().map(line).collect()
}

/// How many rows are verified, and how many unverified.
fn counts(report: &Value) -> [u64; 2] {
    ["verified", "unverified"].map(|key| report[key].as_u64().unwrap())
}
