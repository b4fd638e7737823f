//! `feedkeeper history`: prints a row's versions.

use std::io::{self, Write};
use std::process::ExitCode;

use indexmap::IndexMap;

use super::CliError;
use super::output::{self, say};
use crate::app::App;
use crate::backup::History;
use crate::backup::history;
use crate::config::Config;
use crate::util::text::printable;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 1 if there is no such version.")]
pub struct Args {
    /// A table that is, or was, listed in backup.history
    table: String,
    #[arg(allow_negative_numbers = true)]
    id: i64,
    /// Only the version in force then, by the feed's ut: "2026-03-20 17:00" in feed.time_zone,
    /// "2026-03-20 18:00 CET" or 2026-03-20T17:00:00Z
    #[arg(long, value_name = "TIME")]
    as_of: Option<String>,
    /// Print the versions as JSON, each with all its columns
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let found = history(&App::open(config)?, &args.table, args.id, args.as_of.as_deref()).await?;
    let History { columns, rows, .. } = &found;
    let versions: Vec<IndexMap<_, _>> =
        rows.iter().map(|row| columns.iter().map(String::as_str).zip(row).collect()).collect();
    if args.json {
        output::json(&versions)?;
    } else {
        (0..rows.len()).try_for_each(|at| say!("{}", printable(&describe(&found, at))))?;
    }
    if versions.is_empty() {
        let when = args.as_of.map(|time| format!(" as of {time}")).unwrap_or_default();
        writeln!(io::stderr(), "History has no version of {} {}{when}.", args.table, args.id)?;
    }
    found.warnings().try_for_each(|warning| writeln!(io::stderr(), "{warning}"))?;
    Ok(output::exit_status(!versions.is_empty()))
}

fn describe(history: &History, at: usize) -> String {
    let changes = history.changes(at).into_iter();
    let changes = changes.map(|it| format!("  {}={}", it.column, serde_json::json!(it.new)));
    let source = history.source_note(at);
    let [ut, n, op, at] = ["ut", "n", "history_op", "history_at"].map(|it| history.cell(at, it));
    format!("{ut:19}  n={n:3} {op}{}  (recorded {at}{source})", changes.collect::<String>())
}
