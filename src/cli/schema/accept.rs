//! `feedkeeper schema accept`: adds tables and columns for drift.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use serde::Deserialize;
use serde::de::IntoDeserializer;

use crate::app::App;
use crate::catalog::DeclaredType;
use crate::cli::output::{self, say};
use crate::cli::{CliError, signals};
use crate::config::Config;
use crate::ingest::import::Inputs;
use crate::schema::accept::{Accept, Outcome, Plan, Request, RequestItem, TablePlan, Tally};
use crate::util::text::printable;
use crate::util::wording::counted;

#[derive(clap::Args)]
pub struct Args {
    /// TABLE, TABLE.COLUMN, or TABLE.COLUMN=TYPE with one of integer, decimal, datetime, date,
    /// code, text and long_text
    #[arg(value_name = "NAME", value_parser = parse_request, required_unless_present = "all")]
    items: Vec<RequestItem>,
    /// Accept every record and attribute on the list
    #[arg(long)]
    all: bool,
    /// Also fill from these files, archives or folders, such as an imported dump
    #[arg(long, value_name = "PATH")]
    from: Vec<PathBuf>,
    /// Only show what would be added
    #[arg(long)]
    dry_run: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

fn parse_request(text: &str) -> Result<RequestItem, String> {
    let (name, declared) = text.split_once('=').map_or((text, None), |(a, b)| (a, Some(b)));
    let (table, column) = name.split_once('.').map_or((name, None), |(a, b)| (a, Some(b)));
    if table.is_empty() || column == Some("") || (declared.is_some() && column.is_none()) {
        return Err("write TABLE, TABLE.COLUMN or TABLE.COLUMN=TYPE".into());
    }
    let declared =
        declared.map(|it| DeclaredType::deserialize(it.to_lowercase().into_deserializer()));
    let declared = declared.transpose().map_err(|it: serde::de::value::Error| it.to_string())?;
    Ok(RequestItem { table: table.to_owned(), column: column.map(str::to_owned), declared })
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let (app, request) = (App::open(config)?, Request { all: args.all, items: args.items });
    let outcome = if args.dry_run {
        let plan = Plan::make(&mut app.database.connect().await?, &request).await?;
        Outcome { accepted: plan.tables, refused: plan.refused, ..Outcome::default() }
    } else {
        let mut more = Inputs::default();
        for path in &args.from {
            more.add(path)?;
        }
        let (progress, stop) = (output::percent_bar(), signals::stop_token()?);
        Accept { app: &app, more_files: more.found, progress, stop }.run(&request).await?
    };
    if args.json {
        output::json(&outcome)?;
    } else {
        show(&outcome, args.dry_run)?;
    }
    Ok(output::exit_status(outcome.refused.is_empty() && !outcome.tally.interrupted))
}

fn show(outcome: &Outcome, dry_run: bool) -> io::Result<()> {
    for table in &outcome.accepted {
        show_table(table, if dry_run { "Would accept" } else { "Accepted" })?;
    }
    if outcome.accepted.is_empty() && outcome.refused.is_empty() {
        say!("There is nothing to accept.")?;
    } else if !outcome.accepted.is_empty() && !dry_run {
        show_fill(&outcome.tally)?;
        show_still_listed(outcome)?;
    }
    for refusal in &outcome.refused {
        writeln!(io::stderr(), "Refused {}: {}.", printable(&refusal.name), refusal.reason)?;
    }
    Ok(())
}

fn show_table(table: &TablePlan, verb: &str) -> io::Result<()> {
    if table.is_new {
        say!("{verb} table {}", table.name)?;
    }
    for column in &table.columns {
        let index = if column.indexed { ", indexed" } else { "" };
        let there = if column.exists { ", already there" } else { "" };
        say!("{verb} {}.{} ({}{index}{there})", table.name, column.name, column.sql_type)?;
    }
    Ok(())
}

fn show_fill(tally: &Tally) -> io::Result<()> {
    say!("Read {}: {} changed.", counted(tally.files, "file"), counted(tally.changed, "row"))?;
    if tally.damaged_files + tally.unfit_records > 0 {
        let files = counted(tally.damaged_files, "damaged file");
        let records = counted(tally.unfit_records, "record");
        say!("Skipped {files}, and {records} with a value that does not fit:")?;
        tally.notes.iter().try_for_each(|note| say!("  {note}"))?;
    }
    if tally.interrupted {
        say!("Stopped early. Run the same command again to do the rest.")?;
    }
    Ok(())
}

fn show_still_listed(outcome: &Outcome) -> io::Result<()> {
    if outcome.still_listed.is_empty() {
        return Ok(());
    }
    let (names, hosts) = (outcome.still_listed.join(", "), outcome.other_nodes.join(", "));
    say!("Still listed as drift, so that their files are kept: {}.", printable(&names))?;
    if !hosts.is_empty() {
        say!("Other nodes have files of their own. Run this on {} too.", printable(&hosts))?;
    } else if outcome.tally.unfit_records == 0 {
        say!("Some values came in files that are not in Parsed/. Name an import's with --from.")?;
    }
    say!("When you have all that you want of them, run `feedkeeper schema forget`.")
}
