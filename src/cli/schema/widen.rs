use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;

use crate::app::App;
use crate::cli::CliError;
use crate::cli::output::{self, counted, say};
use crate::config::Config;
use crate::db::widen::{self, Plan};
use crate::db::{Connection, setup};
use crate::ops;

const NOTHING: &str = "No column needs widening.";

#[derive(clap::Args)]
pub struct Args {
    /// Run the ALTERs, each of which copies its table, and retry the files that they unblock
    #[arg(long)]
    apply: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Outcome {
    #[serde(flatten)]
    plan: Plan,
    failed: Vec<Failed>,
    retried: Vec<String>,
}

#[derive(Serialize)]
struct Failed {
    table: String,
    error: String,
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let app = App::open(config)?;
    let mut connection = app.database.connect().await?;
    let plan = widen::plan(&mut connection).await?;
    let mut outcome = Outcome { plan, ..Outcome::default() };
    if args.apply {
        setup::create_missing(&mut connection).await?;
        drop(connection);
        apply(&app, &mut outcome, args.json).await?;
    } else if !args.json {
        print(&mut connection, &outcome.plan).await?;
    }
    if args.json {
        output::json(&outcome)?;
    } else if !outcome.plan.tied.is_empty() {
        writeln!(
            io::stderr(),
            "A foreign key keeps these as they are: {}. Drop it, run this again, and add it back.",
            outcome.plan.tied.join(", ")
        )?;
    }
    Ok(output::exit_status(outcome.failed.is_empty()))
}

async fn print(connection: &mut Connection, plan: &Plan) -> Result<(), CliError> {
    if plan.tables.is_empty() {
        return Ok(say!("-- {NOTHING}")?);
    }
    say!("-- Each ALTER copies its table. `feedkeeper schema widen --apply` runs them, and")?;
    say!("-- retries the files that they unblock, also after this script has been run by hand.")?;
    Ok(say!("{}", widen::script(connection, plan).await?.trim_end())?)
}

/// A table that cannot be altered does not hold back the others.
async fn apply(app: &App, outcome: &mut Outcome, quiet: bool) -> Result<(), CliError> {
    let progress = output::count_bar(outcome.plan.tables.len() as u64);
    for table in std::mem::take(&mut outcome.plan.tables) {
        progress.set_message(format!("Copying {}", table.table));
        let applied = ops::widen::apply(app, &table).await;
        progress.inc(1);
        match applied {
            Ok(()) => outcome.plan.tables.push(table),
            Err(error) => {
                outcome.failed.push(Failed { table: table.table, error: error.to_string() });
            }
        }
    }
    progress.finish_and_clear();
    if !quiet {
        for table in &outcome.plan.tables {
            say!("Widened {} of {}.", counted(table.columns.len(), "column"), table.table)?;
        }
        for Failed { table, error } in &outcome.failed {
            writeln!(io::stderr(), "Could not widen {table}: {error}")?;
        }
        if outcome.plan.tables.is_empty() && outcome.failed.is_empty() {
            say!("{NOTHING}")?;
        }
    }
    outcome.retried = ops::widen::retry_unblocked(app, &outcome.plan).await?;
    if !quiet && !outcome.retried.is_empty() {
        say!("Moved {} from Error/ back to the inbox.", counted(outcome.retried.len(), "file"))?;
    }
    Ok(())
}
