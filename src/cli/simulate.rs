//! `feedkeeper simulate`: plays a seeded match day to a receiver, or into a folder.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use bytesize::ByteSize;
use clap::builder::RangedU64ValueParser;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::civil::DateTime;
use tokio_util::sync::CancellationToken;

use super::CliError;
use crate::simulator::{self, MatchDay, Pace, Plan, Push, SimulateError};

/// Each connection is a thread, and this is far more than the provider opens.
const MAX_CONNECTIONS: u64 = 1024;

#[derive(clap::Args)]
pub struct Args {
    /// The receiver, such as http://127.0.0.1:8080/?token=TOKEN. Never a production one: the
    /// invented records use ids that real ones have too
    #[arg(required_unless_present = "output")]
    url: Option<String>,
    /// The same seed gives the same bytes
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// How many matches the football league plays. Each makes about 400 pushes
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = up_to(Plan::MAX_MATCHES as u64))]
    matches: usize,
    /// The time of the first push, a minute before the first kick-off
    #[arg(long, value_name = "TIME", default_value = "2026-03-21 14:59:00")]
    start: DateTime,
    /// Play N times faster than real time [default: as fast as the receiver answers]
    #[arg(long, value_name = "N", value_parser = speed)]
    speed: Option<f64>,
    /// How many pushes may be under way at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = up_to(MAX_CONNECTIONS))]
    connections: usize,
    /// Stop after N pushes [default: at the end of the day]
    #[arg(long, value_name = "N")]
    pushes: Option<usize>,
    /// Write numbered files into this folder instead of sending
    #[arg(long, value_name = "DIR", conflicts_with_all = ["url", "speed", "connections"])]
    output: Option<PathBuf>,
}

fn up_to(max: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=max)
}

pub(super) fn speed(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|speed| *speed > 0.0).ok_or("give a number above 0, such as 60")
}

pub fn run(args: Args) -> Result<ExitCode, CliError> {
    let day = MatchDay::new(Plan { seed: args.seed, matches: args.matches, start: args.start });
    let pushes = day.take(args.pushes.unwrap_or(usize::MAX));
    let style = ProgressStyle::with_template("{spinner} {human_pos} pushes in {elapsed}");
    let progress =
        ProgressBar::new_spinner().with_style(style.unwrap_or(ProgressStyle::default_spinner()));
    let done = match &args.output {
        Some(folder) => simulator::save(folder, pushes, || progress.inc(1))
            .map(|count| (count, format!("Wrote {count} pushes to {}.", folder.display()))),
        None => {
            let pace = Pace { speed: args.speed, connections: args.connections };
            send(args.url.as_deref().unwrap_or_default(), pushes, &pace, &progress)
        }
    };
    progress.finish_and_clear();
    let (count, summary) = done.map_err(|error| match error {
        SimulateError::NotAUrl => CliError::Usage(error.to_string()),
        error => error.into(),
    })?;
    let mut out = io::stdout();
    writeln!(out, "{summary}")?;
    if args.pushes.is_some_and(|wanted| count < wanted as u64) {
        writeln!(out, "The day has no more pushes than that. Raise --matches for more.")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn send(
    url: &str,
    pushes: impl Iterator<Item = Push>,
    pace: &Pace,
    progress: &ProgressBar,
) -> Result<(u64, String), SimulateError> {
    let simulator::Sent { pushes, bytes, resent, elapsed } =
        simulator::send(url, pushes, pace, &CancellationToken::new(), || progress.inc(1))?;
    let (size, seconds) = (ByteSize(bytes), elapsed.as_secs_f64());
    Ok((
        pushes,
        format!(
            "Sent {pushes} pushes ({size}) in {seconds:.1} s. All were acknowledged, after {resent} resends."
        ),
    ))
}
