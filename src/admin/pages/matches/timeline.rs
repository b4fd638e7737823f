//! A match's story from the change log, each line with the file that brought it.

use jiff::Timestamp;
use maud::{Markup, html};

use super::detail::Params;
use crate::admin::Console;
use crate::admin::pages::format::sentence;
use crate::matches::requests::Timeline;
use crate::matches::{Freshness, Step};
use crate::util::text::{printable, shortened};

/// A page is longer where it would otherwise end within a file.
const STEPS_PER_PAGE: usize = 30;
/// Several names, each of which may be a whole paragraph.
const MAX_CHARACTERS: usize = 400;

pub async fn card(console: &Console, params: Params) -> Markup {
    let reading = console.matches.get(Timeline(params.id), None, Freshness::Current).await;
    let steps =
        reading.as_ref().map_err(Clone::clone).and_then(|it| Ok((it.content()?, it.cursor)));
    html! {
        section #timeline.card {
            header { h2 { "Timeline" } span.aside { "latest first, each with the file that brought it" } }
            @match steps {
                Err(error) => p.empty { (sentence(&error.to_string())) },
                Ok((_, None)) => p.empty {
                    (sentence("the change log is off. Add `[changes]` to the settings to see which \
                               file changed what"))
                },
                Ok((steps, _)) if steps.is_empty() => p.empty {
                    (sentence("the change log has nothing on this match. It reaches back as far as `changes.keep`"))
                },
                Ok((steps, _)) => (page(steps, params, console)),
            }
        }
    }
}

fn page(all: &[Step], params: Params, console: &Console) -> Markup {
    let before = |place: i64| all.partition_point(|step| step.id.0 < place);
    let end = params.before.map_or(all.len(), before);
    let first = all.get(end.saturating_sub(STEPS_PER_PAGE)).map_or(0, |step| step.id.0);
    let steps = &all[before(first).min(end)..end];
    let zone = &console.app.config.feed.time_zone;
    let today = zone.to_datetime(Timestamp::now()).date();
    html! {
        ul.entries { @for step in steps.iter().rev() {
            @let at = zone.to_datetime(step.at);
            li #{ "step-" (step.id.0) "-" (step.id.1) } .goal[step.is_major] {
                time.when datetime=(format!("{:.0}", step.at)) {
                    @if at.date() != today { (at.date()) " " } (at.strftime("%H:%M:%S"))
                }
                span { (printable(&shortened(&step.text, MAX_CHARACTERS))) }
                @if let Some(file) = &step.file { code.aside { (printable(file)) } }
            }
        } }
        p.actions {
            @if end < all.len() { a #latest.button href=(Params { before: None, ..params }.link("timeline")) { "Latest" } }
            @if before(first) > 0 {
                a #earlier.button href=(Params { before: Some(first), ..params }.link("timeline")) { "Earlier" }
            } @else {
                span.aside { "The change log has nothing earlier." }
            }
        }
    }
}
