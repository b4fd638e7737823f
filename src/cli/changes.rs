//! `feedkeeper changes`: prints the change log.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use jiff::tz::TimeZone;

use super::{CliError, Failure};
use crate::changes::{After, Cursor, Entry, Filter, Limits, Log, Missed, ReadError, Reason};
use crate::config::Config;
use crate::db::Database;
use crate::util::text::{printable, printable_json};

const POLL: Duration = Duration::from_millis(100);
const OUTAGE_POLL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(after_help = "Exit status: 1 if entries after the cursor of --after are lost.")]
pub struct Args {
    /// A cursor, `start` or `now` [default: everything that is kept]
    #[arg(long, value_name = "CURSOR")]
    after: Option<After>,
    /// Only the changes to these matches
    #[arg(long = "match", value_name = "ID", value_delimiter = ',')]
    matches: Vec<i64>,
    /// Only the changes to these tables
    #[arg(long = "table", value_name = "TABLE", value_delimiter = ',')]
    tables: Vec<String>,
    /// Only the changes to the rows with these ids, in the tables of --table
    #[arg(long = "id", value_name = "ID", value_delimiter = ',', requires = "tables")]
    ids: Vec<i64>,
    /// Wait for further changes
    #[arg(long, short)]
    follow: bool,
    /// Print each entry as a line of JSON
    #[arg(long)]
    json: bool,
}

impl Failure for ReadError {}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let log = Log::new(&Database::new(&config)?);
    let filter =
        log.resolve(Filter { matches: args.matches, tables: args.tables, ids: args.ids }).await?;
    let limits = Limits { entries: usize::MAX, bytes: usize::MAX };
    let oldest = After::Cursor(Cursor::default());
    let (mut after, mut is_in_outage) = (args.after.unwrap_or(oldest), false);
    // Where the log ended when the command began, so that a busy feed cannot keep it running.
    let end = log.page(After::Now, &filter, limits).await?.next;
    // A restore leaves many resets in a row, and one line says enough.
    let mut is_in_gap = args.after.is_none();
    loop {
        let page = match log.page(after, &filter, limits).await {
            Ok(page) => page,
            Err(ReadError::Missed(missed)) => {
                if !std::mem::replace(&mut is_in_gap, true) {
                    print_reset(missed, args.json)?;
                }
                if args.after.is_some() && !args.follow {
                    return Ok(ExitCode::FAILURE);
                }
                after = After::Cursor(missed.gap_end);
                continue;
            }
            Err(error) if args.follow => {
                if !std::mem::replace(&mut is_in_outage, true) {
                    writeln!(io::stderr(), "{error}. Trying again")?;
                }
                tokio::time::sleep(OUTAGE_POLL).await;
                continue;
            }
            Err(error) => return Err(error.into()),
        };
        let mut lines = String::new();
        for entry in &page.entries {
            lines += &match args.json {
                true => printable_json(&serde_json::to_string(entry).map_err(io::Error::from)?),
                false => printable(&describe(entry, &config.feed.time_zone)),
            };
            lines.push('\n');
        }
        // Unlike `say!`, this ends the command when `head` has closed the pipe.
        io::stdout().write_all(lines.as_bytes())?;
        is_in_gap &= page.entries.is_empty() && page.has_more();
        (after, is_in_outage) = (After::Cursor(page.next), false);
        if !args.follow && (page.next.position() >= end.position() || !page.has_more()) {
            return Ok(ExitCode::SUCCESS);
        }
        if !page.has_more() {
            tokio::time::sleep(POLL).await;
        }
    }
}

fn print_reset(missed: Missed, as_json: bool) -> io::Result<()> {
    match missed.reason {
        _ if as_json => writeln!(io::stdout(), "{}", missed.to_json()),
        reason @ Reason::Bulk => writeln!(io::stdout(), "reset: {reason}"),
        _ => writeln!(io::stdout(), "reset: {missed}"),
    }
}

fn describe(entry: &Entry, zone: &TimeZone) -> String {
    let Entry { table, id, cursor, .. } = entry;
    let at = zone.to_datetime(entry.at).strftime("%F %T%.3f");
    let mut parts = vec![format!("{at}  {table} {id}"), entry.op.as_str().to_owned()];
    parts.extend(entry.match_id.map(|id| format!("match={id}")));
    parts.extend(entry.previous_match.map(|id| format!("previous_match={id}")));
    parts.extend(entry.n.map(|n| format!("n={n}")));
    parts.extend(entry.del.then(|| "del=yes".to_owned()));
    parts.extend(entry.values.iter().map(|(name, it)| format!("{name}={}", serde_json::json!(it))));
    parts.extend(entry.omitted.iter().map(|name| format!("{name}=(too long)")));
    parts.push(format!("({}, cursor {cursor})", entry.file.as_deref().unwrap_or("no file")));
    parts.join("  ")
}
