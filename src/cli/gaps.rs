//! `feedkeeper gaps`: lists and dismisses the gaps in the subscriptions.

use std::process::ExitCode;

use jiff::civil::DateTime;

use super::CliError;
use super::output::{self, say};
use crate::config::Config;
use crate::db::Database;
use crate::ingest::subscriptions::gaps::{self, Selection};
use crate::util::wording::counted;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print every open gap, in lines that can be mailed to the provider
    List {
        /// Print the gaps as JSON
        #[arg(long)]
        json: bool,
    },
    /// Stop listing gaps that will not be filled. Their data stays missing
    Dismiss {
        #[command(flatten)]
        which: Which,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Which {
    /// Only the gaps of this subscription
    #[arg(long, value_name = "ID")]
    subscription: Option<String>,
    /// Only gaps that start at this time or later, written as `gaps list` shows it
    #[arg(long, value_name = "TIME", value_parser = feed_time)]
    from: Option<String>,
    /// Only gaps that end at this time or earlier
    #[arg(long, value_name = "TIME", value_parser = feed_time)]
    to: Option<String>,
    /// Every gap
    #[arg(long, conflicts_with_all = ["subscription", "from", "to"])]
    all: bool,
}

fn feed_time(text: &str) -> Result<String, &'static str> {
    let time = DateTime::strptime("%F %T", text);
    time.map(|time| time.strftime("%F %T").to_string())
        .map_err(|_| "write it as \"YYYY-MM-DD HH:MM:SS\", in feed.time_zone")
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let mut connection = Database::new(&config)?.connect().await?;
    let mut open = gaps::list(&mut connection, &config.feed.time_zone).await?;
    match args.action {
        Action::List { json: true } => output::json(&open)?,
        Action::List { .. } if open.is_empty() => say!("No gap is open.")?,
        Action::List { .. } => open.iter().try_for_each(|gap| say!("{gap}"))?,
        Action::Dismiss { which: Which { subscription, from, to, all }, yes } => {
            let selection = Selection { subscription, from, to };
            open.retain(|gap| selection.contains(gap));
            if open.is_empty() && !all {
                let why = "no open gap lies wholly within that. `feedkeeper gaps list` shows them";
                return Err(CliError::Failed(why.into()));
            }
            open.iter().try_for_each(|gap| say!("{gap}"))?;
            let count = counted(open.len(), "gap");
            let question = format!("Dismiss {count} for good? The data stays missing.");
            output::confirm(&question, yes || open.is_empty())?;
            gaps::dismiss(&mut connection, &open).await?;
            say!("Dismissed {count}.")?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
