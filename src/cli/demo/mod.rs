//! The daemon with every feature on, and a simulated provider pushing to it.

pub mod sql;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::output::say;
use super::{CliError, run, signals};
use crate::app::App;
use crate::config::{Config, Report, Statistics};
use crate::daemon::Addresses;
use crate::db::{self, Database};
use crate::simulator::{self, MatchDay, Pace, Plan, Push};
use crate::spool::write_atomically;
use crate::util::task::blocking;

/// A full round of a league of twenty clubs.
const MATCHES: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// How many times faster than real time the matches are played
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    speed: u32,
}

/// Saved in the data folder, so that the next demo continues the match day.
#[derive(Serialize, Deserialize)]
struct Progress {
    start: DateTime,
    pushes_sent: usize,
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let stop = signals::stop_token()?;
    let folder = config.data_dir.join("demo");
    let progress = prepare(&config, &folder).await?;
    let config = with_every_feature(config, &folder)?;
    let (database, token) = (Database::new(&config)?, config.push.token.first().cloned());
    let scheme = if config.push.tls_cert.is_some() { "https" } else { "http" };
    let daemon = run::bind(config)?;

    let mut url = url::Url::parse(&format!("{scheme}://{}/", daemon.addresses().push))
        .map_err(|_| simulator::SimulateError::NotAUrl)?;
    print_welcome(daemon.addresses(), url.as_str(), &database)?;
    if let Some(token) = token {
        url.query_pairs_mut().append_pair("token", token.expose());
    }
    let provider = stop.clone();
    let provider = blocking(move || {
        play(url.as_str(), progress, &folder, args.speed, &provider)
            .inspect_err(|_| provider.cancel())
    });
    let (served, played) = tokio::join!(daemon.run(stop), provider);
    served?;
    played.map(|()| ExitCode::SUCCESS)
}

async fn prepare(config: &Config, folder: &Path) -> Result<Progress, CliError> {
    let mut connection = App::open(config.clone())?.database.connect().await?;
    let saved =
        fs::read(progress_file(folder)).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let saved = match (sql::holds_events(&mut connection).await?, saved) {
        (true, None) => {
            return Err(CliError::Usage(
                "this database already holds events, which the demo would overwrite with invented \
                 ones. Run the demo in an empty folder, or on an empty database"
                    .into(),
            ));
        }
        (has_played, saved) => saved.filter(|_| has_played),
    };
    db::setup::create_missing(&mut connection).await?;
    sql::create_league_table(&mut connection).await?;
    let now = config.feed.time_zone.to_datetime(Timestamp::now());
    let progress = saved.unwrap_or(Progress { start: now, pushes_sent: 0 });
    fs::create_dir_all(folder)?;
    progress.save(folder)?;
    Ok(progress)
}

/// Turns on the features that the settings have not configured themselves.
fn with_every_feature(mut config: Config, folder: &Path) -> Result<Config, CliError> {
    let example = |name: &str, sql: &str| {
        let path = folder.join(name);
        write_atomically(&path, sql.as_bytes()).map(|()| path)
    };
    let script =
        example("league_table.sql", include_str!("../../../schema/examples/league_table.sql"))?;
    let track = ["event", "event_participants", "result"].map(String::from).into();
    config.statistics.get_or_insert(Statistics { script, track, ..Statistics::default() });
    config.backup.get_or_insert_default();
    config.changes.get_or_insert_default();
    if config.reports.is_empty() {
        let report = |name: &str, title: &str, seconds, query| Report {
            name: name.into(),
            title: Some(title.into()),
            every: Duration::from_secs(seconds),
            query,
            ..Report::default()
        };
        let hot = example("whats_hot.sql", include_str!("../../../schema/examples/whats_hot.sql"))?;
        let scores =
            example("scoreboard.sql", include_str!("../../../schema/examples/scoreboard.sql"))?;
        config.reports = vec![
            report("whats-hot", "What's hot", 5, hot),
            report("scoreboard", "Scores", 1, scores),
        ];
    }
    Ok(config)
}

fn print_welcome(
    Addresses { admin, .. }: Addresses,
    push: &str,
    database: &Database,
) -> std::io::Result<()> {
    say!(
        "A simulated match day is being pushed to feedkeeper. Ctrl-C stops it.

  Console     http://{admin}/
  Database    {database}
  Scores      curl http://{admin}/reports/scoreboard.json
  A match     curl http://{admin}/api/matches/1
  What's hot  curl http://{admin}/reports/whats-hot.xml
  Changes     curl -N http://{admin}/api/changes/stream?table=result
  Your push   curl {push} -d '<spocosy><sport id=\"99\" name=\"Curling\"/></spocosy>'
  Also try    feedkeeper status, feedkeeper history event 1, feedkeeper backup verify
"
    )
}

fn play(
    url: &str,
    progress: Progress,
    folder: &Path,
    speed: u32,
    stop: &CancellationToken,
) -> Result<(), CliError> {
    let day = MatchDay::new(Plan { seed: 1, matches: MATCHES, start: progress.start });
    let mut rest = day.skip(progress.pushes_sent).peekable();
    let resumed_at = rest.peek().map_or(Duration::ZERO, |push| push.at);
    let rest = rest.map(|push| Push { at: push.at.saturating_sub(resumed_at), ..push });
    let (pace, sent) = (
        Pace { speed: Some(speed.into()), connections: 1 },
        AtomicUsize::new(progress.pushes_sent),
    );
    let outcome =
        simulator::send(url, rest, &pace, stop, || _ = sent.fetch_add(1, Ordering::Relaxed));
    Progress { pushes_sent: sent.into_inner(), ..progress }.save(folder)?;
    if !stop.is_cancelled() {
        outcome?;
        tracing::info!(
            "the match day is over; the daemon runs on. For another, start in an empty folder"
        );
    }
    Ok(())
}

impl Progress {
    fn save(&self, folder: &Path) -> Result<(), CliError> {
        Ok(write_atomically(
            &progress_file(folder),
            serde_json::json!(self).to_string().as_bytes(),
        )?)
    }
}

fn progress_file(folder: &Path) -> PathBuf {
    folder.join("bookmark.json")
}
