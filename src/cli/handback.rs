//! `feedkeeper handback`: leaves the waiting files for the provider's kit.

use std::process::ExitCode;

use super::output::{self, say};
use super::{CliError, Failure};
use crate::app::App;
use crate::config::Config;
use crate::ingest::queue::QueueError;
use crate::spool::SpoolError;
use crate::takeover::handback;
use crate::util::text::printable;
use crate::util::wording::counted;

impl Failure for QueueError {}

#[derive(clap::Args)]
pub struct Args {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let outcome = match handback::run(&App::open(config)?).await {
        Err(QueueError::Spool(SpoolError::Locked { .. })) => {
            let message = "the daemon is running. Stop it, and run this again";
            return Err(CliError::Failed(message.into()));
        }
        outcome => outcome?,
    };
    let status = output::exit_status(outcome.waiting_elsewhere == 0);
    if args.json {
        output::json(&outcome)?;
        return Ok(status);
    }
    for name in &outcome.damaged {
        say!("{} could not be unpacked, and is in Error/.", printable(name))?;
    }
    let (files, inbox) = (counted(outcome.files, "file"), outcome.inbox.display());
    say!("Left {files} in {inbox} as <id>.xml, each with its row in saved_xml.")?;
    match outcome.waiting_elsewhere {
        0 => say!("If that is not the kit's files/ folder, move them there. Then start the kit.")?,
        rows => {
            say!("Other nodes still hold {}. Run this on each of them.", counted(rows, "file"))?
        }
    }
    Ok(status)
}
