//! A line for each component: the database, statistics, reports, backup, drift and disk.

use bytesize::ByteSize;
use indicatif::HumanCount;
use maud::{Markup, html};

use super::format::{ago, sentence, unless_alerted};
use super::layout::Tone;
use super::tiles::tone_of;
use crate::status::Kind;
use crate::status::Status;
use crate::util::text::printable;
use crate::util::wording::counted;

/// A component's colour and description.
type Condition = (Tone, Markup);

pub fn card(status: &Status) -> Markup {
    let parts = [
        ("Database", Some(database(status))),
        ("Statistics", Some(statistics(status))),
        ("Reports", Some(reports(status))),
        ("Backup", Some(backup(status))),
        ("Drift", Some(drift(status))),
        ("Disk", Some(disk(status))),
        ("Webhook", webhook(status)),
        ("Unfinished imports", imports(status)),
        ("Not loaded", strays(status)),
        ("Left by the kit", status.kit_rows_advice().map(|it| (Tone::Warning, sentence(&it)))),
    ];
    html! {
        section #upkeep.card {
            h2.unseen { "Around the feed" }
            dl.parts {
                @for (name, condition) in parts {
                    @if let Some((tone, text)) = condition {
                        div.(tone.class()) { dt { (name) } dd { (text) } }
                    }
                }
            }
        }
    }
}

fn unknown() -> Condition {
    (Tone::Quiet, html! { "Unknown" })
}

fn off(section: &str, purpose: &str) -> Condition {
    (Tone::Quiet, html! { "Off. Add " code { (section) } " to the settings to " (purpose) "." })
}

fn database(status: &Status) -> Condition {
    let database = &status.database;
    if let Some(error) = &database.error {
        return (Tone::Bad, unless_alerted(status, error));
    }
    let version = database.version.as_deref().unwrap_or_default();
    let engine = match version {
        _ if database.url.starts_with("sqlite") => "SQLite",
        _ if version.contains("MariaDB") => "MariaDB",
        _ => "MySQL",
    };
    let text = html! {
        span title=(printable(&database.url)) {
            (engine) " " (printable(version.split('-').next().unwrap_or_default()))
        }
        @if database.set_up {
            " is answering."
        } @else {
            " has no tables yet. If this lasts, run " code { "feedkeeper check" } "."
        }
    };
    (if database.set_up { Tone::Good } else { Tone::Warning }, text)
}

fn statistics(status: &Status) -> Condition {
    let Some(summary) = &status.statistics else {
        return match status.database.set_up {
            true => off("[statistics]", "run your script between batches"),
            false => unknown(),
        };
    };
    let text = html! {
        @if let Some(failure) = &summary.failure {
            (counted(summary.failures, "failure")) " in a row. " (unless_alerted(status, failure)) " "
        }
        @match summary.succeeded_at {
            Some(at) => {
                (counted(summary.runs, "run"))
                ", the last " (ago(at)) " in " (HumanCount(summary.duration_ms)) "ms."
            }
            None => "No run has finished yet.",
        }
        @if let Some(since) = summary.stale_since {
            " The oldest change not yet covered came " (ago(since)) "."
        }
    };
    (tone(summary.failure.is_some(), summary.succeeded_at.is_some()), text)
}

/// Green is only for what is known to work.
fn tone(is_failing: bool, is_working: bool) -> Tone {
    match (is_failing, is_working) {
        (true, _) => Tone::Bad,
        (false, true) => Tone::Good,
        (false, false) => Tone::Quiet,
    }
}

fn reports(status: &Status) -> Condition {
    if status.reports.is_empty() {
        return off("[[reports]]", "publish a query as RSS and JSON");
    }
    let text = html! {
        @for report in &status.reports {
            p {
                (report.name) ": "
                @match report.published_at {
                    Some(at) => {
                        a href={ "reports/" (report.name) ".xml" } { "RSS" } " and "
                        a href={ "reports/" (report.name) ".json" } { "JSON" }
                        " from " (ago(at)) "."
                    }
                    None => "not published yet.",
                }
                @if let Some(failure) = &report.failure { " " (unless_alerted(status, failure)) }
            }
        }
    };
    let is_failing = status.reports.iter().any(|report| report.failure.is_some());
    let are_published = status.reports.iter().all(|report| report.published_at.is_some());
    (tone(is_failing, are_published && status.database.set_up), text)
}

fn backup(status: &Status) -> Condition {
    match (&status.backup, &status.backup_error) {
        (_, Some(error)) => (Tone::Warning, sentence(error)),
        (Some(summary), None) => {
            let is_ready = serde_json::json!(summary.state) == "ready";
            let usual = if is_ready { Tone::Good } else { Tone::Warning };
            let text = match &summary.refusal {
                Some(refusal) => html! { "Off. " (unless_alerted(status, refusal)) },
                None => sentence(&summary.to_string()),
            };
            (
                tone_of(status, &[Kind::BackupFailing, Kind::TableLost, Kind::HistoryLost], usual),
                text,
            )
        }
        (None, None) if !status.database.set_up => unknown(),
        (None, None) => off("[backup]", "keep a copy with history"),
    }
}

fn drift(status: &Status) -> Condition {
    let Some(drift) = &status.drift else { return unknown() };
    let Some(newest) = &drift.newest else {
        return (Tone::Good, html! { "None: all that arrived has a column." });
    };
    let text = html! {
        "Not stored: " (counted(drift.entries, "finding")) ", the newest "
        code { (printable(newest)) }
        ". See " code { "feedkeeper schema drift" } "."
    };
    (Tone::Warning, text)
}

fn disk(status: &Status) -> Condition {
    let Some(disk) = status.disk else {
        return (Tone::Quiet, html! { "The inbox's disk does not report its size." });
    };
    let text = html! {
        (ByteSize(disk.free_bytes)) " free of " (ByteSize(disk.total_bytes)) "."
        @if !status.alerts.iter().any(|alert| alert.kind == Kind::DiskLow) {
            " Pushes are refused at " (ByteSize(disk.reserve_bytes)) "."
        }
    };
    (tone_of(status, &[Kind::DiskLow, Kind::CannotAccept], Tone::Good), text)
}

fn webhook(status: &Status) -> Option<Condition> {
    let webhook = status.webhook.as_ref()?;
    Some(match &webhook.error {
        Some(error) => (
            Tone::Warning,
            html! { (counted(webhook.waiting, "post")) " waiting. " (sentence(error)) },
        ),
        None => (Tone::Good, html! { "Alerts and their recoveries are posted." }),
    })
}

fn strays(status: &Status) -> Option<Condition> {
    let strays = &status.strays;
    let text = html! {
        p { (counted(strays.count, "entry")) " in the inbox will never load." }
        @for stray in &strays.listed {
            p { code { (printable(&stray.name)) } " " (stray.advice) "." }
        }
    };
    (strays.count > 0).then_some((Tone::Warning, text))
}

fn imports(status: &Status) -> Option<Condition> {
    let text = html! {
        @for import in &status.imports {
            p {
                code { (printable(&import.path)) }
                ": " (counted(import.records_done, "record"))
                @if let Some(at) = import.updated_at { ", the last " (ago(at)) } "."
            }
        }
        p { "If one has stopped, run the same " code { "import --chunked" } " again." }
    };
    (!status.imports.is_empty()).then_some((Tone::Warning, text))
}
