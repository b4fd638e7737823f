//! The condition and the text of each alert. Limits have hysteresis, so that alerts do not flap.
//!
//! A rule says raised with `Ok(Some(..))`, clear with `Ok(None)`, and unknown with `Err`.

use std::time::Duration;

use bytesize::ByteSize;
use jiff::Timestamp;

use super::facts::{Facts, Known, Unknown, known};
use crate::backup;
use crate::config::Alerts;
use crate::config::alert_kinds::Kind;
use crate::db::nodes::DEAD_AFTER;
use crate::feed::DriftKind;
use crate::health::Part;
use crate::ingest::drift::OVERFLOW;
use crate::ingest::subscriptions::Gap;
use crate::metrics::Refused;
use crate::spool::clock::MAX_SKEW;
use crate::status::model::Node;
use crate::status::traffic::{MIN_PUSHES, MIN_SILENCE};
use crate::util::test_hooks;
use crate::util::wording::{age, counted, files, roughly};

/// How many times over or under its recent norm the rate must be.
const NORM_FACTOR: u64 = 5;
/// How many times beyond the extremes of earlier days the rate must be: to raise, and to stay
/// raised.
const USUAL_FACTORS: (u64, u64) = (3, 2);
/// Multiplies `alerts.behind_after` during a pause. A longer pause was probably forgotten.
const PAUSE_ALLOWANCE: u32 = 30;
/// Fewer refusals in a row may be one cut upload, or a stray request.
const MIN_REFUSED: u64 = 3;

pub(super) struct Rules<'a> {
    pub facts: &'a Facts<'a>,
    pub settings: &'a Alerts,
    /// When the alert began, if it is active.
    pub raised_at: Option<Timestamp>,
}

pub(super) struct Finding {
    pub subject: String,
    pub cause: String,
    pub next_step: &'static str,
}

fn finding(cause: impl Into<String>, next_step: &'static str) -> Finding {
    Finding { subject: String::new(), cause: cause.into(), next_step }
}

fn advised(advice: backup::Advice) -> Finding {
    finding(advice.cause, advice.next_step)
}

