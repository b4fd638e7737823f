//! `feedkeeper errors`: the files in `Error/`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use bytesize::ByteSize;
use indexmap::IndexMap;
use indicatif::ProgressIterator;

use super::CliError;
use super::output::{self, say};
use crate::app::App;
use crate::config::Config;
use crate::feed::Line;
use crate::ingest::errors::{self, Action, Detail, Entry, Group};
use crate::spool::Spool;
use crate::status::{LastPause, is_running};
use crate::util::text::printable;
use crate::util::wording::counted;

/// Several causes then fit on one screen.
const FILES_PER_CAUSE: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the files, grouped by cause
    List {
        /// List every file on a terminal too, and not only the latest of each cause
        #[arg(long)]
        all: bool,
        /// Only the files with this cause
        #[arg(long, value_name = "ID")]
        cause: Option<String>,
    },
    /// Print a file's reason, and each fault in its context
    Show {
        #[command(flatten)]
        files: Selection,
        /// Lines to show on each side of the faulty one
        #[arg(long, short = 'C', value_name = "LINES", default_value_t = errors::DEFAULT_CONTEXT_LINES)]
        context: usize,
    },
    /// Move files back into the inbox, to be loaded again
    Retry {
        #[command(flatten)]
        files: Selection,
    },
    /// Delete files and their reasons
    Discard {
        #[command(flatten)]
        files: Selection,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Selection {
    /// Names of files in Error/, or paths to them
    #[arg(value_name = "FILE")]
    names: Vec<PathBuf>,
    /// Every file in Error/
    #[arg(long)]
    all: bool,
    /// Every file with this cause, by the id that `errors list` prints
    #[arg(long, value_name = "ID")]
    cause: Option<String>,
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let spool = Spool::open(&config)?;
    match args.command {
        Command::List { all, cause } => {
            let whole = all || cause.is_some() || !io::stdout().is_terminal();
            list(with_cause(&spool, cause.as_deref())?, whole, args.json)
        }
        Command::Show { files, context } => {
            show(&spool, &files.resolve(&spool, &config)?, context, args.json)
        }
        Command::Retry { files } => {
            let entries = files.resolve(&spool, &config)?;
            let (is_any, status) =
                (!entries.is_empty(), act(&spool, Action::Retry, entries, args.json)?);
            // Without a usable database.url there is no daemon to ask about.
            if let Some(why) = App::open(config).ok().filter(|_| is_any).as_ref().and_then(obstacle)
            {
                writeln!(io::stderr(), "{why}")?;
            }
            Ok(status)
        }
        Command::Discard { files, yes } => {
            let entries = files.resolve(&spool, &config)?;
            // Like rm, this asks only on a terminal.
            if !entries.is_empty() && io::stdin().is_terminal() {
                for Group { cause, files, .. } in errors::grouped(entries.clone()) {
                    writeln!(
                        io::stderr(),
                        "{}: {}",
                        counted(files.len(), "file"),
                        printable(&cause)
                    )?;
                }
                let question = format!("Delete {} for good?", counted(entries.len(), "file"));
                output::confirm(&question, yes)?;
            }
            act(&spool, Action::Discard, entries, args.json)
        }
    }
}

/// Why retried files are not loaded now.
fn obstacle(app: &App) -> Option<&'static str> {
    if !is_running(app) {
        return Some("No daemon is running, so they wait until one starts.");
    }
    LastPause::read(app)
        .paused
        .then_some("The feed is paused, so they wait for `feedkeeper resume`.")
}

impl Selection {
    /// Fails if any name does not exist, so that a typo changes nothing.
    fn resolve(&self, spool: &Spool, config: &Config) -> Result<Vec<Entry>, CliError> {
        if self.names.is_empty() {
            return with_cause(spool, self.cause.as_deref());
        }
        let folder = config.error_dir().canonicalize()?;
        let mut entries = IndexMap::new();
        for path in &self.names {
            let entry = errors::named(spool, &name_in(&folder, path))?;
            entries.insert(entry.name.clone(), entry);
        }
        Ok(entries.into_values().collect())
    }
}

/// A `.reason.txt` selects its file, so that `Error/*` works. A path in any other folder is
/// returned whole, and so matches no file.
fn name_in(folder: &Path, path: &Path) -> String {
    let inside = path.parent().and_then(|it| it.canonicalize().ok()).is_some_and(|it| it == folder);
    let name = path.file_name().filter(|_| inside).unwrap_or(path.as_os_str()).to_string_lossy();
    name.strip_suffix(".reason.txt").unwrap_or(&name).to_owned()
}

fn with_cause(spool: &Spool, cause: Option<&str>) -> Result<Vec<Entry>, CliError> {
    let Some(id) = cause else { return Ok(errors::list(spool)?) };
    let entries = errors::with_cause(spool, id)?;
    if entries.is_empty() {
        let id = printable(id);
        let problem = format!("no file has cause {id}. Take an id from `feedkeeper errors list`");
        return Err(CliError::Failed(problem.into()));
    }
    Ok(entries)
}

