//! `feedkeeper forward`: sends `Parsed/` to another receiver.

use std::path::PathBuf;
use std::process::ExitCode;

use bytesize::ByteSize;
use indicatif::ProgressBar;

use super::output::{self, say};
use super::{CliError, signals, simulate};
use crate::archive::forward::{Forward, ForwardError, Tally};
use crate::config::{Config, Secret};
use crate::sender::Sender;
use crate::spool::period::{Moment, Period};
use crate::util::task::blocking;
use crate::util::wording::{counted, files};

#[derive(clap::Args)]
#[command(after_help = "TIME is when a file arrived, and is written as for `feedkeeper replay`.")]
pub struct Args {
    /// The other receiver, such as https://staging.example.com/
    url: String,
    /// Start with the files that arrived at this time [default: the oldest]
    #[arg(long, value_name = "TIME")]
    from: Option<Moment>,
    /// End with the files that arrived at this time; a date alone means its end
    #[arg(long, value_name = "TIME", conflicts_with = "follow")]
    to: Option<Moment>,
    /// Send at N times the original pace [default: as fast as the receiver answers]
    #[arg(long, value_name = "N", value_parser = simulate::speed)]
    speed: Option<f64>,
    /// Keep sending files as they are archived, and resume where the last --follow stopped
    #[arg(long)]
    follow: bool,
    /// A file with the other receiver's push token
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

impl From<ForwardError> for CliError {
    fn from(error: ForwardError) -> Self {
        match error {
            ForwardError::OwnListener(_) => Self::Usage(error.to_string()),
            _ => Self::Failed(error.into()),
        }
    }
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let usage = |message: &str| CliError::Usage(message.into());
    let period = Period::new(args.from, args.to, &config.feed.time_zone);
    if period.is_backwards() {
        return Err(usage("--from is later than --to. Swap them"));
    }
    let mut sender = Sender::new(&args.url, 1).ok_or_else(|| {
        usage("the receiver's address is not an HTTP URL. Give one such as http://10.0.0.5:8080/")
    })?;
    if let Some(path) = &args.token_file {
        let tokens = Secret::read_lines("--token-file", path)?;
        sender.token = tokens.first().map(|token| token.expose().to_owned());
    }
    let (origin, follow, parsed) = (sender.origin(), args.follow, config.parsed_dir());
    let progress = if follow { ProgressBar::hidden() } else { output::count_bar(0) };
    let stop = signals::stop_token()?;
    let forward = Forward { sender, period, speed: args.speed, follow, progress, stop };
    let Tally { sent, bytes, refused, deleted, damaged_packs, has_gap, stopped_at } =
        blocking(move || forward.run(&config)).await?;

    if sent + refused + deleted + damaged_packs == 0 && stopped_at.is_none() && !follow {
        let when = if period == Period::default() { "" } else { " from that time" };
        say!("Nothing to forward: {} has no file{when}.", parsed.display())?;
    } else {
        say!("Sent {} ({}) to {origin}.", files(sent), ByteSize(bytes))?;
    }
    if refused > 0 {
        say!("It refused {}.", files(refused))?;
    }
    if deleted > 0 {
        say!("Missed {} that had been deleted.", files(deleted))?;
    }
    if damaged_packs > 0 {
        say!("Left out {}.", counted(damaged_packs, "damaged pack"))?;
    }
    if has_gap {
        say!("Other files may have been deleted before they were listed.")?;
    }
    if let Some(time) = stopped_at.filter(|_| !follow) {
        say!("Stopped early. To send the rest, run it again with --from {time}.")?;
    }
    let is_complete = refused + deleted + damaged_packs == 0 && !has_gap && stopped_at.is_none();
    Ok(output::exit_status(follow || is_complete))
}
