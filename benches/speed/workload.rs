//! The feeds that are measured.

use quick_xml::events::Event;

use crate::support::{Record, feed, record};

pub const FILES: usize = 2000;
pub const RECORDS_PER_FILE: usize = 50;
const OUTCOMES_PER_MATCH: usize = 100;
/// Past 2^31, as real offers are.
const FIRST_OFFER: i64 = 3_000_000_000;

/// A record's table and attributes, read beforehand for the methods that we compare with.
pub struct Row {
    pub table: String,
    pub id: i64,
    pub values: Vec<(String, String)>,
}

pub struct Workload {
    /// What the database holds beforehand.
    pub stored: String,
    pub files: Vec<String>,
}

/// Version `n` of an offer with every attribute that the provider sends.
pub fn offer(number: usize, n: i64) -> Record {
    let odds =
        |n: i64| format!("{:.2}", 1.01 + ((number as i64 * 7 + n * 13) % 900) as f64 / 100.0);
    let ut = jiff::civil::date(2026, 3, 20).at(17, 0, 0, 0)
        + jiff::SignedDuration::from_secs(n * 600 + number as i64 % 600);
    record("bettingoffer", FIRST_OFFER + number as i64)
        .n(n)
        .ut(&ut.strftime("%F %T").to_string())
        .set("outcomeFK", outcome_of(number))
        .set("odds_providerFK", 1 + number % 20)
        .set("odds", odds(n))
        .set("odds_old", odds(n + 1))
        .set("active", "yes")
        .set("is_back", "yes")
        .set("is_single", "yes")
        .set("is_live", "no")
        .set("volume", number % 1000)
        .set("currency", "EUR")
        .set("couponKey", format!("market={}&pick={}", number / 20, number % 3))
}

pub fn outcome_of(offer: usize) -> i64 {
    400_000_000 + offer as i64 / 20
}

/// Four updates to each insert, in random order, and no id twice.
pub fn distinct_offers() -> Workload {
    let all = FILES * RECORDS_PER_FILE;
    let mut numbers: Vec<_> = (0..all).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut numbers);
    let file = |numbers: &[usize]| feed(numbers.iter().map(|number| offer(*number, 1)));
    // With outcomes, so that the change log has a match to look up for each offer.
    let outcomes = (0..all).step_by(20).map(|offer| {
        let outcome = record("outcome", outcome_of(offer)).set("object", "event");
        outcome.set("objectFK", 1 + offer / 20 / OUTCOMES_PER_MATCH)
    });
    Workload {
        stored: feed(outcomes.chain((0..all * 4 / 5).map(|number| offer(number, 0)))),
        files: numbers.chunks(RECORDS_PER_FILE).map(file).collect(),
    }
}

pub fn match_day() -> Workload {
    let mut files = crate::support::simulated(&["--matches", "40"]);
    Workload { stored: files.remove(0), files }
}

impl Workload {
    pub fn rows(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        for file in &self.files {
            let mut reader = quick_xml::Reader::from_str(file);
            loop {
                match reader.read_event().unwrap() {
                    Event::Empty(element) => rows.push(Row::read(&element)),
                    Event::Eof => break,
                    _ => {}
                }
            }
        }
        rows
    }
}

impl Row {
    fn read(element: &quick_xml::events::BytesStart) -> Self {
        let values = element.attributes().map(Result::unwrap).map(|attribute| {
            let value = quick_xml::escape::unescape(&attribute.value).unwrap().into_owned();
            (attribute.key.as_ref().to_owned(), value)
        });
        let name = element.name().as_ref().to_owned();
        let table = if name.ends_with("_participant") { name + "s" } else { name };
        let mut row = Self { table, id: 0, values: values.collect() };
        row.id = row.value("id").parse().unwrap();
        row
    }

    pub fn value(&self, column: &str) -> &str {
        &self.values.iter().find(|(name, _)| name == column).unwrap().1
    }
}
