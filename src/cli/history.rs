//! `feedkeeper history`: prints a row's versions.

use std::io::{self, Write};
use std::process::ExitCode;

use indexmap::IndexMap;

use super::CliError;
use super::output::{self, say};
use crate::app::App;
use crate::backup::History;
use crate::backup::history;
use crate::catalog::Value;
use crate::config::Config;
use crate::util::text::printable;

/// These columns are in each line's heading or known already, so they are not listed as changes.
const HEADING: [&str; 6] = ["history_id", "history_op", "history_at", "id", "n", "ut"];

#[derive(clap::Args)]
#[command(after_help = "Exit status: 1 if there is no such version.")]
pub struct Args {
    /// A table that is, or was, listed in backup.history
    table: String,
    #[arg(allow_negative_numbers = true)]
    id: i64,
    /// Only the version in force then, by the feed's ut: "2026-03-20 17:00" in feed.time_zone,
    /// or 2026-03-20T17:00:00Z
    #[arg(long, value_name = "TIME")]
    as_of: Option<String>,
    /// Print the versions as JSON, each with all its columns
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let found = history(&App::open(config)?, &args.table, args.id, args.as_of.as_deref()).await?;
    let History { columns, rows, reaches_pruned, is_kept_up, .. } = &found;
    let versions: Vec<IndexMap<_, _>> =
        rows.iter().map(|row| columns.iter().map(String::as_str).zip(row).collect()).collect();
    if args.json {
        output::json(&versions)?;
    } else {
        for (at, version) in versions.iter().enumerate() {
            let before = at.checked_sub(1).map(|before| &versions[before]);
            say!("{}", printable(&describe(version, before)))?;
        }
    }
    if versions.is_empty() {
        let when = args.as_of.map(|time| format!(" as of {time}")).unwrap_or_default();
        writeln!(io::stderr(), "History has no version of {} {}{when}.", args.table, args.id)?;
    }
    let needs_note = *reaches_pruned || versions.is_empty() || !args.json;
    if let Some(note) = found.pruning_note().filter(|_| needs_note) {
        writeln!(io::stderr(), "{note}")?;
    }
    if !is_kept_up {
        writeln!(
            io::stderr(),
            "This history is no longer kept, so later versions may be missing."
        )?;
    }
    Ok(output::exit_status(!versions.is_empty()))
}

/// One line: the whole row for the first version or an insert, and otherwise what changed.
fn describe(version: &IndexMap<&str, &Value>, before: Option<&IndexMap<&str, &Value>>) -> String {
    let cell = |column: &str| version.get(column).map(ToString::to_string).unwrap_or_default();
    let op = cell("history_op");
    let before = before.filter(|_| op != "insert");
    let changed = version.iter().filter(|(column, value)| {
        let old = before.and_then(|before| before.get(*column)).unwrap_or(&&Value::Null);
        !HEADING.contains(column) && old != *value
    });
    let changed = changed.map(|(column, value)| format!("  {column}={}", serde_json::json!(value)));
    let (ut, n, at) = (cell("ut"), cell("n"), cell("history_at"));
    format!("{ut:19}  n={n:3} {op}{}  (recorded {at})", changed.collect::<String>())
}
