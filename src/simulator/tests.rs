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

/// The last version of each record.
fn stored(day: MatchDay) -> BTreeMap<(String, u64), Attributes> {
    let mut newest = BTreeMap::<_, Attributes>::new();
    for (element, record) in records(day) {
        let stored = newest.entry((element, number(&record, "id"))).or_insert(record.clone());
        if number(&record, "n") > number(stored, "n") {
            *stored = record;
        }
    }
    newest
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
    let newest = stored(day(5, 4));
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
        let home_goal = r#"event_participantsFK="1" incident_typeFK="7""#;
        let goal = day(seed, 1).find(|push| push.xml.contains(home_goal)).unwrap();
        assert!(goal.at < Duration::from_secs(120), "seed {seed}: {:?}", goal.at);
    }
}

#[test]
fn the_largest_day_has_a_name_and_a_logo_for_every_club_and_no_id_twice() {
    let opening = Vec::from_iter(records(day(6, Plan::MAX_MATCHES).take(1)));
    let distinct = |table: &str, column: &str| {
        let rows = opening.iter().filter(|(element, row)| {
            element == table && ["team", "logo"].contains(&row["type"].as_str())
        });
        BTreeSet::from_iter(rows.map(|(_, row)| &row[column])).len()
    };
    let clubs = 2 * Plan::MAX_MATCHES + 6;
    assert_eq!([distinct("participant", "name"), distinct("image", "value")], [clubs; 2]);
    let ids =
        BTreeSet::from_iter(opening.iter().map(|(element, row)| (element, number(row, "id"))));
    assert_eq!(ids.len(), opening.len());
    assert!(ids.iter().all(|(_, id)| *id < 900_000));
}

#[test]
fn every_sport_is_in_play_within_two_minutes() {
    let early = records(day(8, 1).take_while(|push| push.at < Duration::from_secs(120)));
    let live =
        early.filter(|(element, row)| element == "event" && row["status_type"] == "inprogress");
    let live = BTreeSet::from_iter(live.map(|(_, event)| number(&event, "id")));
    assert_eq!(Vec::from_iter(live), [1, 1001, 1002, 1003, 1004, 1005]);
}

#[test]
fn the_scripted_matches_end_as_the_manual_says() {
    let stored = stored(day(9, 1));
    let rows = |table: &'static str, column: &'static str, id: u64| {
        let rows = stored.iter().filter(move |((element, _), _)| element == table);
        rows.map(|(_, row)| row).filter(move |row| number(row, column) == id)
    };
    let sides = |event| rows("event_participant", "eventFK", event).map(|side| number(side, "id"));
    let results = |event, codes: &str| {
        let value = |side, code| {
            let row =
                rows("result", "event_participantsFK", side).find(|it| it["result_code"] == code);
            row.map_or("_", |row| &row["value"])
        };
        let of_code = |code| Vec::from_iter(sides(event).map(|side| value(side, code))).join("-");
        Vec::from_iter(codes.split(' ').map(of_code)).join(" ")
    };
    assert_eq!(results(1001, "period1 period2 period3 extratime"), "1-1 1-0 0-1 0-0");
    assert_eq!(results(1001, "ordinarytime penaltyshootout finalresult"), "2-2 1-2 3-4");
    assert_eq!(results(1002, "set1 set2 tiebreak2 set3 setswon"), "6-4 6-7 5-7 6-3 2-1");
    assert_eq!(results(1003, "set1 set2 setswon"), "3-6-_-_ 4-6-_-_ 0-2-_-_");
    assert_eq!(
        results(1004, "rank duration"),
        "_-4-3-1-6-2-5 _-+1:10-+0:31-38:12-+2:33-+0:04-+2:33"
    );
    assert_eq!([1005, 1006].map(|event| results(event, "runningscore")), ["2-1", "0-0"]);

    let ending = |event| {
        let event = &stored[&("event".into(), event)];
        let status = &stored[&("status_desc".into(), number(event, "status_descFK"))];
        format!("{} {}", event["status_type"], status["name"])
    };
    let endings = ["finished Finished AP", "notstarted Abandoned", "notstarted Postponed"];
    assert_eq!([1001, 1005, 1006].map(ending), endings);
    let winner = |event| rows("property", "objectFK", event).find(|it| it["name"] == "Winner");
    assert_eq!([1002, 1003].map(|event| &*winner(event).unwrap()["value"]), ["a", "b"]);
    let goals = sides(1001).flat_map(|side| rows("incident", "event_participantsFK", side));
    let goals = goals.map(|it| (number(it, "incident_typeFK"), number(it, "elapsed")));
    let goals = Vec::from_iter(goals.filter(|(kind, _)| [7, 8, 21, 22].contains(kind)));
    assert_eq!(goals, [(7, 43), (22, 1325), (21, 385), (8, 3434)]);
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
