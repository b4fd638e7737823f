//! Sets up the log.

use std::io::{self, IsTerminal};

use tracing_subscriber::EnvFilter;

use crate::config::{Log, LogFormat};

/// Libraries log only warnings. actix-http is off, because it would log every malformed request.
const DEFAULT_FILTER: &str = "warn,feedkeeper=info,actix_http=off";

/// Logs to standard error, at the levels that `RUST_LOG` names.
pub fn start(settings: &Log) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| DEFAULT_FILTER.into());
    // A log on a full disk must not take the daemon down with it.
    let logs = tracing_subscriber::fmt().with_env_filter(filter).log_internal_errors(false);
    let logs = logs.with_target(false).with_writer(io::stderr);
    match settings.format {
        LogFormat::Text => logs.with_ansi(io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
}
