use std::process::ExitCode;

use super::{CliError, output};
use crate::app::App;
use crate::config::Config;

#[derive(clap::Args)]
pub struct Args {
    /// Print the status as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(_args: Args, config: Config) -> Result<ExitCode, CliError> {
    let status = crate::ops::status::status(&App::open(config)?).await;
    output::json(&status)?;
    Ok(output::exit_status(status.database.error.is_none()))
}
