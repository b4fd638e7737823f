//! `feedkeeper backup`: verify, repair, restore, prune or claim the backup.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use super::output::{self, by_table, row_spinner, say};
use super::{CliError, undo};
use crate::app::App;
use crate::backup::prune::Archive;
use crate::backup::repair::Repair;
use crate::backup::restore::Restore;
use crate::backup::verify::{self, Finding};
use crate::backup::{self, BackupError, parse_time};
use crate::config::Config;
use crate::db::losses::Lost;
use crate::util::text::printable;
use crate::util::wording::counted;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Compare the backup with the feed tables, and name the rows that differ
    Verify {
        #[command(flatten)]
        only: Tables,
        /// Name at most this many ids for each table and kind of difference
        #[arg(long, value_name = "N", default_value_t = 100)]
        max_ids: usize,
    },
    /// Make the backup equal to the feed tables, and accept the loss of a table or of history
    Repair {
        #[command(flatten)]
        only: Tables,
        /// Do not ask before deleting rows from the backup
        #[arg(long, short)]
        yes: bool,
    },
    /// Rebuild feed tables from the backup
    Restore {
        #[command(flatten)]
        only: Tables,
        #[command(flatten)]
        undo: undo::Options,
        /// Do not ask before overwriting feed rows
        #[arg(long, short)]
        yes: bool,
    },
    /// Move old versions out of history, into an archive file
    Prune {
        #[command(flatten)]
        only: Tables,
        /// Keep all that `history --as-of` needs from this time on
        #[arg(long, value_name = "TIME")]
        before: String,
        /// A new file for the versions, as JSON lines; compressed if its name ends in .gz
        #[arg(long, value_name = "FILE")]
        archive: PathBuf,
        /// Do not ask before deleting the archived versions
        #[arg(long, short)]
        yes: bool,
    },
    /// Take the backup schema over from another database, after the feed database was renamed
    Claim {
        /// Do not ask before taking it over
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(clap::Args)]
struct Tables {
    /// Only these tables [default: all]
    #[arg(value_name = "TABLE")]
    tables: Vec<String>,
}

impl From<BackupError> for CliError {
    fn from(error: BackupError) -> Self {
        match error {
            BackupError::Off
            | BackupError::UnknownTable(_)
            | BackupError::NoHistory(_)
            | BackupError::CannotUndo(_)
            | BackupError::UnreadableTime { .. } => Self::Usage(error.to_string()),
            _ => Self::Failed(error.into()),
        }
    }
}

