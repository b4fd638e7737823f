//! The pushes that this node has refused lately, by cause.

use maud::{Markup, html};

use super::format::{ago, unless_alerted};
use crate::metrics::Refusals;
use crate::status::Status;
use crate::util::wording::counted;

/// Hidden if there are none.
pub fn card(status: &Status) -> Markup {
    html! {
        section #refusals.card hidden[status.refusals.is_empty()] {
            @if !status.refusals.is_empty() {
                header { h2 { "Refused pushes" } span.aside { "on this node, by cause" } }
                dl.parts {
                    @for Refusals { since, refused, .. } in &status.refusals {
                        div.warning {
                            dt { (counted(refused.count, "push")) " with " (refused.status) }
                            dd {
                                (unless_alerted(status, &refused.cause))
                                " The first came " (ago(*since)) ", the latest " (ago(refused.at))
                                @if let Some(sender) = refused.sender { " from " (sender) } "."
                            }
                        }
                    }
                }
            }
        }
    }
}
