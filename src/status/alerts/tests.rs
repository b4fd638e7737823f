use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;

use super::*;
use crate::health::{Part, Problem};
use crate::status::model::{Daemon, Database, Disk, Node};
use crate::status::sql::{Counts, Minutes};
use crate::status::traffic;

const HOUR: i64 = 60;
const DAY: i64 = 24 * HOUR;

fn at(minute: i64) -> Timestamp {
    Timestamp::from_second(minute * 60).unwrap()
}

fn running() -> Status {
    let database = Database { set_up: true, ..Database::default() };
    Status { at: at(DAY), daemon: Some(Daemon::default()), database, ..Status::default() }
}

fn everything() -> Observed {
    use Part::*;
    let parts = vec![Loading, Archiving, SetAside, FrozenRows, Backup];
    Observed { parts, pushes_of_all_nodes: true, backup_summary: true, data_folder: true }
}

/// Evaluates the status again, and returns the active kinds.
fn reevaluate(status: &mut Status) -> Vec<Kind> {
    status.alerts = evaluate(status, &everything(), &Alerts::default(), &status.alerts).0;
    status.alerts.iter().map(|alert| alert.kind).collect()
}

/// Simulates `pushes` for each minute. Returns each alert with the minutes in which it was active.
fn simulate(days: i64, mut pushes: impl FnMut(i64) -> u64) -> Vec<(Kind, Range<i64>)> {
    let (mut minutes, mut status) = (Minutes::new(), running());
    let mut periods: Vec<(Kind, Range<i64>)> = Vec::new();
    for now in 0..days * DAY {
        status.at = at(now);
        if let pushes @ 1.. = pushes(now) {
            minutes.insert(now, Counts { pushes, ..Counts::default() });
            status.feed.last_push_at = Some(status.at);
        }
        if now % 5 != 0 {
            continue;
        }
        let last_push = status.feed.last_push_at.map(traffic::minute_of);
        let allowed = traffic::silence_allowed(&minutes, last_push, None, now);
        status.feed.silent_after_seconds = allowed.as_secs();
        status.feed.rate = traffic::rate(&minutes, now);
        for kind in reevaluate(&mut status) {
            match periods.last_mut() {
                Some((last, period)) if *last == kind && period.end == now => period.end += 5,
                _ => periods.push((kind, now..now + 5)),
            }
        }
    }
    periods
}

#[test]
fn a_feed_that_sleeps_at_night_raises_nothing_from_its_first_day_on() {
    for seed in 0..3 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut days = Vec::new();
        days.resize_with(5, || {
            (random.i64(7 * HOUR..9 * HOUR)..random.i64(22 * HOUR..DAY), random.u64(20..50))
        });
        let periods = simulate(5, |now| {
            let (awake, rate) = &days[(now / DAY) as usize];
            let is_match = (15 * HOUR..17 * HOUR).contains(&(now % DAY));
            let is_tailing_off = (awake.end - 20..awake.end).contains(&(now % DAY));
            let most = if is_tailing_off { 5 } else { rate * if is_match { 9 } else { 1 } };
            u64::from(awake.contains(&(now % DAY))) * random.u64(0..most)
        });
        assert_eq!(periods, [], "seed {seed}");
    }
}

#[test]
fn a_silence_in_busy_hours_is_one_alert_that_only_a_push_ends() {
    let outage = 2 * DAY + 14 * HOUR..3 * DAY + 10 * HOUR;
    let on_the_first_day = 12 * HOUR..13 * HOUR;
    let late_in_the_evening = 2 * DAY + 22 * HOUR..3 * DAY + 10 * HOUR;
    for outage in [outage, on_the_first_day, late_in_the_evening] {
        let periods = simulate(4, |now| match now % DAY {
            minute if minute < 8 * HOUR || outage.contains(&now) => 0,
            minute if minute > DAY - 20 => 4,
            _ => 30,
        });
        assert_eq!(periods, [(Kind::FeedSilent, outage.start + 10..outage.end)]);
    }
}

#[test]
fn a_first_push_that_never_comes_is_an_alert_once_a_limit_is_set() {
    let mut status = running();
    status.daemon = Some(Daemon { started_at: at(DAY - 6), ..Daemon::default() });
    status.feed.silent_after_seconds = 300;
    assert_eq!(reevaluate(&mut status), []);
    let limited = Alerts { silent_after: Some(Duration::from_mins(5)), ..Alerts::default() };
    let (raised, _) = evaluate(&status, &everything(), &limited, &[]);
    assert_eq!(raised[0].kind, Kind::FeedSilent);
    status.daemon = Some(Daemon { started_at: status.at, ..Daemon::default() });
    let (restarted, _) = evaluate(&status, &everything(), &limited, &raised);
    assert_eq!(restarted[0].kind, Kind::FeedSilent);
}

