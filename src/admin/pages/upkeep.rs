//! What runs around the feed: the database, statistics, reports, backup, drift, disk and nodes.

use bytesize::ByteSize;
use indicatif::HumanCount;
use maud::{Markup, html};

use super::glance::tone_of;
use super::layout::Tone;
use super::words::{ago, counted, files, sentence};
use crate::monitoring::Kind;
use crate::ops::status::Status;
use crate::text::printable;

const NODE_COLUMNS: [&str; 7] = ["Host", "State", "Waiting", "Last seen", "Inbox", "Version", "Id"];

/// A part's tone, and what there is to say about it.
type Standing = (Tone, Markup);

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
    ];
    html! {
        section #upkeep.card {
            h2.unseen { "Around the feed" }
            dl.parts {
                @for (name, standing) in parts {
                    @if let Some((tone, text)) = standing {
                        div.(tone.class()) { dt { (name) } dd { (text) } }
                    }
                }
            }
        }
    }
}

/// Nothing for a node that is alone.
pub fn nodes(status: &Status) -> Markup {
    html! {
        section #nodes.card hidden[status.nodes.len() < 2] {
            @if status.nodes.len() > 1 {
                header { h2 { "Nodes" } span.aside { "each has its own inbox and Error/" } }
                div.scrolls tabindex="0" role="region" aria-label="Nodes" { table {
                    thead {
                        tr {
                            @for name in NODE_COLUMNS {
                                th scope="col" { (name) }
                            }
                        }
                    }
                    tbody {
                        @for node in &status.nodes {
                            tr {
                                th scope="row" {
                                    (printable(&node.host))
                                    @if node.local { span.aside { " (this one)" } }
                                }
                                td {
                                    @if node.alive {
                                        span.pill.good { "up" }
                                    } @else {
                                        span.pill.bad { "down" }
                                    }
                                }
                                td {
                                    (files(node.waiting))
                                    @if node.stranded > 0 {
                                        " " span.pill.bad { "stranded" }
                                    }
                                }
                                td { @if let Some(seen) = node.seen_at { (ago(seen)) } }
                                td { code { (printable(&node.inbox)) } }
                                td { (printable(&node.version)) }
                                td { code { (printable(&node.id)) } }
                            }
                        }
                    }
                } }
            }
        }
    }
}

fn unknown() -> Standing {
    (Tone::Quiet, html! { "Unknown until the database answers." })
}

fn off(section: &str, purpose: &str) -> Standing {
    (Tone::Quiet, html! { "Off. Add " code { (section) } " to the settings to " (purpose) "." })
}

fn database(status: &Status) -> Standing {
    let database = &status.database;
    if let Some(error) = &database.error {
        return (Tone::Bad, sentence(error));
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

fn statistics(status: &Status) -> Standing {
    let Some(summary) = &status.statistics else {
        return match status.paused {
            Some(_) => off("[statistics]", "run your script between batches"),
            None => unknown(),
        };
    };
    let text = html! {
        @if let Some(failure) = &summary.failure {
            (counted(summary.failures, "failure", "failures")) " in a row. " (sentence(failure)) " "
        }
        @match summary.succeeded_at {
            Some(at) => {
                (counted(summary.runs, "run", "runs"))
                ", the last " (ago(at)) " in " (HumanCount(summary.duration_ms)) "ms."
            }
            None => "No run has finished yet.",
        }
        @if let Some(since) = summary.stale_since {
            " The oldest change not yet covered came " (ago(since)) "."
        }
    };
    (if summary.failure.is_some() { Tone::Bad } else { Tone::Good }, text)
}

fn reports(status: &Status) -> Standing {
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
                @if let Some(failure) = &report.failure { " " (sentence(failure)) }
            }
        }
    };
    let is_failing = status.reports.iter().any(|report| report.failure.is_some());
    (if is_failing { Tone::Bad } else { Tone::Good }, text)
}

fn backup(status: &Status) -> Standing {
    match (&status.backup, &status.backup_error) {
        (_, Some(error)) => (Tone::Warning, sentence(error)),
        (Some(summary), None) => {
            let is_ready = serde_json::json!(summary.state) == "ready";
            (if is_ready { Tone::Good } else { Tone::Warning }, sentence(&summary.to_string()))
        }
        (None, None) if status.paused.is_none() => unknown(),
        (None, None) => off("[backup]", "keep a copy with history"),
    }
}

fn drift(status: &Status) -> Standing {
    let Some(drift) = &status.drift else { return unknown() };
    let Some(newest) = &drift.newest else {
        return (Tone::Good, html! { "None: all that arrived has a column." });
    };
    let text = html! {
        (counted(drift.entries, "thing has", "things have")) " no column, the newest "
        code { (printable(newest)) }
        ". See " code { "feedkeeper schema drift" } "."
    };
    (Tone::Warning, text)
}

fn disk(status: &Status) -> Standing {
    let Some(disk) = status.disk else {
        return (Tone::Quiet, html! { "The inbox's disk does not report its size." });
    };
    let text = html! {
        (ByteSize(disk.free_bytes)) " free of " (ByteSize(disk.total_bytes))
        ". Pushes are refused at " (ByteSize(disk.reserve_bytes)) "."
    };
    (tone_of(status, &[Kind::DiskLow, Kind::CannotAccept], Tone::Good), text)
}

fn webhook(status: &Status) -> Option<Standing> {
    let webhook = status.webhook.as_ref()?;
    Some(match &webhook.error {
        Some(error) => (
            Tone::Warning,
            html! { (counted(webhook.waiting, "post waits", "posts wait")) ". " (sentence(error)) },
        ),
        None => (Tone::Good, html! { "Alerts and their recoveries are posted." }),
    })
}

fn imports(status: &Status) -> Option<Standing> {
    let text = html! {
        @for import in &status.imports {
            p {
                code { (printable(&import.path)) }
                ": " (counted(import.records_done, "record", "records"))
                @if let Some(at) = import.updated_at { ", the last " (ago(at)) } "."
            }
        }
        p { "If one has stopped, run the same " code { "import --chunked" } " again." }
    };
    (!status.imports.is_empty()).then_some((Tone::Warning, text))
}
