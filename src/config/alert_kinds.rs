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

#[derive(PartialEq)]
enum Scope {
    /// About one daemon, which posts it.
    Node,
    /// Every node sees it in the database, and one of them posts it.
    Shared,
}

macro_rules! kinds {
    ($($kind:ident $name:literal $severity:ident $scope:ident $title:literal,)*) => {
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

            pub fn is_shared(self) -> bool {
                Scope::Shared == match self { $(Self::$kind => Scope::$scope,)* }
            }

            pub fn title(self) -> &'static str {
                match self { $(Self::$kind => $title,)* }
            }
        }
    };
}

// In display order: the most severe first, and causes before their effects.
kinds! {
    DaemonStopped "daemon_stopped" Critical Node "Daemon stopped",
    CannotAccept "cannot_accept" Critical Node "Pushes are refused",
    DatabaseDown "database_down" Critical Node "Database down",
    CannotLoad "cannot_load" Critical Node "Files cannot be loaded",
    DatabaseRestored "database_restored" Critical Node "Database restored from an older state",
    TableLost "table_lost" Critical Shared "Table dropped or emptied",
    NodeDown "node_down" Critical Shared "Node down",
    FeedSilent "feed_silent" Critical Shared "Feed silent",
    PushesRefused "pushes_refused" Warning Node "Every push is refused",
    FallingBehind "falling_behind" Warning Node "Falling behind",
    FilesSetAside "files_set_aside" Warning Node "Files set aside",
    RowFrozen "row_frozen" Warning Node "Row frozen",
    CannotMove "cannot_move" Warning Node "Files cannot be moved",
    DiskLow "disk_low" Warning Node "Disk low",
    NewErrors "new_errors" Warning Node "New errors",
    BackupFailing "backup_failing" Warning Node "Backup failing",
    HistoryLost "history_lost" Warning Shared "History lost",
    StatisticsFailing "statistics_failing" Warning Shared "Statistics failing",
    ReportFailing "report_failing" Warning Node "Report failing",
    RateUnusual "rate_unusual" Warning Shared "Unusual push rate",
    NewDrift "new_drift" Advisory Shared "New drift",
    SubscriptionGap "subscription_gap" Advisory Shared "Gap in a subscription",
}