#[test]
fn a_trickle_or_a_flood_is_one_alert_for_as_long_as_it_lasts() {
    let period = DAY + 10 * HOUR..DAY + 15 * HOUR;
    for (rate, noticed, over) in [(1, 15, 10), (400, 5, 15)] {
        let periods = simulate(2, |now| if period.contains(&now) { rate } else { 30 });
        assert_eq!(periods, [(Kind::RateUnusual, period.start + noticed..period.end + over)]);
    }
}

#[test]
fn a_backlog_is_behind_until_it_is_well_under_the_limit() {
    let mut status = running();
    let verdicts = [59, 61, 45, 29, 45].map(|seconds| {
        status.backlog.oldest_at = Some(status.at - Duration::from_secs(seconds));
        reevaluate(&mut status) == [Kind::FallingBehind]
    });
    assert_eq!(verdicts, [false, true, true, false, false]);
}

#[test]
fn the_wait_under_a_pause_does_not_count_after_it() {
    let mut status = running();
    status.backlog.oldest_at = Some(at(DAY - 20));
    let verdicts = [0, 59, 61].map(|seconds| {
        status.last_paused_at = Some(status.at - Duration::from_secs(seconds));
        reevaluate(&mut status) == [Kind::FallingBehind]
    });
    assert_eq!(verdicts, [false, false, true]);
}

#[test]
fn a_backlog_with_a_known_cause_raises_only_that_cause() {
    let problem =
        |part| vec![Problem { part, since: at(0), message: "why".into(), reconnecting: false }];
    let behind = |minutes| {
        let mut status = running();
        status.backlog.oldest_at = Some(at(DAY - minutes));
        status
    };
    let mut down = Status { problems: problem(Part::Loading), ..behind(5) };
    down.database.error = Some("why".into());
    assert_eq!(reevaluate(&mut down), [Kind::DatabaseDown]);
    for (part, kind) in [(Part::Loading, Kind::CannotLoad), (Part::Archiving, Kind::CannotMove)] {
        assert_eq!(reevaluate(&mut Status { problems: problem(part), ..behind(5) }), [kind]);
    }
    for (part, kind) in [(Part::SetAside, Kind::FilesSetAside), (Part::FrozenRows, Kind::RowFrozen)]
    {
        let mut status = Status { problems: problem(part), ..behind(5) };
        assert_eq!(reevaluate(&mut status), [Kind::FallingBehind, kind], "it explains no backlog");
    }
    let mut worsening = behind(5);
    reevaluate(&mut worsening);
    worsening.problems = problem(Part::Loading);
    assert_eq!(reevaluate(&mut worsening), [Kind::CannotLoad, Kind::FallingBehind]);
    assert_eq!(reevaluate(&mut Status { daemon: None, ..behind(5) }), [Kind::DaemonStopped]);
    assert_eq!(reevaluate(&mut Status { paused: Some(true), ..behind(5) }), []);
    assert_eq!(reevaluate(&mut Status { paused: Some(true), ..behind(31) }), [Kind::FallingBehind]);
}

#[test]
fn a_backup_that_cannot_copy_is_an_alert_until_it_can() {
    let problem =
        Problem { part: Part::Backup, since: at(0), message: "why".into(), reconnecting: false };
    let mut status = Status { problems: vec![problem], ..running() };
    assert_eq!(reevaluate(&mut status), [Kind::BackupFailing]);
    assert_eq!(status.alerts[0].cause, "why");
    status.problems.clear();
    assert_eq!(reevaluate(&mut status), []);
}

#[test]
fn a_disk_is_low_before_pushes_are_refused_and_until_there_is_a_margin() {
    let mut status = running();
    let verdicts = [210, 190, 100, 210, 230].map(|free_bytes| {
        status.disk = Some(Disk { free_bytes, total_bytes: 2000, reserve_bytes: 100 });
        reevaluate(&mut status)
    });
    let (low, full) = (Kind::DiskLow, Kind::CannotAccept);
    assert_eq!(verdicts, [vec![], vec![low], vec![full, low], vec![low], vec![]]);
}

#[test]
fn old_errors_are_no_alert_and_nor_is_an_ignored_kind() {
    let mut status = running();
    (status.errors.newest, status.errors.newest_at) = (Some("a.xml".into()), Some(at(DAY - 59)));
    assert_eq!(reevaluate(&mut status), [Kind::NewErrors]);
    let ignoring = Alerts { ignore: vec![Kind::NewErrors], ..Alerts::default() };
    assert_eq!(evaluate(&status, &everything(), &ignoring, &status.alerts).0, []);
    status.at = at(DAY + 1);
    assert_eq!(reevaluate(&mut status), []);
    status.errors.newest_at = Some(at(3 * DAY));
    assert_eq!(reevaluate(&mut status), [], "it is from before the clock was set back");
}

