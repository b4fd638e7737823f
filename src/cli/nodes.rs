//! `feedkeeper nodes`: removes a retired node.

use std::process::ExitCode;

use super::output::{self, say};
use super::{CliError, Failure};
use crate::config::Config;
use crate::db::Database;
use crate::status::nodes::{self, NodeError, Retired};
use crate::util::text::printable;
use crate::util::wording::counted;

impl Failure for NodeError {}

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Remove a stopped node from the status and the alerts. No file is touched
    Forget {
        /// The node's id, as `feedkeeper status` shows it
        id: String,
        /// Do not ask whether its waiting files have been handed over
        #[arg(long)]
        yes: bool,
    },
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let (Action::Forget { id, yes }, database) = (args.action, Database::new(&config)?);
    let Retired { node, waiting } = nodes::find_retired(&database, &id).await?;
    let host = printable(&node.host);
    let question = format!(
        "It had listed {} in {} on {host}, and may have taken more since. Nothing will load those \
         that have not been moved to another node's inbox. If this database is a copy, as for \
         staging, move nothing: the node goes on with its own database. Forget it?",
        counted(waiting, "file"),
        printable(&node.inbox),
    );
    output::confirm(&question, yes)?;
    nodes::forget(&database, &id).await?;
    say!("Forgot node {} on {host}.", printable(&id))?;
    Ok(ExitCode::SUCCESS)
}
