//! What became of the files that were retried.

use std::time::Duration;

use actix_web::http::StatusCode;
use indicatif::HumanCount;
use maud::{Markup, html};

use super::Reply;
use super::actions::redirect;
use super::format::link;
use super::layout::{Tab, Tone, with_status};
use crate::admin::Console;
use crate::app::App;
use crate::spool::{Fate, Retry, SpoolError};
use crate::status::LastPause;
use crate::util::task::blocking;
use crate::util::text::printable;
use crate::util::wording::files;

/// A few files load within this, so that the page after a retry mostly has the final word.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(2);
const SETTLE_POLL: Duration = Duration::from_millis(50);
/// How many of the files that came back a notice links to.
const MAX_LINKS: usize = 3;
const SET_ASIDE: &str = "The overview says why, and feedkeeper tries again by itself.";

/// How many files of one retry have met each fate.
#[derive(Default)]
struct Tally {
    total: usize,
    loaded: usize,
    skipped: usize,
    failed_again: usize,
    waiting: usize,
    set_aside: usize,
    gone: usize,
    unknown: usize,
    /// The first few names in `Error/`.
    came_back: Vec<String>,
}

impl Tally {
    fn of(retry: &Retry) -> Self {
        let mut tally = Self { total: retry.fates().len(), ..Self::default() };
        for fate in retry.fates() {
            *match fate {
                Fate::Loaded => &mut tally.loaded,
                Fate::Skipped(_) => &mut tally.skipped,
                Fate::FailedAgain(_) => &mut tally.failed_again,
                Fate::Waiting => &mut tally.waiting,
                Fate::SetAside => &mut tally.set_aside,
                Fate::Gone => &mut tally.gone,
                Fate::Unknown => &mut tally.unknown,
            } += 1;
            if let Fate::FailedAgain(name) | Fate::Skipped(name) = fate
                && tally.came_back.len() < MAX_LINKS
            {
                tally.came_back.push(name.clone());
            }
        }
        tally
    }

    /// `None` if the retry is forgotten.
    async fn read(console: &Console, id: u64) -> Result<Option<Self>, SpoolError> {
        let Some(retry) = console.retries.get(id) else { return Ok(None) };
        let spool = console.app.spool.clone();
        blocking(move || {
            let mut retry = retry.lock();
            spool.follow(&mut retry)?;
            Ok(Some(Self::of(&retry)))
        })
        .await
    }

    /// While any file is in the inbox, the page refreshes itself.
    fn notice(&self, obstacle: Option<&str>) -> Markup {
        let fates = [
            (self.loaded, "loaded"),
            (self.skipped, "loaded with records skipped"),
            (self.failed_again, "failed again"),
            (self.gone, "discarded or removed since"),
            (self.unknown, "no longer in the inbox or in Error/"),
            (self.set_aside, "set aside"),
            (self.waiting, "still waiting in the inbox"),
        ];
        let fates = fates.iter().filter(|(count, _)| *count > 0);
        let fates: Vec<_> =
            fates.map(|(count, fate)| format!("{} {fate}", HumanCount(*count as u64))).collect();
        let more = self.failed_again + self.skipped - self.came_back.len();
        let tone = match self.came_back.is_empty() {
            true if self.loaded == self.total => Tone::Good,
            true => Tone::Warning,
            false => Tone::Bad,
        };
        html! {
            p.notice.retried.(tone.class()) role="status" data-pending[self.waiting + self.set_aside > 0] {
                "Retried " (files(self.total)) ": " (fates.join(", ")) ". "
                @if let Some(obstacle) = obstacle.filter(|_| self.waiting + self.set_aside > 0) {
                    (obstacle) " "
                } @else if self.set_aside > 0 {
                    (SET_ASIDE) " "
                }
                @for (at, name) in self.came_back.iter().enumerate() {
                    @if at == 0 { "Back in Error/: " } @else { ", " }
                    a href=(link("error", &[("name", name)])) { (printable(name)) }
                }
                @if more > 0 { " and " (HumanCount(more as u64)) " more" }
                @if !self.came_back.is_empty() { "." }
            }
        }
    }
}

/// Why waiting files are not being loaded.
async fn obstacle(app: &App) -> Option<&'static str> {
    let app = app.clone();
    blocking(move || match LastPause::read(&app).paused {
        true => Some("The feed is paused, so nothing is loaded until you resume."),
        false => {
            app.health.is_blocked().then_some("Nothing can be loaded now. The overview says why.")
        }
    })
    .await
}

/// Gives the daemon a moment to load the files of a retry.
pub async fn settle(console: &Console, id: u64) {
    let loading = async {
        while obstacle(&console.app).await.is_none()
            && Tally::read(console, id).await.is_ok_and(|it| it.is_some_and(|it| it.waiting > 0))
        {
            tokio::time::sleep(SETTLE_POLL).await;
        }
    };
    // The page goes on from there.
    let _ = tokio::time::timeout(SETTLE_TIMEOUT, loading).await;
}

/// About the retry with this id, or else about the files of any retry that still wait.
pub async fn notice(console: &Console, id: Option<u64>) -> Result<Markup, SpoolError> {
    let obstacle = obstacle(&console.app).await;
    if let Some(id) = id
        && let Some(tally) = Tally::read(console, id).await?
    {
        return Ok(tally.notice(obstacle));
    }
    let spool = console.app.spool.clone();
    let is_any_aside = spool.set_aside.count() > 0;
    let aside = is_any_aside.then_some("Some files are set aside. The overview says why.");
    let waiting = blocking(move || spool.waiting_retries()).await?;
    Ok(html! {
        @if id.is_some() {
            p.notice.quiet role="status" {
                "That retry is no longer followed, as after a restart. "
                "Any file that failed again is listed below."
            }
        }
        @if waiting > 0 {
            p.notice.warning data-pending {
                "Retried and still waiting in the inbox: " (files(waiting)) ". "
                (obstacle.or(aside).unwrap_or_default())
            }
        }
    })
}

/// The page of a file that has left `Error/`, or is there under a new name.
pub async fn former_file(console: &Console, name: &str) -> Reply {
    let (spool, wanted) = (console.app.spool.clone(), name.to_owned());
    let fate = blocking(move || spool.fate_of(&wanted)).await?;
    let (title, detail) = match &fate {
        Fate::FailedAgain(name) | Fate::Skipped(name) => {
            return Ok(redirect(&link("error", &[("name", name)])));
        }
        Fate::Loaded => ("Retried and loaded", "It is in Parsed/ now."),
        Fate::Waiting => (
            "Retried and waiting in the inbox",
            obstacle(&console.app).await.unwrap_or("It loads after the files before it."),
        ),
        Fate::SetAside => ("Retried and set aside", SET_ASIDE),
        Fate::Gone => ("Not in Error/", "It was discarded or removed."),
        Fate::Unknown => {
            ("Not in Error/", "It was discarded or removed, or else it loaded on an earlier day.")
        }
    };
    let content = html! {
        section.card.question.retried data-pending[matches!(fate, Fate::Waiting | Fate::SetAside)] {
            h1 { (title) }
            p { code { (printable(name)) } }
            p { (detail) }
            a.button href="errors" { "Back to the errors" }
        }
    };
    let is_found = !matches!(fate, Fate::Gone | Fate::Unknown);
    let status = if is_found { StatusCode::OK } else { StatusCode::NOT_FOUND };
    Ok(with_status(status, Some(Tab::Errors), title, content))
}
