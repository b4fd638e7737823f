//! `feedkeeper backup restore --deleted-since` and `--edited-since`: asks, and shows what was put
//! back and what was left.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;

use super::CliError;
use super::output::{self, by_table, row_spinner, say};
use crate::app::App;
use crate::backup::parse_time;
use crate::backup::undo::{Left, TableOutcome, Undo, Undone};
use crate::util::text::printable;
use crate::util::wording::counted;

/// For each table and reason. `--json` lists them all.
const MAX_IDS: usize = 100;

#[derive(clap::Args)]
#[group(skip)]
#[command(group(clap::ArgGroup::new("since").multiple(true)))]
pub struct Options {
    /// Bring back from history, instead, the rows deleted since this time
    #[arg(long, value_name = "TIME", group = "since")]
    deleted_since: Option<String>,
    /// Put back from history, instead, what anything but the feed has changed since this time
    #[arg(long, value_name = "TIME", group = "since")]
    edited_since: Option<String>,
    /// With either of those: write nothing, and show what would be put back
    #[arg(long, requires = "since")]
    dry_run: bool,
}

impl Options {
    pub fn is_asked_for(&self) -> bool {
        self.deleted_since.is_some() || self.edited_since.is_some()
    }
}

#[derive(Serialize)]
struct Report<'a> {
    dry_run: bool,
    #[serde(flatten)]
    undone: &'a Undone,
}

pub async fn run(
    app: &App,
    tables: &[String],
    Options { deleted_since, edited_since, dry_run }: Options,
    yes: bool,
    json: bool,
) -> Result<ExitCode, CliError> {
    let [deleted, edited] =
        [deleted_since, edited_since].map(|text| text.map(|it| parse_time(app, &it)).transpose());
    let undo = Undo::prepare(app, tables, [deleted?, edited?], &row_spinner()).await?;
    for warning in &undo.warnings {
        writeln!(io::stderr(), "{warning}")?;
    }
    let mut undone = undo.forecast();
    if !dry_run {
        if let Some(rows) = rows(&undone, |it| it.overwritten) {
            output::confirm(&format!("Put back the earlier values in {rows}?"), yes)?;
        }
        undone = undo.run(app, &row_spinner()).await?;
    }
    if json {
        output::json(&Report { dry_run, undone: &undone })?;
    } else {
        show(&undone, dry_run)?;
    }
    Ok(output::exit_status(undone.is_whole()))
}

fn rows(undone: &Undone, count: impl Fn(&TableOutcome) -> u64) -> Option<String> {
    let counts = undone.tables.iter().map(|it| (it.table.as_str(), count(it)));
    Some(by_table(counts.filter(|(_, rows)| *rows > 0))).filter(|rows| !rows.is_empty())
}

fn show(undone: &Undone, dry_run: bool) -> io::Result<()> {
    undone.tables.iter().try_for_each(show_table)?;
    let (inserted, overwritten) = (undone.totals.inserted, undone.totals.overwritten);
    let parts = format!("{inserted} inserted, {overwritten} overwritten");
    let is_explained = |it: &TableOutcome| !it.left.is_empty() || !it.own_columns.is_empty();
    match rows(undone, |it| it.put_back) {
        Some(rows) if dry_run => say!("Would put back {rows}: {parts}. Nothing was written.")?,
        Some(rows) => say!("Put back {rows}: {parts}.")?,
        None if undone.tables.iter().any(is_explained) => say!("No row was put back.")?,
        None => say!(
            "History shows nothing to undo. For a table without history, run `feedkeeper replay` \
             after a DELETE, or `feedkeeper replay --overwrite` after an UPDATE."
        )?,
    }
    if undone.totals.still_paused {
        say!("The feed is still paused. Run `feedkeeper resume`.")?;
    }
    Ok(())
}

fn show_table(outcome: &TableOutcome) -> io::Result<()> {
    let table = printable(&outcome.table);
    for (left, ids) in &outcome.left {
        let refusal = printable(outcome.refusal.as_deref().unwrap_or(""));
        let (why, next) = match left {
            Left::WrittenByFeed => ("that the feed wrote after the edit", ""),
            Left::InsertedByHand => (
                "inserted again by something other than the feed",
                " To undo that too, add --edited-since.",
            ),
            Left::Unmarked => (
                "with a version that history has no source for",
                " Run `feedkeeper verify` to see which are wrong.",
            ),
            Left::NewerVersion => (
                "that would go back to an older version",
                " If `n` is wrong, set it back, run this again, and replay the time since the edit.",
            ),
            Left::Pruned => (
                "whose version before the edit was pruned",
                " Run `feedkeeper replay --overwrite`.",
            ),
            Left::Refused => (
                &*format!("that the table refuses ({refusal})"),
                " Remove the cause, and run this again.",
            ),
        };
        say!("{table}: left {} {why}: {}.{next}", counted(ids.len(), "row"), listed(ids))?;
    }
    if !outcome.filled_in.is_empty() {
        say!(
            "{table}: kept deleted values in {} that the feed sent again with NULL or a default: \
             {}. Run `feedkeeper verify` in case it meant those.",
            counted(outcome.filled_in.len(), "row"),
            listed(&outcome.filled_in)
        )?;
    }
    if let Some(id) = outcome.own_columns_row {
        let columns = printable(&Vec::from_iter(outcome.own_columns.iter().cloned()).join(", "));
        say!(
            "{table}: left the changes to your own columns: {columns}. History has their earlier \
             values, as in `feedkeeper history {table} {id}`."
        )?;
    }
    Ok(())
}

fn listed(ids: &BTreeSet<i64>) -> String {
    let more = (ids.len() > MAX_IDS).then(|| "… (--json lists all)".to_owned());
    Vec::from_iter(ids.iter().take(MAX_IDS).map(i64::to_string).chain(more)).join(", ")
}
