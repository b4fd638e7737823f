//! Which alerts are in force: a pure function of the status and of the alerts before it.

mod rules;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Advisory,
    Warning,
    Critical,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Advisory => "advisory",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

macro_rules! kinds {
    ($($kind:ident $name:literal $severity:ident $title:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Kind {
            $(#[serde(rename = $name)] $kind,)*
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$kind => $name,)* }
            }

            pub fn severity(self) -> Severity {
                match self { $(Self::$kind => Severity::$severity,)* }
            }

            fn title(self) -> &'static str {
                match self { $(Self::$kind => $title,)* }
            }
        }
    };
}

// In the order in which they are shown: the gravest first, and causes before their effects.
kinds! {
    DaemonStopped "daemon_stopped" Critical "Daemon stopped",
    CannotAccept "cannot_accept" Critical "Pushes are refused",
    DatabaseDown "database_down" Critical "Database down",
    CannotLoad "cannot_load" Critical "Files cannot be loaded",
    DatabaseRestored "database_restored" Critical "Database restored from an older state",
    NodeDown "node_down" Critical "Node down with stranded files",
    FeedSilent "feed_silent" Critical "Feed silent",
    FallingBehind "falling_behind" Warning "Falling behind",
    CannotMove "cannot_move" Warning "Files cannot be moved",
    DiskLow "disk_low" Warning "Disk low",
    NewErrors "new_errors" Warning "New errors",
    StatisticsFailing "statistics_failing" Warning "Statistics failing",
    ReportFailing "report_failing" Warning "Report failing",
    RateUnusual "rate_unusual" Warning "Unusual push rate",
    NewDrift "new_drift" Advisory "New drift",
    SubscriptionGap "subscription_gap" Advisory "Gap in a subscription",
}

impl Kind {
    /// Whether every node sees it alike, from the database.
    pub(super) fn is_shared(self) -> bool {
        use Kind::*;
        matches!(
            self,
            NodeDown | FeedSilent | StatisticsFailing | RateUnusual | NewDrift | SubscriptionGap
        )
    }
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
        Kind::CannotLoad | Kind::FallingBehind => has_database,
        Kind::NewErrors => status.errors.error.is_none(),
        _ => has_database || !kind.is_shared(),
    }
}
