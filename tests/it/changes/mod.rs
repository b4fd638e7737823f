//! The change log and its readers.

mod access;
mod consumers;
mod fresh;
mod log;
pub mod proxies;
mod reading;
mod resets;

use serde_json::{Value, json};

use crate::support::*;

pub const ON: &str = "changes.keep = '24h'";
pub const TOKENS: &str = "admin.token = 'for-operators'\nadmin.read_token = 'for-sites'";

fn logging(engine: Engine) -> Daemon {
    ready(Daemon::new(engine).with(ON))
}

/// Starts the daemon, and waits until the log is on.
pub fn ready(daemon: Daemon) -> Daemon {
    daemon.start();
    daemon.wait_for("the log", || daemon.get("/api/changes?token=for-sites").status == 200);
    daemon
}

#[track_caller]
fn page(daemon: &Daemon, query: &str) -> Value {
    let reply = daemon.get(&format!("/api/changes?{query}"));
    assert_eq!(reply.status, 200, "{}", reply.body);
    serde_json::from_str(&reply.body).unwrap()
}

#[track_caller]
fn now(daemon: &Daemon) -> String {
    page(daemon, "after=now")["next"].as_str().unwrap().into()
}

/// Every page after a cursor.
#[track_caller]
fn entries(daemon: &Daemon, after: &str, query: &str) -> Vec<Value> {
    let (mut entries, mut after) = (Vec::new(), after.to_owned());
    loop {
        let page = page(daemon, &format!("after={after}&{query}"));
        entries.extend(page["changes"].as_array().unwrap().iter().cloned());
        after = page["next"].as_str().unwrap().into();
        if page["more"] == false {
            return entries;
        }
    }
}

/// The chosen fields of each entry.
fn fields(entries: &[Value], keys: &[&str]) -> Value {
    entries
        .iter()
        .map(|entry| Value::from_iter(keys.iter().map(|key| entry[key].clone())))
        .collect()
}

/// Why the entries after a cursor cannot be given. `None` if they can.
fn reset_reason(daemon: &Daemon, after: &str) -> Option<String> {
    let reply = daemon.get(&format!("/api/changes?after={after}"));
    let body: Value = serde_json::from_str(&reply.body).ok().filter(|_| reply.status == 410)?;
    assert_eq!(reply.headers["cache-control"], "no-store");
    Some(body["reason"].as_str().unwrap().into())
}

fn stream(daemon: &Daemon, query: &str) -> Events {
    Events::open(&daemon.admin_port.url(&format!("/api/changes/stream?{query}")), &[]).unwrap()
}

fn side(id: i64, event: i64) -> Record {
    record("event_participant", id).set("eventFK", event)
}

fn score(id: i64, side: i64, goals: i64) -> Record {
    record("result", id).n(goals).set("event_participantsFK", side).set("value", goals)
}
