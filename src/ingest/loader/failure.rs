//! What follows when a transaction of the loader fails. Every caller asks [`Failure::next`].

use super::LoadError;
use crate::db::DbError;

#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct Failure {
    pub stage: Stage,
    pub error: LoadError,
    /// A lock was in the way for the whole usual wait, or waits are being skipped.
    pub is_lasting_lock: bool,
    /// The table that was being written.
    pub table: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stage {
    Begin,
    /// Only here can the files have caused an error of the server's.
    Write,
    Commit,
}

/// What is known of the files that failed.
#[derive(Debug, Clone, Copy, Default)]
pub struct Attempt {
    /// They can be tried in smaller parts.
    pub can_split: bool,
    /// Locks have held them up for as long as the feed waits. A command waits for ever.
    pub is_out_of_patience: bool,
    pub has_lost_connection_before: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Next {
    Retry,
    WaitForResume,
    Split,
    /// The file is not clearly at fault, and others need not wait for it.
    SetAside,
    /// The file is at fault.
    Reject,
    /// The file is gone.
    Forget,
    /// The server is at fault, so all files wait.
    Reconnect,
}

impl Failure {
    pub fn new(stage: Stage, error: impl Into<LoadError>) -> Self {
        Self { stage, error: error.into(), is_lasting_lock: false, table: None }
    }

    pub fn next(&self, attempt: Attempt) -> Next {
        let (error, is_write) = (&self.error, self.stage == Stage::Write);
        let once_alone = |next| if attempt.can_split { Next::Split } else { next };
        match error {
            LoadError::Paused => Next::WaitForResume,
            LoadError::CatalogChanged => Next::Retry,
            // The first time, it may have been an unrelated outage.
            _ if error.ends_connection() => {
                let is_repeated = attempt.has_lost_connection_before && !attempt.can_split;
                if is_write && is_repeated { Next::SetAside } else { Next::Reconnect }
            }
            LoadError::Database(DbError::Conflict(_)) => {
                match is_write && attempt.is_out_of_patience {
                    true => once_alone(Next::SetAside),
                    false => Next::Retry,
                }
            }
            LoadError::Blocked(_) => once_alone(Next::SetAside),
            _ if error.is_missing_file() => once_alone(Next::Forget),
            _ if error.fault().is_some() => once_alone(Next::Reject),
            LoadError::Unreadable { .. } | LoadError::Spool(_) => once_alone(Next::SetAside),
            // Such as a backup that a file's table is in the way of.
            _ if is_write => once_alone(Next::SetAside),
            _ => Next::Reconnect,
        }
    }
}

impl From<Failure> for LoadError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

#[cfg(test)]
mod tests {
    use std::io::ErrorKind;

    use Next::*;
    use Stage::*;

    use super::*;
    use crate::feed::Fault;

    #[test]
    fn each_failure_has_one_consequence() {
        let unreadable = |kind: ErrorKind| LoadError::unreadable("1.xml".as_ref(), kind.into());
        let denied = || DbError::Server { code: 1142, message: String::new() };
        let (locked, lost) =
            (|| DbError::Conflict(String::new()), || DbError::Unreachable(String::new()));
        // For a batch, a file alone, one that has waited enough, and one that lost a connection before.
        let cases = [
            (Begin, LoadError::Paused, [WaitForResume; 4]),
            (Write, LoadError::CatalogChanged, [Retry; 4]),
            (Begin, locked().into(), [Retry; 4]),
            (Write, locked().into(), [Retry, Retry, SetAside, Retry]),
            (Commit, locked().into(), [Retry; 4]),
            (Write, lost().into(), [Reconnect, Reconnect, Reconnect, SetAside]),
            (Commit, lost().into(), [Reconnect; 4]),
            (Begin, denied().into(), [Reconnect; 4]),
            (Write, LoadError::Blocked(denied()), [Split, SetAside, SetAside, SetAside]),
            (Commit, DbError::TooLarge { setting: "" }.into(), [Split, Reject, Reject, Reject]),
            (Write, LoadError::Fault(Fault::new("", "").into()), [Split, Reject, Reject, Reject]),
            (Write, unreadable(ErrorKind::PermissionDenied), [Split, Reject, Reject, Reject]),
            (Write, unreadable(ErrorKind::NotFound), [Split, Forget, Forget, Forget]),
            (Write, unreadable(ErrorKind::Other), [Split, SetAside, SetAside, SetAside]),
        ];
        let alone = Attempt::default();
        let attempts = [
            Attempt { can_split: true, ..alone },
            alone,
            Attempt { is_out_of_patience: true, ..alone },
            Attempt { has_lost_connection_before: true, ..alone },
        ];
        for (stage, error, expected) in cases {
            let failure = Failure::new(stage, error);
            assert_eq!(attempts.map(|attempt| failure.next(attempt)), expected, "{failure:?}");
        }
    }
}
