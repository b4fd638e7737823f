//! Decides which alerts are active. This is a pure function of the status and the previous alerts.

mod facts;
mod rules;
#[cfg(test)]
mod tests;

use super::model::{Alert, Status};
use crate::config::Alerts;
use crate::config::alert_kinds::Kind;
use facts::Facts;
pub use facts::Observed;

/// Returns the active alerts, and the kinds that are unknown. Those stay as they were `before`.
pub fn evaluate(
    status: &Status,
    observed: &Observed,
    settings: &Alerts,
    before: &[Alert],
) -> (Vec<Alert>, Vec<Kind>) {
    let (facts, mut alerts, mut unknown) = (&Facts::of(status, observed), Vec::new(), Vec::new());
    for &kind in Kind::ALL.iter().filter(|kind| !settings.ignore.contains(kind)) {
        let before = || before.iter().filter(move |alert| alert.kind == kind);
        let rules = rules::Rules { facts, settings, raised_at: before().map(|it| it.since).min() };
        let Ok(findings) = rules.findings(kind) else {
            alerts.extend(before().cloned());
            unknown.push(kind);
            continue;
        };
        alerts.extend(findings.into_iter().map(|finding| Alert {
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
    (alerts, unknown)
}
