//! Decides what to tell the webhook: each alert once it has lasted, and then its recovery.
//!
//! - A node announces its own alerts. Shared ones are left to the node that holds the lease.
//! - What has been announced is kept in the notes, and its shared part beside the lease, so that
//!   neither a restart nor a change of holder repeats it or loses its recovery.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::{Alert, Kind, Link, briefly, webhook};
use crate::app::App;
use crate::db::{Connection, DbError, monitoring};
use crate::ops::status::status;
use crate::text::printable;

/// Often enough to judge `alerts.delay` fairly, and seldom enough to cost an idle daemon nothing.
const LOOKS: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(5));
/// In looks: a few may be slow or missed before another node takes over.
const LEASE_LOOKS: u32 = 6;
/// However fast the looks, one can take this long with a slow database.
const SHORTEST_LEASE: Duration = Duration::from_secs(6);

#[derive(Debug, PartialEq)]
pub(super) enum News {
    Raised(Alert),
    Recovered(Alert),
}

/// Since when each alert has been other than announced.
#[derive(Default)]
struct Debounce(BTreeMap<(Kind, String), Instant>);

pub(super) async fn run(app: &App) {
    let settings = &app.config.alerts;
    let every = (settings.delay / 3).clamp(LOOKS.0, LOOKS.1);
    let term = (every * LEASE_LOOKS).max(SHORTEST_LEASE);
    let (mut debounce, mut link) = (Debounce::default(), Link::default());
    // Without a webhook there is no lease, and each node logs every alert.
    let mut speaks_for_all = settings.webhook.is_none() || !app.monitor.notes.lock().has_company;
    loop {
        tokio::time::sleep(every).await;
        let status = status(app).await;
        let shares = settings.webhook.is_some() && status.database.set_up;
        if shares {
            // A lone node goes on without the lease; one of several must be sure of it.
            let held = briefly(keep_lease(app, &mut link, term)).await;
            speaks_for_all = held.unwrap_or(status.nodes.len() <= 1);
        }
        let is_mine = |alert: &Alert| speaks_for_all || !alert.kind.is_shared();
        let news = {
            let notes = &mut *app.monitor.notes.lock();
            let (delay, now) = (settings.delay, Instant::now());
            let news = debounce.news(&status.alerts, &mut notes.announced, is_mine, delay, now);
            if settings.webhook.is_some() {
                news.iter().for_each(|news| webhook::enqueue(&mut notes.outbox, news, status.at));
            }
            news
        };
        if news.is_empty() {
            continue;
        }
        news.iter().for_each(log);
        app.monitor.save_now.notify_one();
        if shares {
            // If this fails, the next look stores what was announced.
            let _ = briefly(keep_lease(app, &mut link, term)).await;
        }
    }
}

fn log(news: &News) {
    match news {
        News::Raised(Alert { kind, title, cause, next_step, .. }) => {
            tracing::warn!(alert = kind.as_str(), "{title}: {}. {next_step}", printable(cause));
        }
        News::Recovered(Alert { kind, title, .. }) => {
            tracing::info!(alert = kind.as_str(), "over: {title}");
        }
    }
}

/// Says whether this node holds the lease, and brings both records of what was announced in line.
async fn keep_lease(app: &App, link: &mut Link, term: Duration) -> Result<bool, DbError> {
    let mut connection = link.take(&app.database).await?;
    let holds = settle(app, &mut connection, term).await?;
    link.keep(connection);
    Ok(holds)
}

async fn settle(app: &App, connection: &mut Connection, term: Duration) -> Result<bool, DbError> {
    let node = app.monitor.node().unwrap_or_default();
    let mut lease = monitoring::lease(connection).await?;
    let (held_before, is_first) = (lease.holder == node, lease.holder.is_empty());
    if lease.left.is_zero() || (held_before && lease.left < term * 2 / 3) {
        monitoring::claim_lease(connection, &node, term).await?;
        lease = monitoring::lease(connection).await?;
    }
    let holds = lease.holder == node;
    let stored: Vec<Alert> = serde_json::from_str(&lease.announced).unwrap_or_default();
    let shared: Vec<_> = {
        let announced = &mut app.monitor.notes.lock().announced;
        if !(holds && (held_before || is_first)) {
            announced.retain(|alert| !alert.kind.is_shared());
            announced.extend(stored.iter().cloned());
        }
        announced.iter().filter(|alert| alert.kind.is_shared()).cloned().collect()
    };
    if shared != stored {
        let announced = serde_json::json!(shared).to_string();
        monitoring::store_announced(connection, &node, &announced).await?;
    }
    Ok(holds)
}

impl Debounce {
    /// Brings `announced` in line with `raised`, for each difference that has lasted `delay`.
    fn news(
        &mut self,
        raised: &[Alert],
        announced: &mut Vec<Alert>,
        is_mine: impl Fn(&Alert) -> bool,
        delay: Duration,
        now: Instant,
    ) -> Vec<News> {
        let before = std::mem::take(&mut self.0);
        let mut is_due = |alert: &Alert, others: &[Alert]| {
            if !is_mine(alert) || others.iter().any(|other| other.is_same(alert)) {
                return false;
            }
            let key = (alert.kind, alert.subject.clone());
            let since = before.get(&key).copied().unwrap_or(now);
            let is_due = now - since >= delay;
            if !is_due {
                self.0.insert(key, since);
            }
            is_due
        };
        let recovered = announced.extract_if(.., |alert| is_due(alert, raised));
        let mut news: Vec<_> = recovered.map(News::Recovered).collect();
        for alert in raised {
            if is_due(alert, announced) {
                announced.push(alert.clone());
                news.push(News::Raised(alert.clone()));
            }
        }
        news
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Alerts;
    use crate::monitoring::judge;
    use crate::ops::status::Status;

    #[test]
    fn a_flickering_alert_is_announced_only_once_it_lasts_and_so_is_its_end() {
        let alerts = judge(&Status::default(), true, &Alerts::default(), &[]);
        let (mut debounce, mut announced, start) = (Debounce::default(), vec![], Instant::now());
        let seconds = "##.#.#####.##..#.....".char_indices().map(|(second, sign)| {
            let raised = if sign == '#' { &alerts[..] } else { &[] };
            let (delay, now) = (Duration::from_secs(2), start + Duration::from_secs(second as u64));
            match debounce.news(raised, &mut announced, |_| true, delay, now)[..] {
                [] => ' ',
                [News::Raised(_)] => '+',
                [News::Recovered(_)] => '-',
                _ => '?',
            }
        });
        assert_eq!(seconds.collect::<String>(), "       +          -  ");
    }
}
