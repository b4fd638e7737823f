//! What became of the files that were retried.

use std::time::Duration;

use indicatif::HumanCount;
use jiff::Timestamp;
use maud::{Markup, html};

use super::layout::Tone;
use crate::admin::Console;
use crate::ingest::errors::{self, Retried};
use crate::spool::SpoolError;
use crate::status::LastPause;
use crate::util::task::blocking;
use crate::util::wording::files;

/// A few files load within this, so that the page after a retry mostly has the final word.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(2);
const SETTLE_POLL: Duration = Duration::from_millis(50);

pub struct Progress {
    retried: Retried,
    /// Why the waiting files are not being loaded.
    obstacle: Option<&'static str>,
}

impl Progress {
    pub async fn read(console: &Console, since: Option<Timestamp>) -> Result<Self, SpoolError> {
        let app = console.app.clone();
        blocking(move || {
            let obstacle = if LastPause::read(&app).paused {
                Some("The feed is paused, so nothing is loaded until you resume.")
            } else if app.health.is_blocked() {
                Some("Nothing can be loaded now. The overview says why.")
            } else {
                (app.spool.set_aside.count() > 0)
                    .then_some("Some files are set aside. The overview says why.")
            };
            Ok(Self { retried: errors::retried(&app.spool, since)?, obstacle })
        })
        .await
    }

    /// Gives the daemon a moment to load the retried files.
    pub async fn settle(console: &Console) {
        let is_loading = |it: Self| it.retried.waiting > 0 && it.obstacle.is_none();
        let loading = async {
            while Self::read(console, None).await.is_ok_and(is_loading) {
                tokio::time::sleep(SETTLE_POLL).await;
            }
        };
        // The page goes on from there.
        let _ = tokio::time::timeout(SETTLE_TIMEOUT, loading).await;
    }

    /// `count` is the number of files that were retried just now. While any of them waits, the page
    /// refreshes itself.
    pub fn notice(&self, count: Option<usize>) -> Markup {
        let Retried { waiting, failed_again } = self.retried;
        let Some(count) = count else {
            return html! {
                @if waiting > 0 {
                    p.notice.warning {
                        "Retried and still waiting in the inbox: " (files(waiting)) ". "
                        (self.obstacle.unwrap_or_default())
                    }
                }
            };
        };
        // Another retry may be under way too.
        let failed_again = failed_again.min(count);
        let waiting = waiting.min(count - failed_again);
        let fates = [
            (count - failed_again - waiting, "loaded"),
            (failed_again, "failed again"),
            (waiting, "still waiting in the inbox"),
        ];
        let fates = fates.iter().filter(|(count, _)| *count > 0);
        let fates: Vec<_> =
            fates.map(|(count, fate)| format!("{} {fate}", HumanCount(*count as u64))).collect();
        let tone = match (failed_again, waiting) {
            (0, 0) => Tone::Good,
            (0, _) => Tone::Warning,
            _ => Tone::Bad,
        };
        html! {
            p.notice.(tone.class()) role="status" data-pending[waiting > 0] {
                "Retried " (files(count)) ": " (fates.join(", ")) ". "
                @if waiting > 0 { (self.obstacle.unwrap_or_default()) }
            }
        }
    }
}
