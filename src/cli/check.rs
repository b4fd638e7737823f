//! `feedkeeper check`: tests the installation.

use std::process::ExitCode;

use serde_json::json;

use super::CliError;
use super::output::{self, say};
use crate::check::{self, Status};
use crate::config::Config;
use crate::db::Database;
use crate::util::text::printable;
use crate::util::wording::counted;

#[derive(clap::Args)]
pub struct Args {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let results = check::run(&config, &Database::new(&config)?).await;
    let [warnings, failures] = [Status::Warning, Status::Failure].map(|it| results.count(it));
    if args.json {
        output::json(&json!({ "ok": failures == 0, "findings": results.0 }))?;
        return Ok(output::exit_status(failures == 0));
    }
    for finding in &results.0 {
        let status = match finding.status {
            Status::Ok => "ok",
            Status::Warning => "warning",
            Status::Failure => "FAILED",
        };
        say!("{status:8}{:12}{}", finding.topic, printable(&finding.message))?;
        for detail in &finding.details {
            say!("{:22}{}", "", printable(detail))?;
        }
    }
    say!("\n{}, {}.", counted(failures, "failure"), counted(warnings, "warning"))?;
    Ok(output::exit_status(failures == 0))
}
