//! The kinds of alert, which the settings name and monitoring raises.

use serde::{Deserialize, Serialize};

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

            pub fn title(self) -> &'static str {
                match self { $(Self::$kind => $title,)* }
            }
        }
    };
}

// In display order: the most severe first, and causes before their effects.
kinds! {
    DaemonStopped "daemon_stopped" Critical "Daemon stopped",
    CannotAccept "cannot_accept" Critical "Pushes are refused",
    DatabaseDown "database_down" Critical "Database down",
    CannotLoad "cannot_load" Critical "Files cannot be loaded",
    DatabaseRestored "database_restored" Critical "Database restored from an older state",
    TableLost "table_lost" Critical "Table dropped or emptied",
    NodeDown "node_down" Critical "Node down",
    FeedSilent "feed_silent" Critical "Feed silent",
    PushesRefused "pushes_refused" Warning "Every push is refused",
    FallingBehind "falling_behind" Warning "Falling behind",
    FilesSetAside "files_set_aside" Warning "Files set aside",
    RowFrozen "row_frozen" Warning "Row frozen",
    CannotMove "cannot_move" Warning "Files cannot be moved",
    DiskLow "disk_low" Warning "Disk low",
    NewErrors "new_errors" Warning "New errors",
    BackupFailing "backup_failing" Warning "Backup failing",
    HistoryLost "history_lost" Warning "History lost",
    StatisticsFailing "statistics_failing" Warning "Statistics failing",
    ReportFailing "report_failing" Warning "Report failing",
    RateUnusual "rate_unusual" Warning "Unusual push rate",
    NewDrift "new_drift" Advisory "New drift",
    SubscriptionGap "subscription_gap" Advisory "Gap in a subscription",
}

impl Kind {
    /// Whether the alert comes from the database, so that every node sees it.
    pub fn is_shared(self) -> bool {
        use Kind::*;
        matches!(
            self,
            TableLost
                | HistoryLost
                | NodeDown
                | FeedSilent
                | StatisticsFailing
                | RateUnusual
                | NewDrift
                | SubscriptionGap
        )
    }
}
