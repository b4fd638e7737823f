//! `history_source`: who wrote a version.
//!
//! The triggers read a flag that the feed's writer sets around its statements. On MySQL it is a
//! session variable. SQLite has none, so there it is a column, which is cleared before the commit.

use crate::db::{Connection, DbError, Engine};

/// NULL for a version that no trigger of this format saw being written.
pub const SOURCE_COLUMN: &str = "history_source";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Source {
    Feed,
    /// `backup restore`, from history.
    Restore,
    Other,
    Unmarked,
}

impl Source {
    pub fn from_stored(text: &str) -> Self {
        match text {
            "feed" => Self::Feed,
            "restore" => Self::Restore,
            "other" => Self::Other,
            _ => Self::Unmarked,
        }
    }

    pub(super) fn as_sql(self) -> &'static str {
        match self {
            Self::Feed => "'feed'",
            Self::Restore => "'restore'",
            Self::Other => "'other'",
            Self::Unmarked => "NULL",
        }
    }
}

pub(super) fn column_definition(engine: Engine) -> String {
    format!("{SOURCE_COLUMN} {} NULL", engine.either("ENUM('feed','restore','other')", "TEXT"))
}

/// The source of the write that fired a trigger.
pub(super) fn in_trigger(engine: Engine) -> &'static str {
    engine.either(
        "IF(@feedkeeper_feed_is_writing, 'feed', 'other')",
        "IIF((SELECT feed_is_writing FROM feedkeeper_backup), 'feed', 'other')",
    )
}

/// Within a transaction, says whether the writes that follow are the feed's. After `true`, call it
/// with `false` or roll back.
pub async fn mark_as_feed(connection: &mut Connection, is_feed: bool) -> Result<(), DbError> {
    let flag = connection
        .engine()
        .either("SET @feedkeeper_feed_is_writing", "UPDATE feedkeeper_backup SET feed_is_writing");
    connection.execute(&format!("{flag} = {}", u8::from(is_feed))).await.map(drop)
}
