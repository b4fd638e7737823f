//! Builds the status for the `status` command, the console, the metrics and the alerts.
//!
//! This never fails, and writes no table. What cannot be read is left out, with the reason.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use jiff::Timestamp;

use super::alerts::{self, Observed};
use super::last_pause::LastPause;
use super::model::{Feed, Node, State, Status, Webhook};
use super::monitor::Monitor;
use super::persisted::PersistedState;
use super::rollup::{Point, Span};
use super::sql::MATCH_LENGTH;
use crate::config::alert_kinds::Severity;
use crate::ingest::import::sql::UnfinishedImport;
use crate::ingest::recovery;
use crate::reports;
use crate::spool::clock::{at_most_now, is_ahead};
use crate::util::task::blocking;
use crate::util::wording::age;

pub async fn snapshot(monitor: &Arc<Monitor>) -> Status {
    let (app, shared) = (&monitor.app, Arc::clone(monitor));
    let state = blocking(move || shared.daemon_state()).await;
    let asked_at = Timestamp::now();
    let mut stored = monitor.database.lock().await;
    // The daemon knows which files it has set aside. Other processes ask the database.
    let set_aside_on = state.node.as_deref().filter(|_| !monitor.is_daemon());
    stored.refresh(app, &monitor.rollup, set_aside_on).await;
    stored.refresh_pause(asked_at).await;
    let (shared, set_aside) = (Arc::clone(monitor), Arc::clone(&stored.set_aside));
    let pause = stored.pause;
    drop(stored);
    let (mut status, data_folder, state) = blocking(move || {
        let status = local_status(&shared, &state, &set_aside, pause);
        (status, shared.app.config.data_dir.read_dir().is_ok(), state)
    })
    .await;
    let backup_summary = add_database_state(monitor, state.node.as_deref(), &mut status).await;
    let pushes_of_all_nodes = status.database.set_up || !state.has_other_nodes;

    status.at = Timestamp::now();
    status.backlog.age_seconds =
        status.backlog.oldest_at.map_or(0, |oldest| age(oldest, status.at).as_secs());
    let last_push = status.feed.last_push_at.unwrap_or(status.at);
    status.feed.live_since.take_if(|start| age(*start, last_push) >= MATCH_LENGTH);
    monitor.rollup.describe_feed(app, status.at, &mut status.feed);
    if !pushes_of_all_nodes {
        status.feed.pushes_last_hour = None;
    }
    let observed =
        Observed { parts: state.tried, pushes_of_all_nodes, backup_summary, data_folder };
    (status.alerts, status.unknown) =
        alerts::evaluate(&status, &observed, &app.config.alerts, &state.raised);
    monitor.remember(&status);
    status.state = overall_state(&status);
    status
}

/// The traffic of all nodes, oldest first and without gaps. The last point is still being counted.
pub async fn series(monitor: &Monitor, span: Span) -> Vec<Point> {
    let Monitor { app, rollup, .. } = monitor;
    monitor.database.lock().await.refresh(app, rollup, None).await;
    rollup.series(&app.metrics, span)
}

/// The part of the status that needs no database. Blocks.
fn local_status(
    monitor: &Monitor,
    state: &PersistedState,
    set_aside: &HashSet<String>,
    pause: Option<LastPause>,
) -> Status {
    let app = &monitor.app;
    if let Some(pause) = pause.filter(|_| monitor.is_daemon()) {
        pause.save(app);
    }
    let last_pause = LastPause::read(app);
    let last_push_at = state.last_push_at.map(at_most_now);
    let ((backlog, strays), errors, disk) =
        monitor.folders.lock().read(app, monitor.is_daemon(), set_aside, last_push_at);
    let webhook =
        Webhook { waiting: state.outbox.len() as u64, error: state.webhook_error.clone() };
    Status {
        daemon: state.daemon.clone(),
        feed: Feed { last_push_at, ..Feed::default() },
        refused: state.refused.clone(),
        refusals: state.refusals.iter().filter(|it| it.is_recent()).cloned().collect(),
        paused: last_pause.paused.then_some(true),
        last_paused_at: last_pause.last_paused_at(),
        backlog,
        strays,
        errors,
        disk,
        reports: reports::summaries(app),
        restored: recovery::gap(app),
        problems: state.problems.clone(),
        webhook: app.config.alerts.webhook.is_some().then_some(webhook),
        ..Status::default()
    }
}

/// Returns whether that includes the backup's summary.
async fn add_database_state(monitor: &Monitor, local: Option<&str>, status: &mut Status) -> bool {
    let stored = monitor.database.lock().await;
    status.database = stored.database.clone();
    status.feed.live_since = stored.live_since.value;
    status.paused = stored.pause.map(|pause| pause.paused).or(status.paused);
    let Some(facts) = &stored.facts else { return false };
    status.drift = Some(facts.drift.clone());
    status.losses = facts.losses.clone();
    status.statistics = facts.statistics.clone();
    status.purges = facts.purges.clone();
    match &stored.backup.value {
        Some(Ok(summary)) => status.backup = summary.clone(),
        Some(Err(error)) => status.backup_error = Some(error.to_string()),
        None => {}
    }
    status.feed.gaps = facts.gaps.clone();
    status.feed.last_push_at = status.feed.last_push_at.max(facts.last_push_at.map(at_most_now));
    if facts.last_push_at.is_some_and(is_ahead) {
        monitor.last_push_is_ahead.store(true, Ordering::Relaxed);
    }
    let imports = facts.imports.iter().map(|it| UnfinishedImport { path: it.path.clone(), ..*it });
    status.imports = imports.collect();
    let queue = &stored.queue.value;
    status.kit_rows = Some(queue.of_kit());
    for known in facts.nodes.iter().cloned() {
        let local = Some(&*known.id) == local;
        let (alive, waiting, set_aside) = if local {
            (status.daemon.is_some(), status.backlog.files, status.backlog.set_aside)
        } else {
            (known.is_alive, queue.waiting(&known.id), queue.set_aside(&known.id))
        };
        status.nodes.push(Node {
            longest_wait: queue.longest_wait(&known.id),
            id: known.id,
            host: known.host,
            inbox: known.inbox,
            version: known.version,
            seen_at: known.seen_at,
            alive,
            alive_since: known.alive_since,
            local,
            waiting,
            set_aside,
            stranded: if alive || facts.nodes.len() == 1 { 0 } else { waiting + set_aside },
        });
    }
    matches!(stored.backup.value, Some(Ok(_)))
}

fn overall_state(status: &Status) -> State {
    match status.alerts.iter().map(|alert| alert.severity).max() {
        _ if status.daemon.is_none() => State::Stopped,
        Some(Severity::Critical) => State::Failing,
        _ if status.paused == Some(true) => State::Paused,
        Some(Severity::Warning) => State::Warning,
        Some(Severity::Advisory) | None => State::Ok,
    }
}
