use std::process::ExitCode;

use super::CliError;
use super::output::say;
use crate::catalog::Catalog;
use crate::config::Config;
use crate::db::{Database, Engine, ddl};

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
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Dialect {
    #[value(alias = "mariadb")]
    Mysql,
    Sqlite,
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    match args.command {
        Command::Print { engine } => {
            let engine = match engine {
                Some(Dialect::Mysql) => Engine::MySql,
                Some(Dialect::Sqlite) => Engine::Sqlite,
                None => Database::new(&config)?.engine(),
            };
            say!("{}", ddl::script(engine, &Catalog::built_in()).trim_end())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
