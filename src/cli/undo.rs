//! `feedkeeper backup restore --edited-since`: asks, and shows what was put back and what was left.

use std::io::{self, Write};
use std::process::ExitCode;

use serde_json::json;

use super::CliError;
use super::backup::{by_table, row_spinner};
use super::output::{self, say};
use crate::app::App;
use crate::backup::undo::{Left, TableOutcome, Undo};
use crate::backup::{self, parse_time};
use crate::util::text::printable;
use crate::util::wording::counted;

/// For each table and reason. `--json` lists them all.
const MAX_IDS: usize = 100;

pub struct Options {
    pub dry_run: bool,
    pub yes: bool,
    pub json: bool,
}

pub async fn run(
    app: &App,
    tables: &[String],
    since: &str,
    Options { dry_run, yes, json }: Options,
) -> Result<ExitCode, CliError> {
    let since = parse_time(app, since)?;
    let undo = Undo::prepare(app, tables, since, &row_spinner()).await?;
    for warning in backup::pruned_since(app, tables, since).await? {
        writeln!(io::stderr(), "{warning}")?;
    }
    let mut outcomes = undo.forecast();
    if let Some(rows) = rows_put_back(&outcomes).filter(|_| !dry_run) {
        output::confirm(&format!("Put back the earlier values in {rows}?"), yes)?;
        outcomes = undo.run(app, &row_spinner()).await?;
    }
    if json {
        output::json(&json!({ "dry_run": dry_run, "tables": outcomes }))?;
    } else {
        outcomes.iter().try_for_each(show_left)?;
        match rows_put_back(&outcomes) {
            Some(rows) if dry_run => say!("Would put back {rows}. Nothing was written.")?,
            Some(rows) => say!("Put back {rows}.")?,
            None => say!(
                "No edit to put back. For a table without history, run \
                 `feedkeeper replay --overwrite`."
            )?,
        }
    }
    Ok(output::exit_status(outcomes.iter().all(|table| table.refusal.is_none())))
}

fn rows_put_back(outcomes: &[TableOutcome]) -> Option<String> {
    let counts = outcomes.iter().map(|it| (it.table.as_str(), it.put_back));
    Some(by_table(counts.filter(|(_, rows)| *rows > 0))).filter(|rows| !rows.is_empty())
}

fn show_left(outcome: &TableOutcome) -> io::Result<()> {
    let table = printable(&outcome.table);
    for (left, ids) in &outcome.left {
        let why = match left {
            Left::WrittenByFeed => "that the feed wrote after the edit".into(),
            Left::Unmarked => "with a version that history has no source for".into(),
            Left::NewerVersion => "that would go back to an older version".into(),
            Left::Pruned => "whose version before the edit was pruned".into(),
            Left::Refused => {
                format!("that the table refuses ({})", outcome.refusal.as_deref().unwrap_or(""))
            }
        };
        let more = (ids.len() > MAX_IDS).then(|| "… (--json lists all)".to_owned());
        let listed: Vec<_> = ids.iter().take(MAX_IDS).map(i64::to_string).chain(more).collect();
        say!("{table}: left {} {why}: {}", counted(ids.len(), "row"), listed.join(", "))?;
    }
    if !outcome.own_columns.is_empty() {
        let columns = printable(&Vec::from_iter(outcome.own_columns.iter().cloned()).join(", "));
        say!("{table}: left the changes to your own columns: {columns}")?;
    }
    Ok(())
}
