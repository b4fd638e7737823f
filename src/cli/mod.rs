//! The command line: one file for each command.

mod backup;
mod changes;
mod check;
mod compare;
mod demo;
mod error;
mod errors;
mod forward;
mod gaps;
mod handback;
mod history;
mod import;
mod inspect;
mod logging;
mod manual;
mod matches;
mod nodes;
mod output;
mod pause;
mod probe;
mod replay;
mod run;
mod schema;
mod signals;
mod simulate;
mod status;
mod undo;
mod verify;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::error::{CliError, Failure};
use crate::config::{self, Config};
use crate::util::temp_dir;

/// Receives SpoCoSy sports data pushes, keeps them safe and loads them into a database.
#[derive(Parser)]
#[command(name = "feedkeeper", version, max_term_width = 100)]
#[command(
    after_help = "Exit status: 0 done, 1 failed or found a difference, 2 wrong usage or settings."
)]
struct Cli {
    /// Settings file [default: ./feedkeeper.toml or /etc/feedkeeper/feedkeeper.toml, if there]
    #[arg(long, short, global = true, value_name = "FILE", env = "FEEDKEEPER_CONFIG")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the daemon
    Run,
    /// Run the daemon with every feature on, fed by a simulated match day
    Demo(demo::Args),
    /// Show whether the feed is alive, how far behind it is, and what is wrong
    Status(status::Args),
    /// Test settings, folders, database and privileges, and say how to fix each
    Check(check::Args),
    /// Stop writing the feed to the database; pushes are still accepted and queued
    Pause,
    /// Resume loading after a pause
    Resume,
    /// List, read, retry or discard the files in Error/
    Errors(errors::Args),
    /// List or dismiss the periods that no push has covered
    Gaps(gaps::Args),
    /// Load files or folders directly, leaving them in place
    Import(import::Args),
    /// Load Parsed/ again, whole or for a time range
    Replay(replay::Args),
    /// Compare the feed tables with Parsed/, and name the rows that are wrong
    Verify(verify::Args),
    /// Send Parsed/ to another receiver, as the provider would
    Forward(forward::Args),
    /// Print a file's records as JSON lines, or its fault
    Inspect(inspect::Args),
    /// Print the DDL, show and accept drift, or widen narrow columns
    Schema(schema::Args),
    /// Verify, repair or restore from the backup schema
    Backup(backup::Args),
    /// Show a row's versions
    History(history::Args),
    /// Print the change log, whole or for a match, or follow it
    Changes(changes::Args),
    /// Print a match as a JSON document
    Match(matches::Args),
    /// Compare the feed tables with those of another database
    Compare(compare::Args),
    /// Leave the waiting files as the provider's kit expects them, to go back to it
    Handback(handback::Args),
    /// Manage the receivers that share the database
    Nodes(nodes::Args),
    /// Push a seeded, simulated match day to a receiver
    Simulate(simulate::Args),
    /// Print a shell's completion script
    Completions(manual::CompletionsArgs),
    /// Print the man page
    Man(manual::ManArgs),
    /// Parse files in a separate process, to find one that crashed the daemon
    #[command(hide = true)]
    Probe(probe::Args),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    dispatch(Cli::parse()).unwrap_or_else(CliError::report)
}

fn dispatch(Cli { config: named, command }: Cli) -> Result<ExitCode, CliError> {
    let load = |file: Option<PathBuf>| {
        Config::load(file.as_deref()).inspect(|config| {
            logging::start(&config.log);
            temp_dir::fall_back_to(&config.data_dir);
        })
    };
    let config = || load(named.clone().or_else(config::default_file));
    // Without this check, these commands would create an empty installation and report success.
    let installed = || match config()? {
        config if config.is_unconfigured() => Err(CliError::Usage(
            "there are no settings here, and no ./data folder. Name the daemon's settings with \
             --config, or run this where the daemon runs"
                .into(),
        )),
        config => Ok(config),
    };
    match command {
        Command::Run => in_runtime(run::run(config()?)),
        // The demo ignores the default settings files. They may be production's, which must not get
        // invented matches.
        Command::Demo(args) => in_runtime(demo::run(args, load(named)?)),
        Command::Status(args) => in_runtime(status::run(args, config()?)),
        Command::Check(args) => in_runtime(check::run(args, config()?)),
        Command::Pause => in_runtime(pause::run(installed()?, true)),
        Command::Resume => in_runtime(pause::run(installed()?, false)),
        Command::Errors(args) => in_runtime(errors::run(args, installed()?)),
        Command::Gaps(args) => in_runtime(gaps::run(args, installed()?)),
        Command::Import(args) => in_runtime(import::run(args, config()?)),
        Command::Replay(args) => in_runtime(replay::run(args, installed()?)),
        Command::Verify(args) => in_runtime(verify::run(args, installed()?)),
        Command::Forward(args) => in_runtime(forward::run(args, installed()?)),
        Command::Inspect(args) => inspect::run(args, &config()?),
        Command::Schema(args) => in_runtime(schema::run(args, config()?)),
        Command::Backup(args) => in_runtime(backup::run(args, config()?)),
        Command::History(args) => in_runtime(history::run(args, config()?)),
        Command::Changes(args) => in_runtime(changes::run(args, installed()?)),
        Command::Match(args) => in_runtime(matches::run(args, installed()?)),
        Command::Compare(args) => in_runtime(compare::run(args, config()?)),
        Command::Handback(args) => in_runtime(handback::run(args, config()?)),
        Command::Nodes(args) => in_runtime(nodes::run(args, config()?)),
        Command::Simulate(args) => simulate::run(args),
        Command::Completions(args) => manual::completions(args),
        Command::Man(args) => manual::man(args),
        Command::Probe(args) => probe::run(args, &config()?),
    }
}

fn in_runtime(
    command: impl Future<Output = Result<ExitCode, CliError>>,
) -> Result<ExitCode, CliError> {
    // Two threads are enough, because parsing and file work run on their own threads.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(command);
    // Any task that is still running only reads ahead, so there is no need to wait for it.
    runtime.shutdown_background();
    outcome
}
