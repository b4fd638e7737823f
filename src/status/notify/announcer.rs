//! Decides what to tell the webhook: each alert once it has lasted, and then its recovery.
//!
//! - A node announces its own alerts. Shared ones are left to the node that holds the lease.
//! - Nothing is said of a kind while it is unknown.
//! - What has been announced is kept in the persisted state, and shared alerts also beside the
//!   lease. So a restart or a new lease holder neither repeats an alert nor loses its recovery.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::news::News;
use super::webhook;
use crate::config::alert_kinds::Kind;
use crate::db::{Connection, DbError, SharedConnection};
use crate::status::failure_log::FailureLog;
use crate::status::model::Alert;
use crate::status::monitor::Monitor;
use crate::status::snapshot::snapshot;
use crate::status::sql;
use crate::status::timeout::with_timeout;
use crate::util::text::printable;

/// Polls are frequent enough to honour `alerts.delay`, and rare enough to cost little when idle.
const POLL_INTERVAL_RANGE: (Duration, Duration) =
    (Duration::from_millis(250), Duration::from_secs(5));
/// A few polls may be slow or missed before another node takes over.
const POLLS_PER_LEASE: u32 = 6;
/// One poll can take this long with a slow database.
const MIN_LEASE: Duration = Duration::from_secs(6);

/// When each alert's state began to differ from what was announced.
#[derive(Default)]
struct Debounce(BTreeMap<(Kind, String), Instant>);

pub async fn run(monitor: &Arc<Monitor>) {
    let settings = &monitor.app.config.alerts;
    let every = (settings.delay / 3).clamp(POLL_INTERVAL_RANGE.0, POLL_INTERVAL_RANGE.1);
    let term = (every * POLLS_PER_LEASE).max(MIN_LEASE);
    let (mut debounce, mut failures) = (Debounce::default(), FailureLog::default());
    let connection = SharedConnection::new(&monitor.app.database);
    let renew = async |it: &mut Connection| renew_lease(monitor, it, term).await;
    // Without a webhook there is no lease, and each node logs every alert.
    let mut announces_shared = settings.webhook.is_none() || !monitor.state.lock().has_other_nodes;
    loop {
        tokio::time::sleep(every).await;
        let status = snapshot(monitor).await;
        let uses_lease = settings.webhook.is_some() && status.database.set_up;
        if uses_lease {
            // If the lease cannot be read, a single node posts anyway. One of several nodes does so
            // once the failure has lasted: a duplicate alert is better than a missing one.
            let held = with_timeout(connection.run(renew)).await;
            let held = failures.check(held, "the nodes cannot agree on who posts shared alerts");
            announces_shared = held.unwrap_or(status.nodes.len() <= 1 || failures.has_lasted());
        }
        let may_post = |Alert { kind, .. }: &Alert| {
            (announces_shared || !kind.is_shared()) && !status.unknown.contains(kind)
        };
        let news = {
            let state = &mut *monitor.state.lock();
            let (delay, now) = (settings.delay, Instant::now());
            let news = debounce.news(&status.alerts, &mut state.announced, may_post, delay, now);
            if settings.webhook.is_some() {
                news.iter().for_each(|news| webhook::enqueue(&mut state.outbox, news, status.at));
            }
            news
        };
        if news.is_empty() {
            continue;
        }
        news.iter().for_each(log);
        monitor.save_now.notify_one();
        if uses_lease {
            // If this fails, the next poll stores what was announced.
            let _ = with_timeout(connection.run(renew)).await;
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

/// Returns whether this node holds the lease. Also syncs the announced alerts with the database.
async fn renew_lease(
    monitor: &Monitor,
    connection: &mut Connection,
    term: Duration,
) -> Result<bool, DbError> {
    let node = monitor.node().unwrap_or_default();
    let mut lease = sql::lease(connection).await?;
    let (held_before, is_first) = (lease.holder == node, lease.holder.is_empty());
    if lease.left.is_zero() || (held_before && lease.left < term * 2 / 3) {
        sql::claim_lease(connection, &node, term).await?;
        lease = sql::lease(connection).await?;
    }
    let holds = lease.holder == node;
    let stored: Vec<Alert> = serde_json::from_str(&lease.announced).unwrap_or_default();
    let shared: Vec<_> = {
        let announced = &mut monitor.state.lock().announced;
        if !(holds && (held_before || is_first)) {
            announced.retain(|alert| !alert.kind.is_shared());
            announced.extend(stored.iter().cloned());
        }
        announced.iter().filter(|alert| alert.kind.is_shared()).cloned().collect()
    };
    if shared != stored {
        let announced = serde_json::json!(shared).to_string();
        sql::store_announced(connection, &node, &announced).await?;
    }
    Ok(holds)
}

impl Debounce {
    /// Updates `announced` to match `raised`, for each difference that has lasted for `delay`.
    fn news(
        &mut self,
        raised: &[Alert],
        announced: &mut Vec<Alert>,
        may_post: impl Fn(&Alert) -> bool,
        delay: Duration,
        now: Instant,
    ) -> Vec<News> {
        let before = std::mem::take(&mut self.0);
        let mut is_due = |alert: &Alert, others: &[Alert]| {
            if !may_post(alert) || others.iter().any(|other| other.is_same(alert)) {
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
    use crate::status::alerts::{Observed, evaluate};
    use crate::status::model::Status;

    #[test]
    fn a_flickering_alert_is_announced_only_once_it_lasts_and_so_is_its_end() {
        let (alerts, _) =
            evaluate(&Status::default(), &Observed::default(), &Alerts::default(), &[]);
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