fn list(entries: Vec<Entry>, whole: bool, as_json: bool) -> Result<ExitCode, CliError> {
    if as_json {
        output::json(&entries)?;
    } else if entries.is_empty() {
        say!("Error/ is empty.")?;
    } else {
        let files = counted(entries.len(), "file");
        let groups = errors::grouped(entries);
        // The latest cause is printed last, next to the prompt.
        for group in groups.iter().rev() {
            print_group(group, if whole { usize::MAX } else { FILES_PER_CAUSE })?;
        }
        let causes = counted(groups.len(), "cause");
        say!("{files}, {causes}. `feedkeeper errors show FILE` shows a fault in its context.")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn print_group(group: &Group, max: usize) -> io::Result<()> {
    let Group { id, cause, advice, files, .. } = group;
    say!("Cause {id}, {}: {}", counted(files.len(), "file"), printable(cause))?;
    say!("  {}", printable(advice))?;
    let (earlier, latest) = files.split_at(files.len().saturating_sub(max));
    if !earlier.is_empty() {
        let earlier = counted(earlier.len(), "earlier file");
        say!("  ({earlier}: `feedkeeper errors list --cause {id}`)")?;
    }
    for file in latest {
        let line = format!("{:.0}  {}  {}", file.rejected_at, file.name, file.location);
        say!("  {}", printable(line.trim_end()))?;
    }
    say!()
}

fn show(
    spool: &Spool,
    entries: &[Entry],
    context: usize,
    as_json: bool,
) -> Result<ExitCode, CliError> {
    let mut details = Vec::new();
    let mut all_read = true;
    for (index, entry) in entries.iter().enumerate() {
        match errors::show(spool, &entry.name, context) {
            Ok(detail) if as_json => details.push(detail),
            Ok(detail) => print_detail(&detail, index == 0)?,
            Err(error) => {
                all_read = false;
                writeln!(io::stderr(), "error: {error}")?;
            }
        }
    }
    if as_json {
        output::json(&details)?;
    } else if entries.is_empty() {
        say!("Error/ is empty.")?;
    }
    Ok(output::exit_status(all_read))
}

fn print_detail(detail: &Detail, first: bool) -> io::Result<()> {
    if !first {
        say!()?;
    }
    let Entry { size, rejected_at, .. } = detail.entry;
    say!("File: {} ({}, filed {rejected_at:.0})", printable(&detail.path), ByteSize(size))?;
    for line in errors::with_current_advice(&detail.reason).lines() {
        say!("{}", printable(line))?;
    }
    detail.faults.iter().try_for_each(|excerpt| print_lines(&excerpt.context))?;
    if let Some(unpack) = &detail.unpack {
        let [command, path] = [&unpack.command, &unpack.path].map(|text| printable(text));
        say!("\nThe file is gzip. To fix it, run `{command}`, edit {path}, and retry it.")?;
    }
    Ok(())
}

fn print_lines(lines: &[Line]) -> io::Result<()> {
    let Some(last) = lines.last() else { return Ok(()) };
    let width = last.number.to_string().len();
    let shown = |text: &str| printable(&text.replace('\t', "    "));
    say!()?;
    for Line { number, text, faulty, mark } in lines {
        say!("{} {number:width$} | {}", if *faulty { '>' } else { ' ' }, shown(text))?;
        if let Some(mark) = mark {
            let [indent, length] =
                [&text[..mark.start], &text[mark.clone()]].map(|part| shown(part).chars().count());
            say!("  {:width$} | {}{}", "", " ".repeat(indent), "^".repeat(length.max(1)))?;
        }
    }
    Ok(())
}

fn act(
    spool: &Spool,
    action: Action,
    entries: Vec<Entry>,
    as_json: bool,
) -> Result<ExitCode, CliError> {
    let (count, names) = (entries.len(), entries.into_iter().map(|entry| entry.name));
    let outcome = errors::act(spool, action, names.progress_with(output::count_bar(count as u64)));
    let status = output::exit_status(outcome.failed.is_empty());
    if as_json {
        output::json(&outcome)?;
        return Ok(status);
    }
    for failed in &outcome.failed {
        writeln!(io::stderr(), "error: {}", failed.error)?;
    }
    let files = counted(outcome.done.len(), "file");
    match action {
        _ if count == 0 => say!("Error/ is empty.")?,
        Action::Retry => say!(
            "Moved {files} to the inbox, for the daemon to load. What is still faulty comes back to Error/."
        )?,
        Action::Discard => say!("Discarded {files}.")?,
    }
    if !outcome.gone.is_empty() {
        say!("{} had been retried or discarded meanwhile.", counted(outcome.gone.len(), "file"))?;
    }
    Ok(status)
}
