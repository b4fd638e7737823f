//! Why a request for data has no reply.

use crate::changes::Missed;
use crate::db::DbError;

#[derive(Debug, Clone, thiserror::Error)]
pub enum MatchError {
    #[error(transparent)]
    Database(#[from] DbError),
    #[error("{0}")]
    Usage(String),
    #[error("there is no match {0}, or it is deleted. Check the id, which is that of an event")]
    NoMatch(i64),
    #[error("match {game} has no outcome {outcome}. Take the id from the match's odds")]
    NoOutcome { game: i64, outcome: i64 },
    #[error("there is no image {0}, or it is deleted or not base64. Take the id from a `logo`")]
    NoImage(i64),
    #[error(
        "earlier prices are not kept. Add a [backup] section to the settings, with bettingoffer \
         in backup.history, and restart the daemon"
    )]
    NoHistory,
    /// The change log never reached the cursor that the client named.
    #[error(transparent)]
    Missed(Missed),
}
