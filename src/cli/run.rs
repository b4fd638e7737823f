//! `feedkeeper run`: runs the daemon.

use std::process::ExitCode;

use super::{CliError, signals};
use crate::app::App;
use crate::config::Config;
use crate::daemon::Daemon;

pub async fn run(config: Config) -> Result<ExitCode, CliError> {
    let stop = signals::stop_token()?;
    bind(config)?.run(stop).await?;
    Ok(ExitCode::SUCCESS)
}

pub fn bind(config: Config) -> Result<Daemon, CliError> {
    config.push.check_exposure()?;
    config.admin.check_exposure()?;
    Ok(Daemon::bind(App::open(config)?)?)
}
