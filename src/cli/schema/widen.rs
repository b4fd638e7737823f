//! `feedkeeper schema widen`: prints or applies the ALTERs for narrow columns.

use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;

use crate::app::App;
use crate::cli::CliError;
use crate::cli::output::{self, say};
use crate::config::Config;
use crate::db::Connection;
use crate::schema::widen::sql::Plan;
use crate::schema::widen::{self, Failed};
use crate::util::wording::counted;

const NOTHING: &str = "No column needs widening.";

#[derive(clap::Args)]
pub struct Args {
    /// Widen only these, and text to MEDIUMTEXT [default: all, to the table reference's types]
    #[arg(value_name = "TABLE.COLUMN")]
    columns: Vec<String>,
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

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let app = App::open(config)?;
    let mut connection = app.database.connect().await?;
    let plan = widen::sql::plan(&mut connection, &args.columns).await?;
    let mut outcome = Outcome { plan, ..Outcome::default() };
    if args.apply {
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
    Ok(say!("{}", widen::sql::script(connection, plan).await?.trim_end())?)
}

async fn apply(app: &App, outcome: &mut Outcome, quiet: bool) -> Result<(), CliError> {
    let progress = output::count_bar(outcome.plan.tables.len() as u64);
    outcome.failed = widen::apply(app, &mut outcome.plan, &progress).await?;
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
    outcome.retried = widen::retry_unblocked(app, &outcome.plan).await?;
    if !quiet && !outcome.retried.is_empty() {
        say!("Moved {} from Error/ back to the inbox.", counted(outcome.retried.len(), "file"))?;
    }
    Ok(())
}
