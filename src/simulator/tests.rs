use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use quick_xml::events::Event;

use super::*;

type Attributes = BTreeMap<String, String>;

fn day(seed: u64, matches: usize) -> MatchDay {
    MatchDay::new(Plan { seed, matches, start: jiff::civil::date(2026, 3, 21).at(14, 59, 0, 0) })
}

fn elements(push: &Push) -> Vec<(String, Attributes)> {
    let mut reader = quick_xml::Reader::from_str(&push.xml);
    let mut found = Vec::new();
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) | Event::Empty(tag) => {
                let attributes = tag.attributes().map(Result::unwrap);
                let attributes =
                    attributes.map(|each| (each.key.as_ref().to_owned(), each.value.to_string()));
                found.push((tag.name().as_ref().to_owned(), attributes.collect()));
            }
            Event::Eof => return found,
            _ => {}
        }
    }
}

fn records(day: impl Iterator<Item = Push>) -> impl Iterator<Item = (String, Attributes)> {
    day.flat_map(|push| elements(&push)).filter(|(_, record)| record.contains_key("id"))
}

fn number(record: &Attributes, column: &str) -> u64 {
    record[column].parse().unwrap()
}

#[test]
fn a_seed_always_gives_the_same_day_and_another_seed_a_different_one() {
    assert!(day(1, 2).eq(day(1, 2)));
    assert!(day(1, 2).ne(day(2, 2)));
}

#[test]
fn each_push_continues_where_the_last_one_ended() {
    let mut previous = "2026-03-21 14:59:00".to_owned();
    for push in day(3, 2) {
        let (_, envelope) = &elements(&push)[1];
        assert_eq!(envelope["last_push"], previous);
        assert!(envelope["current_push"] >= previous);
        previous = envelope["current_push"].clone();
    }
}

#[test]
fn records_come_twice_and_late_but_a_version_never_differs() {
    let (mut versions, mut newest) = (BTreeMap::new(), BTreeMap::new());
    let (mut repeated, mut late) = (0, 0);
    for (element, record) in records(day(4, 2)) {
        let (row, n) = ((element, number(&record, "id")), number(&record, "n"));
        let newest = newest.entry(row.clone()).or_insert(n);
        match versions.insert((row, n), record.clone()) {
            Some(earlier) => {
                assert_eq!(earlier, record);
                repeated += 1;
            }
            None => late += usize::from(n < *newest),
        }
        *newest = n.max(*newest);
    }
    assert!(repeated > 0 && late > 0, "{repeated} repeated, {late} late");
}

#[test]
fn results_count_the_goals_that_stand_and_the_final_one_includes_the_shoot_out() {
    let mut newest = BTreeMap::<_, Attributes>::new();
    for (element, record) in records(day(5, 4)) {
        let stored = newest.entry((element, number(&record, "id"))).or_insert(record.clone());
        if number(&record, "n") > number(stored, "n") {
            *stored = record;
        }
    }
    let of_side = |table: &'static str, side: u64| {
        let rows = newest.iter().filter(move |((element, _), _)| element == table);
        rows.map(|(_, row)| row).filter(move |row| number(row, "event_participantsFK") == side)
    };
    let incidents = |side, types: &[u64]| {
        let standing = of_side("incident", side).filter(|row| row["del"] == "no");
        standing.filter(|row| types.contains(&number(row, "incident_typeFK"))).count() as u64
    };
    let result = |side, code: &str| {
        let row = of_side("result", side).find(|row| row["result_code"] == code);
        row.map_or(0, |row| number(row, "value"))
    };
    for side in 1..=8 {
        let phases = ["ordinarytime", "extratime", "penaltyshootout"].map(|it| result(side, it));
        assert_eq!(phases, [&[7, 8][..], &[18], &[12]].map(|types| incidents(side, types)));
        assert_eq!(result(side, "runningscore"), phases[0] + phases[1]);
        assert_eq!(result(side, "finalresult"), phases.iter().sum::<u64>());
    }
    assert_eq!(result(1, "runningscore"), result(2, "runningscore"));
    assert_eq!(result(1, "penaltyshootout") + result(2, "penaltyshootout"), 9);
    assert_eq!(result(7, "runningscore") + 1, result(8, "runningscore"));
    assert_eq!(incidents(1, &[33]) + incidents(2, &[33]), 1);
}

#[test]
fn the_first_goal_comes_within_two_minutes() {
    for seed in 0..20 {
        let goal = day(seed, 1).find(|push| push.xml.contains(r#"incident_code="goal""#)).unwrap();
        assert!(goal.at < Duration::from_secs(120), "seed {seed}: {:?}", goal.at);
    }
}

#[test]
fn the_largest_day_has_a_name_for_every_club() {
    let clubs =
        records(day(6, Plan::MAX_MATCHES).take(1)).filter(|(element, _)| element == "participant");
    let names: BTreeSet<_> = clubs.map(|(_, club)| club["name"].clone()).collect();
    assert_eq!(names.len(), 2 * Plan::MAX_MATCHES);
}

#[test]
fn a_push_waits_for_its_time_and_a_stop_ends_the_wait() {
    let receiver = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    receiver.set_nonblocking(true).unwrap();
    let url = format!("http://{}/", receiver.local_addr().unwrap());
    let stop = tokio_util::sync::CancellationToken::new();
    let tomorrow = Push { at: Duration::from_secs(86_400), xml: String::new() };
    let pace = Pace { speed: Some(2.0), connections: 2 };
    let sent = std::thread::scope(|scope| {
        let sender = scope.spawn(|| send(&url, [tomorrow].into_iter(), &pace, &stop, || {}));
        // Gives a sender that does not wait the time to connect.
        std::thread::sleep(Duration::from_millis(100));
        stop.cancel();
        sender.join().unwrap()
    });
    assert_eq!(sent.unwrap().pushes, 0);
    assert!(receiver.accept().is_err(), "the push was sent early");
}
