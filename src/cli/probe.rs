//! `feedkeeper probe`: a hidden command that the daemon runs as its child after repeated crashes.

use std::process::ExitCode;

use super::CliError;
use crate::config::Config;
use crate::worker::probe;

#[derive(clap::Args)]
pub struct Args {
    /// Seconds of processor time that the parser may take without reading on
    #[arg(long = "patience", default_value_t = 20)]
    cpu_timeout: u64,
}

pub fn run(args: Args, config: &Config) -> Result<ExitCode, CliError> {
    probe::run(config, args.cpu_timeout)?;
    Ok(ExitCode::SUCCESS)
}
