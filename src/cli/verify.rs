//! `feedkeeper verify`: compares the feed tables with the archive.

use std::io::{self, Write};
use std::process::ExitCode;

use super::output::{self, say};
use super::replay::{TIME_HELP, show_failed, show_skipped, trimmed};
use super::{CliError, signals};
use crate::app::App;
use crate::archive::replay::Replay;
use crate::config::Config;
use crate::spool::period::{Moment, Period};
use crate::util::text::{printable, printable_json};
use crate::util::wording::counted;
use crate::verify::{Summary, Verification, WrongRow};

#[derive(clap::Args)]
#[command(after_help = TIME_HELP)]
pub struct Args {
    /// Read only the files that arrived from this time on
    #[arg(long, value_name = "TIME")]
    from: Option<Moment>,
    /// Compare only these tables, separated by commas
    #[arg(long, value_name = "TABLES", value_delimiter = ',')]
    tables: Vec<String>,
    /// Accept missing rows, as where your site deletes old ones
    #[arg(long)]
    existing_only: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let replay = Replay {
        period: Period::new(args.from, None, &config.feed.time_zone),
        tables: trimmed(&args.tables),
        existing_only: args.existing_only,
        progress: output::bytes_bar(0),
        stop: signals::stop_token()?,
    };
    let app = App::open(config)?;
    let mut verification = Verification::run(&replay, &app).await?;
    replay.progress.finish_and_clear();

    let (mut wrong, mut last_mend) = (0u64, String::new());
    if args.json {
        say!("{{\"differences\": [")?;
    }
    while let Some(rows) = verification.next().await?.filter(|_| !replay.stop.is_cancelled()) {
        for row in rows {
            match args.json {
                true => say!("{}{}", if wrong == 0 { " " } else { "," }, as_json(&row)?)?,
                false => show_row(row, &mut last_mend)?,
            }
            wrong += 1;
        }
    }
    let mut summary = verification.summary();
    summary.interrupted |= replay.stop.is_cancelled();
    match args.json {
        true => say!("], {}", &as_json(&summary)?[1..])?,
        false => show_summary(&summary, wrong)?,
    }
    Ok(output::exit_status(wrong == 0 && summary.failed.is_empty() && !summary.interrupted))
}

fn as_json(value: &impl serde::Serialize) -> io::Result<String> {
    Ok(printable_json(&serde_json::to_string(value)?))
}

fn show_row(row: WrongRow, last_mend: &mut String) -> io::Result<()> {
    let WrongRow { table, id, kind, file, columns, mend } = row;
    if *last_mend != mend {
        say!("To mend: {}", printable(&mend))?;
        *last_mend = mend;
    }
    let columns =
        if columns.is_empty() { String::new() } else { format!(" in {}", columns.join(", ")) };
    say!("  {}", printable(&format!("{table} {id} is {kind}{columns} ({file})")))
}

fn show_summary(summary: &Summary, wrong: u64) -> io::Result<()> {
    show_failed(&summary.failed)?;
    show_skipped(summary.skipped_records, &summary.skipped)?;
    let (files, verified) = (counted(summary.files, "file"), counted(summary.verified, "row"));
    say!("Read {files}, and compared {verified} with the file that wrote them.")?;
    if summary.unverified > 0 {
        let rows = counted(summary.unverified, "row");
        say!(
            "Unverified: {rows}, written by the kit, an earlier version, an import, another node or a file not read."
        )?;
    }
    if summary.purged > 0 {
        say!("Purged: {} of old odds.", counted(summary.purged, "row"))?;
    }
    match (wrong, summary.failed.len()) {
        _ if summary.interrupted => {
            writeln!(io::stderr(), "Stopped early, so this proves nothing.")
        }
        (0, 0) => say!("No row differs from the archive."),
        (0, failed) => say!("No row differs, but {} could not be read.", counted(failed, "file")),
        _ => say!("Found {}.", counted(wrong, "wrong row")),
    }
}
