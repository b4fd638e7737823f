//! The table of the nodes that share the database.

use maud::{Markup, html};

use super::format::ago;
use crate::status::Status;
use crate::util::text::printable;
use crate::util::wording::files;

const NODE_COLUMNS: [&str; 7] = ["Host", "State", "Waiting", "Last seen", "Inbox", "Version", "Id"];

/// Hidden if there is only one node.
pub fn card(status: &Status) -> Markup {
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
                                    (files(node.waiting.max(node.stranded)))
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