impl Rules<'_> {
    pub fn findings(&self, kind: Kind) -> Known<Vec<Finding>> {
        let facts = self.facts;
        let finding = match kind {
            Kind::DaemonStopped => self.daemon_stopped(),
            Kind::CannotAccept => self.cannot_accept()?,
            Kind::DatabaseDown => self.database_down(),
            Kind::CannotLoad if facts.database_error.is_some() => return Err(Unknown),
            Kind::CannotLoad => self.problem(
                Part::Loading,
                "Files wait in the inbox, and are loaded once the cause is fixed",
            )?,
            Kind::DatabaseRestored => facts.restored?.map(|gap| {
                let next_step =
                    "The feed goes on meanwhile, and the replay cannot overwrite anything newer";
                finding(gap.to_string(), next_step)
            }),
            Kind::TableLost => backup::advice_on_tables(facts.stored?.losses).map(advised),
            Kind::NodeDown => return self.nodes_down(),
            Kind::FeedSilent => self.feed_silent()?,
            Kind::PushesRefused => self.pushes_refused()?,
            Kind::FallingBehind => self.falling_behind()?,
            Kind::FilesSetAside => self.problem(
                Part::SetAside,
                "The files stay in the inbox and are tried again by themselves. Remove the cause, \
                 or move a file out of the inbox to give it up",
            )?,
            Kind::RowFrozen => {
                self.problem(Part::FrozenRows, "The rest of the feed loads meanwhile")?
            }
            Kind::CannotMove => self.problem(
                Part::Archiving,
                "Finished files stay in the inbox, and are moved once the cause is fixed",
            )?,
            Kind::DiskLow => self.disk_low()?,
            Kind::NewErrors => self.new_errors()?,
            Kind::BackupFailing => self.backup_failing()?,
            Kind::HistoryLost => backup::advice_on_history(facts.stored?.losses).map(advised),
            Kind::StatisticsFailing => facts.stored?.statistics_failure.map(|failure| {
                finding(failure, "Its tables stay as they were until it succeeds; the feed goes on")
            }),
            Kind::ReportFailing => return self.reports_failing(),
            Kind::RateUnusual => self.rate_unusual()?,
            Kind::NewDrift => self.new_drift()?,
            Kind::SubscriptionGap => self.subscription_gap()?,
        };
        Ok(finding.into_iter().collect())
    }

    fn daemon_stopped(&self) -> Option<Finding> {
        let Some(daemon) = self.facts.daemon else {
            return Some(finding(
                "no daemon runs on this data folder, so it takes no pushes",
                "Start it with `systemctl start feedkeeper` or `feedkeeper run`",
            ));
        };
        let frozen_for = roughly(self.age(daemon.frozen_since)?);
        Some(finding(
            format!("process {} has shown no sign of life for {frozen_for}", daemon.pid),
            "Check that the data folder's disk answers, then restart the daemon",
        ))
    }

    fn cannot_accept(&self) -> Known<Option<Finding>> {
        if let Some(error) = self.facts.inbox_error {
            let next_step = "Pushes are refused until the inbox can be used again";
            return Ok(Some(finding(error, next_step)));
        }
        Ok(self.facts.disk?.filter(|disk| disk.is_full()).map(|disk| {
            let (free, reserve) = (ByteSize(disk.free_bytes), ByteSize(disk.reserve_bytes));
            finding(
                format!("the inbox's disk has {free} free, and push.min_free keeps {reserve} back"),
                "Free space on that disk now",
            )
        }))
    }

    fn pushes_refused(&self) -> Known<Option<Finding>> {
        let is_due = |it: &&Refused| it.count >= MIN_REFUSED && self.is_new(Some(it.at));
        let Some(Refused { count, sender, status, cause, .. }) = self.facts.refused.filter(is_due)
        else {
            return Ok(None);
        };
        // That alert hides this one, which is no recovery.
        known(self.cannot_accept()?.is_none(), ())?;
        let pushes = counted(*count, "push");
        let from = sender.map(|address| format!(" from {address}")).unwrap_or_default();
        Ok(Some(finding(
            format!("{pushes} refused in a row, the latest{from} with {status}: {cause}"),
            "If that is the provider, make its settings and [push] agree. The next push that is \
             accepted ends this alert",
        )))
    }

    fn database_down(&self) -> Option<Finding> {
        let next_step = if self.facts.is_paused {
            "The feed is still paused. Pushes wait in the inbox until the database is back and \
             you run `feedkeeper resume`"
        } else {
            "Pushes wait in the inbox, and are loaded once the database is back"
        };
        Some(finding(self.facts.database_error?, next_step))
    }

    fn nodes_down(&self) -> Known<Vec<Finding>> {
        let nodes = self.facts.stored?.nodes;
        // After an outage all nodes look dead, until each has had the time to reconnect.
        let has_lasted = |node: &Node| {
            let reports = node.alive_since.zip(node.seen_at);
            // `first` is later than `last` if the clock was set back in between.
            let lasted = reports.map(|(first, last)| last.duration_since(first).unsigned_abs());
            node.alive && lasted >= Some(DEAD_AFTER)
        };
        let is_certain = self.raised_at.is_some() || nodes.iter().any(has_lasted);
        // A node that cannot reach the database still takes pushes, but cannot queue them. So it
        // counts as down even with no stranded files.
        let is_silent = |node: &Node| !node.alive && !node.local;
        let down = nodes.iter().filter(|it| it.stranded > 0 || is_certain && is_silent(it));
        let findings = down.map(|node| Finding {
            subject: node.id.clone(),
            cause: format!(
                "the node on {} was last seen {} ago, with {} known to wait in {}",
                node.host,
                roughly(self.age(node.seen_at).unwrap_or_default()),
                files(node.stranded),
                node.inbox
            ),
            next_step: "If this database is a copy, as for staging, leave that node and its inbox \
                        alone: `feedkeeper nodes forget` is all that is needed. Otherwise start \
                        the node, or if it is retired, move its inbox's files to another node's \
                        and then forget it",
        });
        let findings = Vec::from_iter(findings);
        known(!findings.is_empty() || !nodes.iter().any(is_silent), findings)
    }

    fn feed_silent(&self) -> Known<Option<Finding>> {
        let (facts, feed) = (self.facts, self.facts.feed?);
        if facts.daemon.is_none() && !facts.stored?.nodes.iter().any(|node| node.alive) {
            return Err(Unknown);
        }
        // With an explicit limit, a first push that never comes is an alert too.
        let started = self.settings.silent_after.and(facts.daemon).map(|it| it.started_at);
        let Some(silence) = self.age(feed.last_push_at.or(started)) else { return Ok(None) };
        // Only a push ends the alert: not a restart, nor an allowed silence that grows at night.
        let shortest = self.settings.silent_after.unwrap_or(MIN_SILENCE);
        let continues = self.age(self.raised_at).is_some_and(|raised| {
            feed.last_push_at.is_none() || silence.saturating_sub(raised) >= shortest
        });
        let during = if feed.live_since.is_some() { ", while a match is in progress" } else { "" };
        Ok((continues || silence.as_secs() > feed.silent_after_seconds).then(|| {
            finding(
                format!("no push has come for {}{during}", roughly(silence)),
                "Look in the log for refused pushes, check the proxy and firewall, then ask the provider",
            )
        }))
    }

    fn falling_behind(&self) -> Known<Option<Finding>> {
        let (facts, backlog) = (self.facts, self.facts.backlog?);
        let (limit, next_step) = if facts.is_paused {
            let limit =
                test_hooks::wait(self.settings.behind_after.saturating_mul(PAUSE_ALLOWANCE));
            (limit, "The feed is paused. Run `feedkeeper resume` if that is no longer meant")
        } else {
            let next_step =
                "If the backlog is not shrinking, look for locks or load on the database";
            (self.settings.behind_after, next_step)
        };
        let limit = if self.raised_at.is_some() { limit / 2 } else { limit };
        let Some(waited) = self.age(backlog.oldest_at) else { return Ok(None) };
        // Files were meant to wait during a pause, so the time starts again when it ends.
        let resumed = self.age(facts.last_paused_at).filter(|_| !facts.is_paused);
        if resumed.map_or(waited, |resumed| resumed.min(waited)) <= limit {
            return Ok(None);
        }
        // The alert for a known cause hides this one, which is no recovery.
        let is_blocked = Part::BLOCKING.iter().any(|it| matches!(facts.problem(*it), Ok(Some(_))));
        known(facts.daemon.is_some() && facts.database_error.is_none() && !is_blocked, ())?;
        let cause = format!("{} waiting, the oldest for {}", files(backlog.files), roughly(waited));
        Ok(Some(finding(cause, next_step)))
    }

    fn disk_low(&self) -> Known<Option<Finding>> {
        let was_low = self.raised_at.is_some();
        Ok(self.facts.disk?.filter(|disk| disk.is_low(self.settings, was_low)).map(|disk| {
            let (free, reserve) = (ByteSize(disk.free_bytes), ByteSize(disk.reserve_bytes));
            finding(
                format!("the inbox's disk has {free} free; pushes are refused at {reserve}"),
                "Free space, or set [retention] to thin out Parsed/",
            )
        }))
    }

    fn new_errors(&self) -> Known<Option<Finding>> {
        let errors = self.facts.errors?;
        Ok(errors.newest.as_ref().filter(|_| self.is_new(errors.newest_at)).map(|newest| {
            finding(
                format!("{} in Error/, the latest {newest}", files(errors.files)),
                "Run `feedkeeper errors list` for the causes, then retry or discard",
            )
        }))
    }

    fn backup_failing(&self) -> Known<Option<Finding>> {
        // Either cause raises it, but it is clear only if both are known.
        let cause = match (self.facts.backup_refusal, self.facts.problem(Part::Backup)) {
            (Ok(Some(cause)), _) | (_, Ok(Some(cause))) => Some(cause),
            (refusal, problem) => refusal.and(problem)?,
        };
        let next_step = "The feed goes on, but the backup lacks rows until that is fixed";
        Ok(cause.map(|cause| finding(cause, next_step)))
    }

    fn reports_failing(&self) -> Known<Vec<Finding>> {
        let findings = self.facts.reports?.iter().filter_map(|report| {
            Some(Finding {
                subject: report.name.clone(),
                cause: format!("the report {}: {}", report.name, report.failure.as_ref()?),
                next_step: "Its last good files stay published meanwhile",
            })
        });
        Ok(findings.collect())
    }

    fn rate_unusual(&self) -> Known<Option<Finding>> {
        let rate = self.facts.stored?.feed.rate.ok_or(Unknown)?;
        // The norm follows the rate. So only the comparison with earlier days can end the alert.
        let (from_norm, from_usual) = match self.raised_at {
            Some(_) => (0, USUAL_FACTORS.1),
            None => (NORM_FACTOR, USUAL_FACTORS.0),
        };
        let is_far = |small: u64, large: u64, factor: u64| factor == 0 || small * factor < large;
        let is_low = is_far(rate.recent, rate.norm, from_norm)
            && is_far(rate.recent, rate.usual_low, from_usual)
            && rate.usual_low.max(rate.norm) >= MIN_PUSHES;
        let is_high = is_far(rate.norm, rate.recent, from_norm)
            && is_far(rate.usual_high, rate.recent, from_usual)
            && rate.recent >= MIN_PUSHES;
        let cause = format!(
            "{} pushes in 15 minutes, against {} lately and {} to {} at this hour on earlier days",
            rate.recent, rate.norm, rate.usual_low, rate.usual_high
        );
        if is_low {
            return Ok(Some(finding(cause, "Look for refused pushes, then ask the provider")));
        }
        Ok(is_high.then(|| finding(cause, "Watch backlog and disk, and check who is sending")))
    }

    fn new_drift(&self) -> Known<Option<Finding>> {
        let drift = self.facts.stored?.drift.filter(|drift| self.is_new(drift.newest_at));
        let newest = drift.and_then(|it| it.newest.as_ref().zip(it.newest_kind.as_deref()));
        Ok(newest.map(|(newest, kind)| match kind {
            OVERFLOW => finding(
                "the feed has sent more kinds of drift than the list has room for",
                "See `feedkeeper schema drift`, and make room. Then end this alert with \
                 `feedkeeper schema forget --kind overflow`",
            ),
            kind if kind == DriftKind::Text.as_str() => finding(
                format!("the feed has begun to send text or markup in {newest} that is no record"),
                "No column can hold it, so it stays in Parsed/. This alert ends by itself, or \
                 at once with `feedkeeper schema forget --kind text`",
            ),
            _ => finding(
                format!("the feed has begun to send {newest}, which no column holds"),
                "Run `feedkeeper schema drift`, then `schema accept` for what you want stored \
                 and `schema forget` for the rest",
            ),
        }))
    }

    fn subscription_gap(&self) -> Known<Option<Finding>> {
        // Until a file would count as behind, it may just be late, or waiting on another node.
        let is_due = |noticed| {
            let overdue = age(noticed, self.facts.at).checked_sub(self.settings.behind_after);
            overdue.is_some_and(|overdue| overdue < self.settings.new_for)
        };
        let gaps = self.facts.stored?.feed.gaps.iter().filter(|gap| is_due(gap.noticed_at));
        Ok(gaps.max_by_key(|gap| gap.noticed_at).map(|latest| {
            let Gap { subscription, from, to, time_zone, .. } = latest;
            finding(
                format!(
                    "no update of subscription \"{subscription}\" covers {from} to {to} {time_zone}"
                ),
                "Look for that push in Error/; if it never came, ask the provider to send it \
                 again. `feedkeeper gaps list` shows every open gap",
            )
        }))
    }

    fn problem(&self, part: Part, next_step: &'static str) -> Known<Option<Finding>> {
        Ok(self.facts.problem(part)?.map(|cause| finding(cause, next_step)))
    }

    fn age(&self, then: Option<Timestamp>) -> Option<Duration> {
        then.map(|then| age(then, self.facts.at))
    }

    /// A time in the future is not new. It would stay new until then, and hide what really is.
    fn is_new(&self, then: Option<Timestamp>) -> bool {
        let then = then.filter(|then| age(self.facts.at, *then) <= MAX_SKEW);
        self.age(then).is_some_and(|age| age < self.settings.new_for)
    }
}
