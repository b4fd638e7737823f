//! `feedkeeper schema` and its subcommands.

mod accept;
mod drift;
mod widen;

use std::process::ExitCode;

use super::CliError;
use super::output::say;
use crate::catalog::Catalog;
use crate::config::Config;
use crate::db::{Database, Engine, setup};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the DDL that `run` would use on an empty database
    Print {
        /// [default: that of database.url]
        #[arg(long)]
        engine: Option<Dialect>,
    },
    /// List what the feed has sent that no column holds
    Drift(drift::ListArgs),
    /// Add tables and columns for drift, and fill them from Parsed/
    Accept(accept::Args),
    /// Take entries off the list of drift, without adding anything
    Forget(drift::ForgetArgs),
    /// Print or apply the ALTERs for columns that will one day refuse data
    Widen(widen::Args),
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Dialect {
    #[value(alias = "mariadb")]
    Mysql,
    Sqlite,
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    match args.command {
        Command::Print { engine } => print(engine, &config),
        Command::Drift(args) => drift::list(args, config).await,
        Command::Accept(args) => accept::run(args, config).await,
        Command::Forget(args) => drift::forget(args, config).await,
        Command::Widen(args) => widen::run(args, config).await,
    }
}

fn print(dialect: Option<Dialect>, config: &Config) -> Result<ExitCode, CliError> {
    let engine = match dialect {
        Some(Dialect::Mysql) => Engine::MySql,
        Some(Dialect::Sqlite) => Engine::Sqlite,
        None => Database::new(config)?.engine(),
    };
    say!("{}", setup::script(engine, &Catalog::built_in()).trim_end())?;
    Ok(ExitCode::SUCCESS)
}
