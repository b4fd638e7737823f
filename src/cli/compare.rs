//! `feedkeeper compare`: compares the feed tables with those of another database.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use super::output::{self, say};
use super::{CliError, Failure};
use crate::catalog::Value;
use crate::config::{Config, ConfigError, Secret};
use crate::db::Database;
use crate::takeover::compare::{self, CompareError, Difference, Options, Report, TableReport};
use crate::util::text::printable;
use crate::util::wording::counted;

impl Failure for CompareError {}

#[derive(clap::Args)]
pub struct Args {
    /// The other database, written as database.url is
    #[arg(required_unless_present = "url_file", conflicts_with = "url_file")]
    url: Option<String>,
    /// A file that holds that URL, which keeps its password out of the process list
    #[arg(long, value_name = "FILE")]
    url_file: Option<PathBuf>,
    /// Compare only this table; may be repeated
    #[arg(long = "table", value_name = "TABLE")]
    tables: Vec<String>,
    /// This database holds only a part of the feed: ignore rows and values that it lacks
    #[arg(long)]
    partial: bool,
    /// The other database deletes old rows: ignore rows that it lacks
    #[arg(long)]
    purged: bool,
    /// Ignore rows whose ut is before this time on both sides
    #[arg(long, value_name = "TIME", value_parser = parse_ut)]
    since: Option<String>,
    /// Ignore rows whose ut is this time or later on either side
    #[arg(long, value_name = "TIME", value_parser = parse_ut)]
    until: Option<String>,
    /// How many differences to name for each table
    #[arg(long, value_name = "COUNT", default_value_t = 10)]
    examples: usize,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

/// `ut` has no zone, so a time with an offset would be misread.
fn parse_ut(text: &str) -> Result<String, &'static str> {
    let time = text.parse::<jiff::civil::DateTime>().ok();
    let time = time.filter(|_| text.parse::<jiff::Timestamp>().is_err());
    let time = time.ok_or("write it as ut is stored: 2026-03-20 or \"2026-03-20 17:00:00\"")?;
    Ok(time.strftime("%F %T").to_string())
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let (here, there) = (Database::new(&config)?, other_database(&args, config)?);
    let Args { tables, partial, purged, since, until, examples, .. } = args;
    let options = Options { tables, partial, purged, since, until, examples };
    let report = compare::run([&here, &there], &options, &output::count_bar(0)).await?;
    if args.json {
        output::json(&report)?;
    } else {
        show(&report)?;
    }
    Ok(output::exit_status(report.equal))
}

fn other_database(args: &Args, mut config: Config) -> Result<Database, CliError> {
    let url = match &args.url_file {
        Some(path) => std::fs::read_to_string(path)
            .map_err(|source| CliError::Unreadable { path: path.clone(), source })?,
        None => args.url.clone().unwrap_or_default(),
    };
    config.database.url = Some(Secret::new(url.trim_start_matches('\u{feff}').trim()));
    Database::new(&config).map_err(|error| match error {
        ConfigError::Invalid { problem, .. } => {
            CliError::Usage(format!("the address of the other database {problem}"))
        }
        other => other.into(),
    })
}

fn show(report: &Report) -> io::Result<()> {
    say!("here:  {}\nthere: {}\n", report.here, report.there)?;
    for table in &report.tables {
        if table.differences() > 0 {
            show_table(table)?;
        }
        if !table.not_compared.is_empty() {
            say!("{}: only one side has {}", table.table, table.not_compared.join(", "))?;
        }
    }
    let rows = counted(report.tables.iter().map(|table| table.rows).sum::<u64>(), "row");
    let tables = counted(report.tables.len(), "table");
    match report.tables.iter().map(TableReport::differences).sum::<u64>() {
        0 => say!("Compared {rows} in {tables}: no differences."),
        found => say!("Compared {rows} in {tables}: {}.", counted(found, "difference")),
    }
}

fn show_table(table: &TableReport) -> io::Result<()> {
    let TableReport { different, only_here, only_there, .. } = table;
    let rows = counted(table.rows, "row");
    say!(
        "{}: of {rows}, {different} different, {only_here} only here, {only_there} only there",
        table.table
    )?;
    if !table.columns.is_empty() {
        let columns = table.columns.iter().map(|(column, rows)| format!("{column} ({rows})"));
        say!("  columns: {}", columns.collect::<Vec<_>>().join(", "))?;
    }
    for example in &table.examples {
        match example {
            Difference::OnlyHere { id } => say!("  id {id}: only here")?,
            Difference::OnlyThere { id } => say!("  id {id}: only there")?,
            Difference::Different { id, columns } => {
                for cells in columns {
                    let (here, there) = (quoted(&cells.here), quoted(&cells.there));
                    say!("  id {id}: {} is {here} here, {there} there", cells.column)?;
                }
            }
        }
    }
    match table.differences() - table.examples.len() as u64 {
        0 => Ok(()),
        more => say!("  and {more} more"),
    }
}

fn quoted(value: &Value) -> String {
    value.as_text().map_or_else(|| value.to_string(), |text| format!("\"{}\"", printable(text)))
}
