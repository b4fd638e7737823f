//! Makes this daemon the only one on its folders.

use std::time::{Duration, Instant};

use crate::app::App;
use crate::spool::{SpoolError, SpoolLock};
use crate::status;

/// A lock outlives a kill briefly: until the process has ended, and until any child that it was
/// starting has closed the inherited descriptors.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);
const RETRY_DELAY: Duration = Duration::from_millis(20);

pub(super) fn acquire(app: &App) -> Result<SpoolLock, SpoolError> {
    let lock = retry_while_locked(|| app.spool.lock())?;
    // That lock is on a folder, which may have been recreated since the other daemon locked it.
    retry_while_locked(|| {
        if status::is_running(app) {
            return Err(SpoolError::Locked { path: app.config.data_dir.clone() });
        }
        Ok(())
    })?;
    Ok(lock)
}

fn retry_while_locked<T>(attempt: impl Fn() -> Result<T, SpoolError>) -> Result<T, SpoolError> {
    let mut outcome = attempt();
    if let Err(SpoolError::Locked { path }) = &outcome {
        tracing::info!(folder = %path.display(), "waiting for another feedkeeper to end");
    }
    let started = Instant::now();
    while matches!(outcome, Err(SpoolError::Locked { .. })) && started.elapsed() < LOCK_TIMEOUT {
        std::thread::sleep(RETRY_DELAY);
        outcome = attempt();
    }
    outcome
}
