//! `feedkeeper import`: loads files from anywhere, and leaves them in place.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use super::output::{self, say};
use super::replay::show_failed;
use super::{CliError, signals};
use crate::app::App;
use crate::config::Config;
use crate::ingest::import::{Import, Inputs, Tally};
use crate::ingest::loader::Purpose;
use crate::util::text::printable;
use crate::util::wording::counted;

const NOTHING_FOUND: &str = "found no .xml, .xml.gz or .tar.gz file there. Check the path";
/// Enough to see what kind of files they are.
const MAX_LISTED: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Feed files of any size, plain or gzip, .tar.gz archives of them, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// For an initial dump: check it first, then commit it in pieces between live batches.
    /// Run it again to resume
    #[arg(long)]
    chunked: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let mut inputs = Inputs::default();
    for path in &args.paths {
        inputs.add(path)?;
    }
    if inputs.found.is_empty() {
        report_left_out(&inputs.left_out)?;
        return Err(CliError::Failed(NOTHING_FOUND.into()));
    }
    let progress = output::bytes_bar(0);
    let mut import =
        Import::start(&App::open(config)?, Purpose::Import, progress, signals::stop_token()?)
            .await?;
    import.load_inputs(inputs, args.chunked).await?;
    import.progress.finish_and_clear();
    report("Imported", &import.tally, args.json)
}

pub fn report(verb: &str, tally: &Tally, as_json: bool) -> Result<ExitCode, CliError> {
    let status = output::exit_status(tally.failed.is_empty() && !tally.interrupted);
    if as_json {
        output::json(tally)?;
        return Ok(status);
    }
    show_failed(&tally.failed)?;
    report_left_out(&tally.left_out)?;
    let (files, records) = (counted(tally.files, "file"), counted(tally.records, "record"));
    say!("{verb} {files}: {records}, {} changed.", counted(tally.changed, "row"))?;
    if tally.skipped_records > 0 {
        say!(
            "Skipped {}; see `feedkeeper errors list`.",
            counted(tally.skipped_records, "bad record")
        )?;
    }
    if !tally.failed.is_empty() {
        say!("{} failed.", counted(tally.failed.len(), "file"))?;
    }
    if tally.interrupted {
        say!("Stopped early. Run the same command again to do the rest.")?;
    }
    Ok(status)
}

fn report_left_out(paths: &[String]) -> io::Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let mut out = io::stderr();
    let count = counted(paths.len(), "file");
    writeln!(
        out,
        "Left out {count}, since only .xml, .xml.gz and .tar.gz files are searched for:"
    )?;
    for path in paths.iter().take(MAX_LISTED) {
        writeln!(out, "  {}", printable(path))?;
    }
    if paths.len() > MAX_LISTED {
        writeln!(out, "  and {} more, which --json lists", paths.len() - MAX_LISTED)?;
    }
    writeln!(out, "If one holds a feed, unpack it or name it on the command line.")
}