pub async fn run(Args { action, json }: Args, config: Config) -> Result<ExitCode, CliError> {
    let app = &App::open(config)?;
    match action {
        Action::Verify { only, max_ids } => return verify(app, &only.tables, max_ids, json).await,
        Action::Repair { only, yes } => repair(app, &only.tables, yes, json).await?,
        Action::Restore { only, undo, yes } if undo.is_asked_for() => {
            return undo::run(app, &only.tables, undo, yes, json).await;
        }
        Action::Restore { only, yes, .. } => return restore(app, &only.tables, yes, json).await,
        Action::Claim { yes } => claim(app, yes, json).await?,
        Action::Prune { only, before, archive: path, yes } => {
            let before = parse_time(app, &before)?;
            let archive = Archive::write(app, &only.tables, before, &path, &row_spinner()).await?;
            let (versions, path) = (counted(archive.rows, "version"), path.display());
            if archive.rows > 0 {
                output::confirm(
                    &format!("{path} now holds {versions}. Delete them from history?"),
                    yes,
                )?;
                archive.prune(app, &row_spinner()).await?;
            }
            match archive.rows {
                rows if json => output::json(&json!({ "pruned": rows }))?,
                0 => say!("No version had been replaced by then. No file was written.")?,
                _ => say!("Moved {versions} to {path}.")?,
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn verify(
    app: &App,
    tables: &[String],
    max_ids: usize,
    json: bool,
) -> Result<ExitCode, CliError> {
    let verdict = verify::verify(app, tables, max_ids, &row_spinner()).await?;
    if json {
        output::json(&verdict)?;
        return Ok(output::exit_status(verdict.equal));
    }
    for finding in &verdict.findings {
        for difference in describe_differences(finding) {
            say!("{}", printable(&format!("{}: {difference}", finding.table)))?;
        }
    }
    let (rows, tables) = (counted(verdict.rows, "row"), counted(verdict.tables, "table"));
    if verdict.equal {
        say!("The backup equals the feed tables: {rows} in {tables}.")?;
    } else {
        say!(
            "The backup differs. If the feed tables are right, run `feedkeeper backup repair`; \
             if the backup is, run `feedkeeper backup restore`."
        )?;
    }
    Ok(output::exit_status(verdict.equal))
}

fn describe_differences(finding: &Finding) -> Vec<String> {
    let kinds = [
        (&finding.only_in_feed, "missing from the backup"),
        (&finding.only_in_backup, "only in the backup"),
        (&finding.different, "with different values"),
    ];
    let rows = kinds.into_iter().filter(|(rows, _)| rows.count > 0).map(|(rows, kind)| {
        let more = (rows.count > rows.ids.len() as u64).then(|| "…".to_owned());
        let ids: Vec<_> = rows.ids.iter().map(i64::to_string).chain(more).collect();
        format!("{} {kind}: {}", counted(rows.count, "row"), ids.join(", "))
    });
    let states = [
        (finding.backup_table_missing, "its backup table is missing"),
        (finding.feed_table_missing, "only the backup has it; drop it there, or `restore` it"),
        (
            finding.triggers_out_of_date,
            "its triggers are missing or out of date; `repair` renews them",
        ),
        (
            finding.copy_unfinished,
            "its rows are still being copied; the daemon or `repair` finishes that",
        ),
    ];
    let states = states.into_iter().filter(|(holds, _)| *holds).map(|(_, state)| state.to_owned());
    let columns = finding.columns_only_in_backup.iter().map(|column| {
        format!("only the backup has the column {column}; drop it there, or `restore` adds it back")
    });
    rows.chain(states).chain(columns).collect()
}

async fn repair(app: &App, tables: &[String], yes: bool, json: bool) -> Result<(), CliError> {
    let repair = Repair::prepare(app, tables, &row_spinner()).await?;
    let deletions = repair.deletions();
    if !deletions.is_empty() {
        let question = format!(
            "Only the backup has {}. If the feed lost them, answer no and run \
             `feedkeeper backup restore`. Delete them from the backup?",
            by_table(deletions)
        );
        output::confirm(&question, yes)?;
    }
    let repaired = repair.run(app, &row_spinner()).await?;
    if json {
        return Ok(output::json(&repaired)?);
    }
    let [added, corrected, deleted] =
        [repaired.added, repaired.corrected, repaired.deleted].map(|rows| counted(rows, "row"));
    say!("Repaired the backup: {added} added, {corrected} corrected, {deleted} deleted.")?;
    for loss in &repaired.losses_accepted {
        let history = if loss.kind == Lost::History { "the history of " } else { "" };
        say!("The alert about {history}{} has ended.", printable(&loss.table))?;
    }
    Ok(())
}

async fn claim(app: &App, yes: bool, json: bool) -> Result<(), CliError> {
    let foreign = backup::other_owner(app).await?;
    if let Some(foreign) = &foreign {
        let question = format!(
            "{} is the backup of {}. Overwrite it with this database's rows from now on?",
            foreign.schema,
            foreign.database.as_deref().unwrap_or("another database")
        );
        output::confirm(&printable(&question), yes)?;
        backup::claim(app).await?;
    }
    match foreign {
        _ if json => output::json(&json!({ "claimed": foreign.is_some() }))?,
        Some(_) => say!("The backup is now this database's. Run `feedkeeper backup repair`.")?,
        None => say!("The backup is this database's already.")?,
    }
    Ok(())
}

async fn restore(
    app: &App,
    tables: &[String],
    yes: bool,
    json: bool,
) -> Result<ExitCode, CliError> {
    let restore = Restore::prepare(app, tables, &row_spinner()).await?;
    if !restore.overwrites.is_empty() {
        let rows = by_table(restore.overwrites.iter().map(|(table, rows)| (&**table, *rows)));
        let stale = "The backup is off, so the feed's rows may well be the newer ones. ";
        let warning = if restore.may_be_stale { stale } else { "" };
        output::confirm(&format!("{warning}Overwrite {rows} with the backup's values?"), yes)?;
    }
    let restored = restore.run(app, &row_spinner()).await?;
    let status = output::exit_status(restored.deviations.definitions_refused.is_empty());
    if json {
        return Ok(output::json(&restored).map(|()| status)?);
    }
    let (inserted, overwritten) =
        (counted(restored.inserted, "row"), counted(restored.overwritten, "row"));
    say!("Restored the feed tables: {inserted} put back, {overwritten} overwritten.")?;
    if !restored.columns_added.is_empty() {
        say!("Added back the columns {}.", printable(&restored.columns_added.join(", ")))?;
    }
    if !restored.definitions_restored.is_empty() {
        let tables = printable(&restored.definitions_restored.join(", "));
        say!("Brought back the definition of {tables}.")?;
    }
    if !restored.deviations.columns_kept_wider.is_empty() {
        let columns = printable(&restored.deviations.columns_kept_wider.join(", "));
        say!("Kept a wider type for {columns}, to hold the values that were loaded since.")?;
    }
    for refusal in &restored.deviations.definitions_refused {
        let (table, part) = (printable(&refusal.table), printable(&refusal.part));
        say!(
            "{table} did not take back {part}: {}. Remove the cause and restore it again, or run \
             `feedkeeper backup repair {table}` to keep it as it is.",
            refusal.error
        )?;
    }
    if restored.kept > 0 {
        let kept = counted(restored.kept, "row");
        say!("Kept {kept} that the backup lacks. `feedkeeper backup repair` adds them to it.")?;
    }
    if restored.inserted + restored.overwritten == 0 {
        say!(
            "A DELETE or an UPDATE changes the backup too. To undo one, pass --deleted-since TIME or \
             --edited-since TIME for tables with history. For the others, run `feedkeeper replay` or \
             `feedkeeper replay --overwrite`."
        )?;
    }
    if restored.still_paused {
        say!("The feed is still paused. Run `feedkeeper resume`.")?;
    }
    Ok(status)
}
