//! `feedkeeper schema drift` and `feedkeeper schema forget`.

use std::process::ExitCode;

use crate::app::App;
use crate::cli::CliError;
use crate::cli::output::{self, say};
use crate::config::Config;
use crate::db::{Connection, live_schema};
use crate::ingest::drift::{self, Drift, MAX_ENTRIES, OVERFLOW};
use crate::util::text::{printable, shortened};
use crate::util::wording::counted;

/// Keeps a line within a wide terminal. `--json` has the rest.
const SAMPLE_CHARACTERS: usize = 50;
const NAME_CHARACTERS: usize = 60;

#[derive(clap::Args)]
pub struct ListArgs {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct ForgetArgs {
    /// TABLE for all of its entries, or TABLE.COLUMN
    #[arg(value_name = "NAME", required_unless_present = "several", conflicts_with = "several")]
    names: Vec<String>,
    /// Every entry of this kind
    #[arg(long, group = "several", value_parser = ["attribute", "record", "text", OVERFLOW])]
    kind: Option<String>,
    /// Empty the list
    #[arg(long, group = "several")]
    all: bool,
}

async fn read(config: Config) -> Result<(Connection, Vec<Drift>), CliError> {
    let mut connection = App::open(config)?.database.connect().await?;
    let has_list = live_schema::table_exists(&mut connection, "feedkeeper_drift").await?;
    let entries = if has_list { drift::list(&mut connection).await? } else { Vec::new() };
    Ok((connection, entries))
}

pub async fn list(args: ListArgs, config: Config) -> Result<ExitCode, CliError> {
    let (_, entries) = read(config).await?;
    if args.json {
        output::json(&entries)?;
    } else if entries.is_empty() {
        say!("No drift: all that the feed has sent has a column.")?;
    } else {
        show(&entries)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn show(entries: &[Drift]) -> std::io::Result<()> {
    let (overflow, entries): (Vec<_>, Vec<_>) = entries.iter().partition(|it| it.kind == OVERFLOW);
    let label = |entry: &Drift| printable(&shortened(&entry.label(), NAME_CHARACTERS));
    let width = entries.iter().map(|it| label(it).chars().count()).fold("NAME".len(), usize::max);
    say!("{:width$}  {:9}  {:>9}  {:16}  SAMPLE", "NAME", "KIND", "COUNT", "FIRST SEEN (UTC)")?;
    for entry in entries {
        let first = entry.first_seen.map(|time| time.strftime("%F %R").to_string());
        say!(
            "{:width$}  {:9}  {:>9}  {:16}  {}",
            label(entry),
            entry.kind,
            entry.count,
            first.unwrap_or_default(),
            printable(&shortened(&entry.sample, SAMPLE_CHARACTERS))
        )?;
    }
    for entry in overflow {
        let more = counted(entry.count, "more sighting");
        say!("The list holds {MAX_ENTRIES} entries, and had no room for {more}.")?;
    }
    say!("\n`feedkeeper schema accept` gives records and attributes a table or column.")?;
    say!("`feedkeeper schema forget` takes any entry off the list.")
}

pub async fn forget(args: ForgetArgs, config: Config) -> Result<ExitCode, CliError> {
    let (mut connection, mut entries) = read(config).await?;
    if let Some(name) = args.names.iter().find(|name| !entries.iter().any(|it| it.is_named(name))) {
        let message = format!("{} is not listed. See `feedkeeper schema drift`", printable(name));
        return Err(CliError::Failed(message.into()));
    }
    entries.retain(|entry| {
        let is_named = args.names.iter().any(|name| entry.is_named(name));
        args.all || is_named || args.kind.as_ref() == Some(&entry.kind)
    });
    drift::forget(&mut connection, &entries).await?;
    say!("Forgot {}. What the feed sends again is listed again.", counted(entries.len(), "item"))?;
    Ok(ExitCode::SUCCESS)
}
