//! `feedkeeper match`: prints a match's document.

use std::process::ExitCode;

use super::{CliError, Failure, output};
use crate::app::App;
use crate::config::Config;
use crate::matches::requests::{Document, Include};
use crate::matches::{Freshness, MatchError, Reader};

#[derive(clap::Args)]
#[command(after_help = "Exit status: 1 if there is no such match.")]
pub struct Args {
    /// The id of its row in `event`
    id: i64,
    /// Add the best odds for each selection
    #[arg(long)]
    odds: bool,
    /// Add the venue, the officials and the statistics
    #[arg(long)]
    details: bool,
    /// Translate names into the language with this id in `language_type`
    #[arg(long, value_name = "ID")]
    language: Option<i64>,
    /// Changes nothing: the document is always JSON
    #[arg(long)]
    json: bool,
}

impl Failure for MatchError {}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let reader = Reader::new(&App::open(config)?);
    let parts = [args.odds.then_some(Include::Odds), args.details.then_some(Include::Details)];
    let request = Document::with(args.id, parts.into_iter().flatten());
    output::json(reader.get(request, args.language, Freshness::Current).await?.content()?)?;
    Ok(ExitCode::SUCCESS)
}
