//! `feedkeeper match`: prints a match's document.

use std::process::ExitCode;

use super::{CliError, Failure, output};
use crate::app::App;
use crate::config::Config;
use crate::matches::{Freshness, MatchError, Reader};

#[derive(clap::Args)]
#[command(after_help = "Exit status: 1 if there is no such match.")]
pub struct Args {
    /// The id of its row in `event`
    id: i64,
    /// Add the best odds for each selection
    #[arg(long)]
    odds: bool,
    /// Changes nothing: the document is always JSON
    #[arg(long)]
    json: bool,
}

impl Failure for MatchError {}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let reader = Reader::new(&App::open(config)?);
    let reading = reader.document(args.id, args.odds, Freshness::Current).await?;
    output::json(reading.content.as_ref().ok_or(MatchError::NotFound(args.id))?)?;
    Ok(ExitCode::SUCCESS)
}
