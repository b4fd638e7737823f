//! `feedkeeper replay`: loads `Parsed/` again.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;

use super::backup::by_table;
use super::output::{self, say};
use super::{CliError, signals};
use crate::app::App;
use crate::archive::replay::forecast;
use crate::archive::replay::{Forecast, Overwrite, Replay, ReplayError, Rows, is_complete};
use crate::config::Config;
use crate::ingest::import::Tally;
use crate::spool::period::{Moment, Period};
use crate::util::text::printable;
use crate::util::wording::counted;

#[derive(clap::Args)]
#[command(after_help = "TIME is when a file arrived: 2026-03-20T17:00:00Z, or in feed.time_zone \
    \"2026-03-20 17:00\", 2026-03-20 or 17:00 (today). Both ends are included.")]
pub struct Args {
    /// Start with the files that arrived at this time
    #[arg(long, value_name = "TIME")]
    from: Option<Moment>,
    /// End with the files that arrived at this time; a date alone means its end
    #[arg(long, value_name = "TIME")]
    to: Option<Moment>,
    /// Write nothing, and count the rows that would be added or updated
    #[arg(long)]
    dry_run: bool,
    /// Load only these tables, separated by commas
    #[arg(long, value_name = "TABLES", value_delimiter = ',')]
    tables: Vec<String>,
    /// Update rows that exist and add none, so that purged rows stay purged
    #[arg(long)]
    existing_only: bool,
    /// Also overwrite rows that have a record's version but other values, and add no rows
    #[arg(long)]
    overwrite: bool,
    /// Do not ask before overwriting
    #[arg(long, short, requires = "overwrite")]
    yes: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Outcome {
    dry_run: bool,
    #[serde(flatten)]
    period: Period,
    #[serde(flatten)]
    tally: Tally,
    /// Known only to a dry run.
    #[serde(skip_serializing_if = "Option::is_none")]
    tables: Option<BTreeMap<String, Rows>>,
    /// With `--overwrite`, the rows that differ but were left to a live write.
    #[serde(skip_serializing_if = "Option::is_none")]
    left: Option<u64>,
}

const OVERWRITE_WARNING: &str = "Imports and other nodes' files are not in this archive. If one of \
    them corrected a row without a new version, --overwrite undoes that correction.";

impl From<ReplayError> for CliError {
    fn from(error: ReplayError) -> Self {
        match error {
            ReplayError::NoSuchTable(_) => Self::Usage(error.to_string()),
            _ => Self::Failed(error.into()),
        }
    }
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let period = Period::new(args.from, args.to, &config.feed.time_zone);
    if period.is_backwards() {
        return Err(CliError::Usage("--from is later than --to. Swap them".into()));
    }
    if args.overwrite && args.to.is_some() {
        let why =
            "--overwrite refuses --to, since a later file may hold a correction. Leave it out";
        return Err(CliError::Usage(why.into()));
    }
    let app = App::open(config)?;
    let replay = Replay {
        period,
        tables: args.tables.iter().map(|name| name.trim().to_owned()).collect(),
        existing_only: args.existing_only,
        progress: output::bytes_bar(0),
        // An overwrite asks a question, which a signal must end. Any of its steps can be cut short.
        stop: if args.overwrite { Default::default() } else { signals::stop_token()? },
    };
    let mut left = None;
    let (tally, tables) = if args.overwrite {
        overwrite(&args, &replay, &app, &mut left).await?
    } else if args.dry_run {
        let Forecast { tally, tables } = forecast(&replay, &app).await?;
        (tally, Some(tables))
    } else {
        (replay.run(&app).await?, None)
    };
    replay.progress.finish_and_clear();

    let outcome = Outcome { dry_run: args.dry_run, period, tally, tables, left };
    if args.json {
        output::json(&outcome)?
    } else {
        outcome.show(&app.config)?
    }
    Ok(output::exit_status(is_complete(&outcome.tally, &app.config)))
}

async fn overwrite(
    args: &Args,
    replay: &Replay,
    app: &App,
    left: &mut Option<u64>,
) -> Result<(Tally, Option<BTreeMap<String, Rows>>), CliError> {
    writeln!(io::stderr(), "{OVERWRITE_WARNING}")?;
    let mut overwrite = Overwrite::prepare(replay, app).await?;
    replay.progress.finish_and_clear();
    let (mut tally, tables) = if args.dry_run || overwrite.rows().is_empty() {
        let Forecast { tally, tables } = overwrite.forecast();
        (tally, args.dry_run.then_some(tables))
    } else {
        let doubt = match overwrite.failed_files() {
            0 => String::new(),
            failed => {
                format!("{} could not be read; --dry-run names them. ", counted(failed, "file"))
            }
        };
        let rows = by_table(overwrite.rows());
        output::confirm(&format!("{doubt}Overwrite {rows} with the archive's values?"), args.yes)?;
        (overwrite.run().await?, None)
    };
    tally.interrupted |= overwrite.has_overflowed();
    *left = Some(overwrite.left);
    Ok((tally, tables))
}

impl Outcome {
    fn show(&self, config: &Config) -> io::Result<()> {
        let tally = &self.tally;
        for failed in &tally.failed {
            let (path, reason) = (printable(&failed.path), failed.fault.reason());
            writeln!(io::stderr(), "{path} failed:\n{reason}")?;
        }
        if tally.files == 0 && tally.failed.is_empty() && !tally.interrupted {
            let when = if self.period == Period::default() { "" } else { " from that time" };
            return say!("Nothing to replay: {} has no file{when}.", config.parsed_dir().display());
        }
        let (files, records) = (counted(tally.files, "file"), counted(tally.records, "record"));
        let (rows, bad) =
            (counted(tally.changed, "row"), counted(tally.skipped_records, "bad record"));
        if let Some(tables) = &self.tables {
            show_tables(tables)?;
            say!("Would replay {files}: {records}, {rows} to change. Nothing was written.")?;
        } else {
            say!("Replayed {files}: {records}, {rows} changed.")?;
        }
        if let Some(left @ 1..) = self.left {
            let left = counted(left, "row");
            say!("Left {left} to the live feed. If any is still wrong later, run this again.")?;
        }
        if tally.skipped_records > 0 {
            say!("Left out {bad}, beginning with:")?;
            for skipped in &tally.skipped {
                say!("  {}: {}", printable(&skipped.path), skipped.fault)?;
            }
        }
        if !tally.failed.is_empty() {
            say!("{} failed.", counted(tally.failed.len(), "file"))?;
        }
        if tally.interrupted {
            say!("Stopped early. Run the same command again to do the rest.")?;
        }
        Ok(())
    }
}

fn show_tables(tables: &BTreeMap<String, Rows>) -> io::Result<()> {
    let Some(width) = tables.keys().map(|name| name.len().max("Table".len())).max() else {
        return Ok(());
    };
    say!("{:width$} {:>12} {:>12} {:>12}", "Table", "Records", "To add", "To update")?;
    for (name, Rows { records, added, updated }) in tables {
        say!("{:width$} {records:>12} {added:>12} {updated:>12}", printable(name))?;
    }
    Ok(())
}
