use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use super::output::{self, counted, say};
use super::{CliError, signals};
use crate::app::App;
use crate::config::Config;
use crate::ops::import::{Import, Tally, size};
use crate::spool::feed_files_in;
use crate::text::printable;

#[derive(clap::Args)]
pub struct Args {
    /// Feed files of any size, plain or gzip, or folders to search for them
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
    let mut files = Vec::new();
    for path in &args.paths {
        files.extend(feed_files_in(path)?);
    }
    if files.is_empty() {
        return Err(CliError::Failed("found no .xml or .xml.gz file there. Check the path".into()));
    }
    let passes = if args.chunked { 2 } else { 1 };
    let progress = output::bytes_bar(passes * files.iter().map(|file| size(file)).sum::<u64>());
    let mut import = Import::start(&App::open(config)?, progress, signals::stop_token()?).await?;
    if args.chunked {
        for file in &files {
            import.load_in_chunks(file).await?;
        }
    } else {
        import.load(&files).await?;
    }
    import.progress.finish_and_clear();
    report("Imported", &import.tally, args.json)
}

pub fn report(verb: &str, tally: &Tally, as_json: bool) -> Result<ExitCode, CliError> {
    let status = output::exit_status(tally.failed.is_empty() && !tally.interrupted);
    if as_json {
        output::json(tally)?;
        return Ok(status);
    }
    for failed in &tally.failed {
        writeln!(io::stderr(), "{} failed:\n{}", printable(&failed.path), failed.fault.reason())?;
    }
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