#[test]
fn without_the_database_one_node_of_several_neither_starts_nor_ends_a_shared_alert() {
    let (mut status, settings) = (running(), Alerts::default());
    status.feed.last_push_at = Some(at(0));
    assert_eq!(reevaluate(&mut status), [Kind::FeedSilent]);
    status.database.error = Some("why".into());
    let one_of_several = Observed { pushes_of_all_nodes: false, ..everything() };
    assert_eq!(evaluate(&status, &one_of_several, &settings, &[]).0.len(), 1);
    status.feed.last_push_at = Some(status.at);
    assert_eq!(
        evaluate(&status, &one_of_several, &settings, &status.alerts).0[1],
        status.alerts[0]
    );
    assert_eq!(reevaluate(&mut status), [Kind::DatabaseDown]);
}

#[test]
fn an_alert_stays_as_it_was_for_just_as_long_as_its_fact_is_missing() {
    use Kind::*;
    let stopped = evaluate(&Status::default(), &everything(), &Alerts::default(), &[]).0.remove(0);
    // The rate is unknown in every case here.
    let kinds = Kind::ALL.iter().filter(|kind| **kind != RateUnusual);
    let before = Vec::from_iter(kinds.map(|&kind| Alert { kind, ..stopped.clone() }));
    let kept = |lose: fn(&mut Status, &mut Observed)| {
        let (mut status, mut observed) = (running(), everything());
        lose(&mut status, &mut observed);
        let (alerts, _) = evaluate(&status, &observed, &Alerts::default(), &before);
        Vec::from_iter(alerts.iter().filter(|it| before.contains(it)).map(|it| it.kind))
    };
    assert_eq!(kept(|_, _| {}), []);
    let of_the_daemon = [CannotLoad, FilesSetAside, RowFrozen, CannotMove, BackupFailing];
    assert_eq!(kept(|_, it| it.parts.clear()), of_the_daemon);
    assert_eq!(kept(|it, _| it.daemon = None), [DaemonStopped, FeedSilent]);
    assert_eq!(kept(|_, it| it.backup_summary = false), [BackupFailing]);
    assert_eq!(kept(|_, it| it.data_folder = false), [DatabaseRestored, ReportFailing]);
    assert_eq!(kept(|it, _| it.backlog.error = Some("why".into())), [FallingBehind, DiskLow]);
    assert_eq!(kept(|it, _| it.errors.error = Some("why".into())), [NewErrors]);
    let stored = [TableLost, NodeDown, BackupFailing, HistoryLost, StatisticsFailing];
    let stored = [&stored[..], &[NewDrift, SubscriptionGap]].concat();
    assert_eq!(kept(|it, _| it.database.set_up = false), stored);
    let down = kept(|it, _| it.database.error = Some("why".into()));
    assert_eq!(down, [&[CannotLoad], &stored[..]].concat());
}

#[test]
fn a_silent_node_that_listed_nothing_is_down_once_another_has_been_heard_for_a_while() {
    let mut status = running();
    let now = Some(status.at);
    let reconnected = Node { alive: true, seen_at: now, alive_since: now, ..Node::default() };
    status.nodes = vec![reconnected, Node::default()];
    assert_eq!(reevaluate(&mut status), []);
    status.nodes[0].alive_since = Some(at(DAY - 1));
    assert_eq!(reevaluate(&mut status), [Kind::NodeDown]);
    status.nodes[0].alive_since = now;
    assert_eq!(reevaluate(&mut status), [Kind::NodeDown]);
    status.nodes[1].alive = true;
    assert_eq!(reevaluate(&mut status), []);
}

#[test]
fn a_match_in_progress_shortens_the_allowed_silence() {
    let allowed = |days: i64, live_since: Option<i64>| {
        let now = days * DAY + 15 * HOUR;
        let at_noon = (0..=days).map(|day| day * DAY + 12 * HOUR);
        let minutes =
            at_noon.chain([now]).map(|at| (at, Counts { pushes: 1, ..Counts::default() }));
        let live_since = live_since.map(|before| now - before);
        traffic::silence_allowed(&minutes.collect(), Some(now), live_since, now).as_secs() / 60
    };
    let half_time = Some(48);
    assert_eq!([None, Some(20), half_time].map(|it| allowed(0, it)), [12 * 60, 10, 20]);
    let left_unfinished = Some(DAY);
    assert_eq!([None, Some(20), left_unfinished].map(|it| allowed(3, it)), [36 * 60, 30, 36 * 60]);
}
