//! `feedkeeper replay`: loads `Parsed/` again.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;

use super::output::{self, by_table, say};
use super::{CliError, signals};
use crate::app::App;
use crate::archive::replay::{Goal, Kind, Replay, ReplayError, Rows, Survey, is_complete};
use crate::config::Config;
use crate::ingest::import::{FailedFile, Tally};
use crate::spool::period::{Moment, Period};
use crate::util::text::printable;
use crate::util::wording::counted;

pub(super) const TIME_HELP: &str = "TIME is when a file arrived: 2026-03-20T17:00:00Z, or in \
    feed.time_zone \"2026-03-20 17:00\", 2026-03-20 or 17:00 (today). It is included.";

#[derive(clap::Args)]
#[command(after_help = TIME_HELP)]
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
    /// With `--overwrite`, the first few rows whose `n` or `ut` an edit has raised.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    raised: Vec<String>,
}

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
        tables: trimmed(&args.tables),
        existing_only: args.existing_only,
        progress: output::bytes_bar(0),
        // An overwrite asks a question, which a signal must end. Any of its steps can be cut short.
        stop: if args.overwrite { Default::default() } else { signals::stop_token()? },
    };
    let (tally, tables, left, raised) = Default::default();
    let mut outcome = Outcome { dry_run: args.dry_run, period, tally, tables, left, raised };
    if args.overwrite {
        overwrite(&args, &replay, &app, &mut outcome).await?;
    } else if args.dry_run {
        let mut survey = Survey::run(&replay, &app, Goal::Replay).await?;
        outcome.tables = Some(survey.forecast().await?);
        outcome.tally = survey.tally;
    } else {
        outcome.tally = replay.run(&app).await?;
    }
    replay.progress.finish_and_clear();

    if args.json {
        output::json(&outcome)?
    } else {
        outcome.show(&app.config)?
    }
    Ok(output::exit_status(is_complete(&outcome.tally, &app.config)))
}

pub(super) fn trimmed(names: &[String]) -> Vec<String> {
    names.iter().map(|name| name.trim().to_owned()).collect()
}

async fn overwrite(
    args: &Args,
    replay: &Replay,
    app: &App,
    outcome: &mut Outcome,
) -> Result<(), CliError> {
    let mut survey = Survey::run(replay, app, Goal::Overwrite).await?;
    replay.progress.finish_and_clear();
    let tables = survey.forecast().await?;
    outcome.left = Some(0);
    if args.dry_run {
        outcome.tables = Some(tables);
    } else if survey.tally.changed > 0 {
        let doubt = match survey.tally.failed.len() {
            0 => String::new(),
            failed => {
                format!("{} could not be read; --dry-run names them. ", counted(failed, "file"))
            }
        };
        let rows = tables.iter().map(|(table, rows)| (table.as_str(), rows.updated));
        let rows = by_table(rows.filter(|(_, rows)| *rows > 0));
        output::confirm(&format!("{doubt}Overwrite {rows} with the archive's values?"), args.yes)?;
        outcome.left = Some(survey.overwrite(app).await?);
    }
    let differences = &mut survey.comparison.differences;
    for (at, kind, _) in differences.counts().await?.into_iter().filter(|it| it.1 == Kind::Raised) {
        let (table, page) =
            (&survey.catalog.table(at).name, differences.page((at, kind), None).await?);
        outcome.raised.extend(page.iter().map(|found| format!("{table} {}", found.record.id)));
    }
    outcome.tally = survey.tally;
    Ok(())
}

pub(super) fn show_failed(failed: &[FailedFile]) -> io::Result<()> {
    failed.iter().try_for_each(|FailedFile { path, fault }| {
        writeln!(io::stderr(), "{} failed:\n{}", printable(path), fault.reason())
    })
}

pub(super) fn show_skipped(count: u64, first: &[FailedFile]) -> io::Result<()> {
    if count > 0 {
        say!("Left out {}, beginning with:", counted(count, "bad record"))?;
    }
    first.iter().try_for_each(|FailedFile { path, fault }| say!("  {}: {fault}", printable(path)))
}

impl Outcome {
    fn show(&self, config: &Config) -> io::Result<()> {
        let tally = &self.tally;
        show_failed(&tally.failed)?;
        if tally.files == 0 && tally.failed.is_empty() && !tally.interrupted {
            let when = if self.period == Period::default() { "" } else { " from that time" };
            return say!("Nothing to replay: {} has no file{when}.", config.parsed_dir().display());
        }
        let (files, records) = (counted(tally.files, "file"), counted(tally.records, "record"));
        let rows = counted(tally.changed, "row");
        if let Some(tables) = &self.tables {
            show_tables(tables)?;
            say!("Would replay {files}: {records}, {rows} to change. Nothing was written.")?;
        } else {
            say!("Replayed {files}: {records}, {rows} changed.")?;
        }
        if let Some(left @ 1..) = self.left {
            let left = counted(left, "row");
            say!("Left {left} that the live feed has written meanwhile.")?;
        }
        if !self.raised.is_empty() {
            say!(
                "Left the rows whose n or ut was raised by an edit: {}. `feedkeeper verify` says \
                 how to mend each.",
                printable(&self.raised.join(", "))
            )?;
        }
        show_skipped(tally.skipped_records, &tally.skipped)?;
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
