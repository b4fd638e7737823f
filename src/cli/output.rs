//! Output that the commands share: text, JSON, progress bars and confirmation.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::CliError;
use crate::util::text::printable_json;
use crate::util::wording::counted;

/// Like `println!`, but returns errors. A closed pipe, as after `head`, is not an error.
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write as _;
        writeln!(std::io::stdout(), $($text)*).or_else(|error| match error.kind() {
            std::io::ErrorKind::BrokenPipe => Ok(()),
            _ => Err(error),
        })
    }};
}
pub(super) use say;

pub fn json(value: &impl Serialize) -> io::Result<()> {
    say!("{}", printable_json(&serde_json::to_string_pretty(value)?))
}

pub fn exit_status(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// `2 rows of event, 1 row of result`.
pub fn by_table<'a>(counts: impl IntoIterator<Item = (&'a str, u64)>) -> String {
    let parts =
        counts.into_iter().map(|(table, rows)| format!("{} of {table}", counted(rows, "row")));
    parts.collect::<Vec<_>>().join(", ")
}

/// Shows progress without a total, because counting the rows first would be slow.
pub fn row_spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg}: {human_pos} rows");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_spinner());
    ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear)
}

/// A progress bar. It is drawn only on a terminal.
pub fn bytes_bar(total: u64) -> ProgressBar {
    bar(total, "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")
}

pub fn count_bar(total: u64) -> ProgressBar {
    bar(total, "{msg} {wide_bar} {human_pos}/{human_len}, {eta} left")
}

/// For work whose steps count different things.
pub fn percent_bar() -> ProgressBar {
    bar(0, "{msg} {wide_bar} {percent}%, {eta} left")
}

fn bar(total: u64, template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// Asks before something that cannot be undone, unless `--yes` was given. Anything but yes fails.
pub fn confirm(question: &str, yes: bool) -> Result<(), CliError> {
    if yes {
        return Ok(());
    }
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    if !io::stdin().is_terminal() {
        writeln!(io::stderr())?;
    }
    match answer.trim().to_ascii_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(CliError::Failed("not confirmed. Answer y, or pass --yes".into())),
    }
}
