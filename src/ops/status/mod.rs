//! One picture of the feed, for the `status` command, the console, the metrics and the alerts.
//!
//! It never fails and never writes: what cannot be learnt is left out, with the reason.

mod costly;
mod folders;
mod picture;
mod stored;

use jiff::Timestamp;

pub use picture::{
    Backlog, Daemon, Database, Disk, Drift, Errors, Feed, Node, State, Status, SubscriptionGap,
    Webhook,
};

use crate::app::{App, blocking};
use crate::db::imports::UnfinishedImport;
use crate::monitoring::{self, Notes, Severity, age};
use crate::{recovery, reports};

/// What one process's callers share, so that asking often costs little.
#[derive(Default)]
pub struct Cache {
    folders: parking_lot::Mutex<folders::Folders>,
    stored: tokio::sync::Mutex<stored::Stored>,
}

pub async fn status(app: &App) -> Status {
    let shared = app.clone();
    let (mut status, notes) = blocking(move || from_this_node(&shared)).await;
    add_stored(app, notes.node.as_deref(), &mut status).await;
    let is_alone =
        if status.database.set_up { status.nodes.len() <= 1 } else { !notes.has_company };

    status.at = Timestamp::now();
    status.backlog.age_seconds =
        status.backlog.oldest_at.map_or(0, |oldest| age(oldest, status.at).as_secs());
    app.monitor.rollup.describe_feed(app, status.at, &mut status.feed);
    status.alerts = monitoring::judge(&status, is_alone, &app.config.alerts, &notes.raised);
    app.monitor.remember(&status);
    status.state = state_of(&status);
    status
}

/// Brings the other nodes' minutes up to date, if the database answers.
pub async fn refresh_rollup(app: &App) {
    app.monitor.cache.stored.lock().await.refresh(app, app.monitor.node().as_deref()).await;
}

/// What needs no database.
fn from_this_node(app: &App) -> (Status, Notes) {
    let notes = Notes::current(app);
    let (backlog, errors, disk) = app.monitor.cache.folders.lock().look(app);
    let webhook =
        Webhook { waiting: notes.outbox.len() as u64, error: notes.webhook_error.clone() };
    let status = Status {
        daemon: notes.daemon.clone(),
        feed: Feed { last_push_at: notes.last_push_at, ..Feed::default() },
        backlog,
        errors,
        disk,
        reports: reports::summaries(app),
        restored: recovery::gap(app),
        problems: notes.problems.clone(),
        webhook: app.config.alerts.webhook.is_some().then_some(webhook),
        ..Status::default()
    };
    (status, notes)
}

async fn add_stored(app: &App, local: Option<&str>, status: &mut Status) {
    let mut stored = app.monitor.cache.stored.lock().await;
    stored.refresh(app, local).await;
    status.database = stored.database.clone();
    let Some(facts) = &stored.facts else { return };
    status.paused = Some(facts.paused);
    status.drift = Some(facts.drift.clone());
    status.statistics = facts.statistics.clone();
    match &stored.backup.value {
        Some(Ok(summary)) => status.backup = summary.clone(),
        Some(Err(error)) => status.backup_error = Some(error.to_string()),
        None => {}
    }
    status.feed.gaps = facts.gaps.clone();
    status.feed.last_push_at = status.feed.last_push_at.max(facts.last_push_at);
    let imports = facts.imports.iter().map(|it| UnfinishedImport { path: it.path.clone(), ..*it });
    status.imports = imports.collect();
    for known in facts.nodes.iter().cloned() {
        let local = Some(&*known.id) == local;
        let (alive, waiting) = if local {
            (status.daemon.is_some(), status.backlog.files)
        } else {
            (known.is_alive, stored.waiting.value.get(&known.id).copied().unwrap_or(0))
        };
        status.nodes.push(Node {
            id: known.id,
            host: known.host,
            inbox: known.inbox,
            version: known.version,
            seen_at: known.seen_at,
            alive,
            alive_since: known.alive_since,
            local,
            waiting,
            stranded: if alive || facts.nodes.len() == 1 { 0 } else { waiting },
        });
    }
}

fn state_of(status: &Status) -> State {
    match status.alerts.iter().map(|alert| alert.severity).max() {
        _ if status.daemon.is_none() => State::Stopped,
        Some(Severity::Critical) => State::Failing,
        _ if status.paused == Some(true) => State::Paused,
        Some(Severity::Warning) => State::Warning,
        Some(Severity::Advisory) | None => State::Ok,
    }
}
