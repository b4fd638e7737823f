//! Who a loader works for, and the rules that follow from that.

use crate::config::{Config, OnBadRecord};
use crate::store::{LockWait, WriteOptions};

#[derive(Debug, Clone)]
pub enum Purpose {
    /// The daemon's worker. `starting_node` is set on its first connection.
    Daemon {
        starting_node: Option<String>,
    },
    Import,
    /// With no `tables`, all of them.
    Replay {
        tables: Vec<String>,
        existing_only: bool,
    },
    /// `replay --overwrite`.
    Overwrite,
    /// `schema accept`, which fills new tables from the archive.
    Backfill,
    /// `schema widen`, which tries files from `Error/` and rolls back.
    DryRun,
}

impl Purpose {
    /// Whether the files are new, so that their drift and their skipped records are to be kept.
    pub(super) fn is_first_load(&self) -> bool {
        matches!(self, Self::Daemon { .. } | Self::Import)
    }

    /// Whether no part of a file is left out on purpose, so that it fills a gap in its subscription.
    pub(super) fn loads_whole_files(&self) -> bool {
        match self {
            Self::Replay { tables, existing_only } => tables.is_empty() && !existing_only,
            _ => self.is_first_load(),
        }
    }

    /// A command that was started during a pause is meant to run. A later pause holds it.
    pub(super) fn obeys_pause(&self, paused_at_start: bool) -> bool {
        match self {
            Self::Daemon { .. } => true,
            Self::DryRun => false,
            _ => !paused_at_start,
        }
    }

    /// The bad records of archived files were dealt with when they arrived.
    pub(super) fn on_bad_record(&self, config: &Config) -> OnBadRecord {
        match self {
            Self::Replay { .. } | Self::Overwrite | Self::Backfill => OnBadRecord::SkipRecord,
            _ => config.feed.on_bad_record,
        }
    }

    pub(super) fn max_size(&self, config: &Config) -> Option<u64> {
        matches!(self, Self::Daemon { .. }).then(|| config.push.max_size.as_u64())
    }

    pub(super) fn write_options(&self) -> WriteOptions {
        WriteOptions {
            is_from_inbox: matches!(self, Self::Daemon { .. }),
            existing_only: matches!(
                self,
                Self::Replay { existing_only: true, .. } | Self::Overwrite
            ),
            overwrites: matches!(self, Self::Overwrite),
            // It writes rows that are in use, and the feed would wait with it.
            lock_wait: if matches!(self, Self::Overwrite) {
                LockWait::Skip
            } else {
                LockWait::Usual
            },
        }
    }

    /// Records of other tables are passed over. If it is empty, none are.
    pub(super) fn only_tables(&self) -> &[String] {
        if let Self::Replay { tables, .. } = self { tables } else { &[] }
    }
}
