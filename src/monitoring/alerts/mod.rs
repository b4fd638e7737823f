//! Which alerts are in force: a pure function of the status and of the alerts before it.

mod rules;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use crate::alert_kinds::{Kind, Severity};
use crate::config::Alerts;
use crate::ops::status::Status;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    pub kind: Kind,
    /// The node or report, where a kind can apply to several; otherwise empty.
    pub subject: String,
    pub severity: Severity,
    pub since: Timestamp,
    /// A few words.
    pub title: String,
    pub cause: String,
    pub next_step: String,
}

impl Alert {
    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.kind == other.kind && self.subject == other.subject
    }
}

/// `is_alone` says that no other node shares the database.
pub fn judge(status: &Status, is_alone: bool, settings: &Alerts, before: &[Alert]) -> Vec<Alert> {
    let mut alerts = Vec::new();
    for &kind in Kind::ALL.iter().filter(|kind| !settings.ignore.contains(kind)) {
        let before = || before.iter().filter(move |alert| alert.kind == kind);
        if !can_tell(kind, status, is_alone) {
            alerts.extend(before().cloned());
            continue;
        }
        let case = rules::Case { status, settings, raised_at: before().map(|it| it.since).min() };
        alerts.extend(case.findings(kind).into_iter().map(|found| Alert {
            kind,
            severity: kind.severity(),
            since: before().find(|it| it.subject == found.subject).map_or(status.at, |it| it.since),
            title: kind.title().to_owned(),
            subject: found.subject,
            cause: found.cause,
            next_step: found.next_step.to_owned(),
        }));
    }
    alerts
}

/// What cannot be seen neither starts nor ends.
fn can_tell(kind: Kind, status: &Status, is_alone: bool) -> bool {
    let has_database = status.database.error.is_none();
    match kind {
        Kind::FeedSilent => has_database || is_alone,
        Kind::CannotLoad => has_database,
        // These two give way to a graver alert, which is no recovery.
        Kind::FallingBehind => has_database && status.problems.is_empty(),
        Kind::RateUnusual => has_database && status.feed.rate.is_some(),
        Kind::NewErrors => status.errors.error.is_none(),
        _ => has_database || !kind.is_shared(),
    }
}
