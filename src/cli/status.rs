//! `feedkeeper status`: prints the status.

use std::process::ExitCode;
use std::time::Duration;

use bytesize::ByteSize;
use indicatif::HumanCount;
use jiff::Timestamp;

use super::CliError;
use super::output::{self, say};
use crate::app::App;
use crate::config::Config;
use crate::ingest::subscriptions::gaps;
use crate::metrics::{Refusals, Refused};
use crate::status::{Monitor, Node, Status, snapshot};
use crate::util::text::printable;
use crate::util::wording::{age, counted, roughly};

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 if the database answers, whatever else is shown; 1 if not.")]
pub struct Args {
    /// Print the status as JSON
    #[arg(long)]
    json: bool,
    /// Exit with 1 at any alert, a stopped daemon included
    #[arg(long)]
    fail_on_alert: bool,
}

/// A label and its text.
type Line = (&'static str, String);

pub async fn run(args: Args, config: Config) -> Result<ExitCode, CliError> {
    let status = snapshot(&Monitor::new(&App::open(config)?)).await;
    if args.json {
        output::json(&status)?;
    } else {
        show(&status)?;
    }
    let fails_on_alert = args.fail_on_alert && !status.alerts.is_empty();
    Ok(output::exit_status(status.database.error.is_none() && !fails_on_alert))
}

fn show(status: &Status) -> std::io::Result<()> {
    let line = |label: &str, text: &str| say!("{label:<11} {}", printable(text));
    line("State", &status.state.as_str().to_uppercase())?;
    for alert in &status.alerts {
        let lasted = age(alert.since, status.at);
        // An alert that this command is the first to see has no known start.
        let since = if lasted.is_zero() { "".into() } else { format!(", for {}", roughly(lasted)) };
        say!()?;
        let heading = format!("{}{since} [{}]", alert.title, alert.kind.as_str());
        line(&alert.severity.as_str().to_uppercase(), &heading)?;
        line("", &format!("{}.", alert.cause))?;
        line("", &format!("{}.", alert.next_step))?;
    }
    say!()?;
    let lines = [feed_lines, missing_lines, feature_lines].into_iter().flat_map(|of| of(status));
    let has_other_nodes = status.nodes.iter().any(|node| !node.local);
    let nodes =
        status.nodes.iter().filter(|_| has_other_nodes).map(|it| ("Node", node(it, status)));
    lines.chain(nodes).try_for_each(|(label, text)| line(label, &text))
}

/// The lines that every installation has.
fn feed_lines(status: &Status) -> Vec<Line> {
    let Status { feed, backlog, errors, database, .. } = status;
    let daemon = status.daemon.as_ref().map_or("not running".into(), |daemon| {
        let lasted = roughly(age(daemon.started_at, status.at));
        let condition = if daemon.frozen_since.is_some() { "stuck; up" } else { "running" };
        format!("{condition} for {lasted} (pid {}, version {})", daemon.pid, daemon.version)
    });
    let last_push = match (feed.last_push_at, feed.pushes_last_hour) {
        (None, _) => "none yet".into(),
        (at, None) => format!("{}; the last hour's count is unknown", ago(at, status)),
        (at, Some(pushes)) => {
            format!("{}; {} in the last hour", ago(at, status), HumanCount(pushes))
        }
    };
    let mut waiting = backlog.error.clone().unwrap_or_else(|| match backlog.files {
        0 => "none".into(),
        files => {
            let oldest = roughly(Duration::from_secs(backlog.age_seconds));
            format!("{}, the oldest waiting for {oldest}", counted(files, "file"))
        }
    });
    if backlog.set_aside > 0 {
        waiting += &format!("; {} set aside", counted(backlog.set_aside, "file"));
    }
    if status.paused == Some(true) {
        waiting += "; paused until `feedkeeper resume`";
    }
    let rejected = errors.error.clone().unwrap_or_else(|| match errors.files {
        0 => "empty".into(),
        files => format!(
            "{}, the latest {}; see `feedkeeper errors list`",
            counted(files, "file"),
            ago(errors.newest_at, status)
        ),
    });
    let condition = match (&database.error, &database.version) {
        (Some(error), _) => error.clone(),
        (None, Some(version)) if database.set_up => format!("up, version {version}"),
        (None, _) => "not set up yet; `feedkeeper run` does that".into(),
    };
    let disk = status.disk.map_or("size unknown".into(), |disk| {
        format!("{} free of {}", ByteSize(disk.free_bytes), ByteSize(disk.total_bytes))
    });
    vec![
        ("Daemon", daemon),
        ("Last push", last_push),
        ("Backlog", waiting),
        ("Error/", rejected),
        ("Database", format!("{}: {condition}", database.url)),
        ("Disk", disk),
    ]
}

/// The data that did not get here: refused pushes, and the gaps in the subscriptions.
fn missing_lines(status: &Status) -> Vec<Line> {
    let refusals = status.refusals.iter().map(|Refusals { since, refused, .. }| {
        let Refused { count, at, sender, status: code, cause } = refused;
        let from = sender.map(|address| format!(" from {address}")).unwrap_or_default();
        let (pushes, latest) = (counted(*count, "push"), ago(Some(*at), status));
        let since = since.strftime("%F %R UTC");
        (
            "Refused",
            format!("{pushes} with {code} since {since}, the latest {latest}{from}: {cause}"),
        )
    });
    let mut lines: Vec<Line> = refusals.collect();
    let (shown, rest) = gaps::longest(&status.feed.gaps);
    if !shown.is_empty() {
        let open = status.feed.gaps.len();
        let advice = "ask the provider to send again, or run `feedkeeper gaps dismiss`";
        lines.push(("Gaps", format!("{} open; {advice}", HumanCount(open as u64))));
    }
    lines.extend(shown.iter().map(|gap| ("", gap.to_string())));
    if rest > 0 {
        let more = counted(rest, "more gap");
        lines.push(("", format!("and {more}, none longer; see `feedkeeper gaps list`")));
    }
    lines
}

/// The lines of optional features, where they are in use and their state is known.
fn feature_lines(status: &Status) -> Vec<Line> {
    let drift = status.drift.iter().map(|drift| match &drift.newest {
        None => "none".into(),
        Some(newest) => format!(
            "{}, the latest {newest} {}; see `feedkeeper schema drift`",
            counted(drift.entries, "finding"),
            ago(drift.newest_at, status)
        ),
    });
    let statistics = status.statistics.iter().map(|it| match (it.failures, it.succeeded_at) {
        (0, None) => "no run yet".into(),
        (0, at) => format!("ran {} in {} ms", ago(at, status), HumanCount(it.duration_ms)),
        (times, at) => {
            format!("failed {}; last good run {}", counted(times, "time"), ago(at, status))
        }
    });
    let reports = status.reports.iter().map(|report| {
        let failing = if report.failure.is_some() { "failing; " } else { "" };
        format!("{}: {failing}published {}", report.name, ago(report.published_at, status))
    });
    let imports = status.imports.iter().map(|import| {
        format!(
            "{} is unfinished: {} done, the last {}. If it stopped, run `import --chunked` again",
            import.path,
            counted(import.records_done, "record"),
            ago(import.updated_at, status)
        )
    });
    let webhook = status.webhook.iter().filter(|webhook| webhook.waiting > 0).map(|webhook| {
        let why = webhook.error.as_ref().map_or(String::new(), |error| format!("; {error}"));
        format!("{} waiting{why}", counted(webhook.waiting, "post"))
    });
    let strays = status.strays.sentences().into_iter();
    let mut lines: Vec<Line> = strays.map(|text| ("Not loaded", text)).collect();
    lines.extend(drift.map(|text| ("Drift", text)));
    lines.extend(statistics.map(|text| ("Statistics", text)));
    lines.extend(status.backup.iter().map(|backup| ("Backup", backup.to_string())));
    lines.extend(status.backup_error.iter().map(|error| ("Backup", format!("unknown: {error}"))));
    lines.extend(status.purges.iter().map(|purge| ("Retention", purge.to_string())));
    lines.extend(reports.map(|text| ("Report", text)));
    lines.extend(imports.map(|text| ("Import", text)));
    lines.extend(status.kit_rows_advice().map(|text| ("Kit", text)));
    lines.extend(webhook.map(|text| ("Webhook", text)));
    lines
}

fn node(node: &Node, status: &Status) -> String {
    format!(
        "{} {}{}: {}, seen {}, {} {} in {}, version {}",
        node.host,
        node.id,
        if node.local { " (this one)" } else { "" },
        if node.alive { "alive" } else { "DOWN" },
        ago(node.seen_at, status),
        counted(node.waiting.max(node.stranded), "file"),
        if node.stranded > 0 { "stranded" } else { "waiting" },
        node.inbox,
        node.version,
    )
}

fn ago(then: Option<Timestamp>, status: &Status) -> String {
    then.map_or("never".into(), |then| format!("{} ago", roughly(age(then, status.at))))
}
