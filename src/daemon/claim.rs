//! Makes this daemon the only one on its folders.

use std::time::{Duration, Instant};

use crate::app::App;
use crate::monitoring;
use crate::spool::{SpoolError, SpoolLock};

/// Locks outlive a kill by a moment: until the process has ended, and until a child that it was
/// just starting has closed the descriptors that it inherited.
const PATIENCE: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(20);

pub(super) fn folders(app: &App) -> Result<SpoolLock, SpoolError> {
    let lock = patiently(|| app.spool.lock())?;
    // That lock is on a folder, which may have been made anew since the other daemon took it.
    patiently(|| {
        if monitoring::is_running(app) {
            return Err(SpoolError::Locked { path: app.config.data_dir.clone() });
        }
        Ok(())
    })?;
    Ok(lock)
}

fn patiently<T>(attempt: impl Fn() -> Result<T, SpoolError>) -> Result<T, SpoolError> {
    let mut outcome = attempt();
    if let Err(SpoolError::Locked { path }) = &outcome {
        tracing::info!(folder = %path.display(), "waiting for another feedkeeper to end");
    }
    let started = Instant::now();
    while matches!(outcome, Err(SpoolError::Locked { .. })) && started.elapsed() < PATIENCE {
        std::thread::sleep(PAUSE);
        outcome = attempt();
    }
    outcome
}
