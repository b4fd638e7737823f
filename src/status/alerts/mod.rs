//! Decides which alerts are active. This is a pure function of the status and the previous alerts.

mod rules;
#[cfg(test)]
mod tests;

use super::model::{Alert, Status};
use crate::config::Alerts;
use crate::config::alert_kinds::Kind;
use crate::health::Problem;

/// `is_only_node` is true if no other node shares the database.
pub fn evaluate(
    status: &Status,
    is_only_node: bool,
    settings: &Alerts,
    before: &[Alert],
) -> Vec<Alert> {
    let mut alerts = Vec::new();
    for &kind in Kind::ALL.iter().filter(|kind| !settings.ignore.contains(kind)) {
        let before = || before.iter().filter(move |alert| alert.kind == kind);
        if !is_observable(kind, status, is_only_node) {
            alerts.extend(before().cloned());
            continue;
        }
        let rules = rules::Rules { status, settings, raised_at: before().map(|it| it.since).min() };
        alerts.extend(rules.findings(kind).into_iter().map(|finding| Alert {
            kind,
            severity: kind.severity(),
            since:
                before().find(|it| it.subject == finding.subject).map_or(status.at, |it| it.since),
            title: kind.title().to_owned(),
            subject: finding.subject,
            cause: finding.cause,
            next_step: finding.next_step.to_owned(),
        }));
    }
    alerts
}

/// An alert whose condition cannot be observed keeps its previous state.
fn is_observable(kind: Kind, status: &Status, is_only_node: bool) -> bool {
    let has_database = status.database.error.is_none();
    match kind {
        Kind::FeedSilent => has_database || is_only_node,
        Kind::CannotLoad => has_database,
        // A more severe alert hides these two. That must not count as a recovery.
        Kind::FallingBehind => {
            let is_alert = |it: &Problem| it.part.blocks_loading() && !it.reconnecting;
            has_database && !status.problems.iter().any(is_alert)
        }
        Kind::RateUnusual => has_database && status.feed.rate.is_some(),
        Kind::NewErrors => status.errors.error.is_none(),
        _ => has_database || !kind.is_shared(),
    }
}
