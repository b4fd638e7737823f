//! An outside oracle: what the tables must hold after some well-formed documents, in that order.

use std::collections::BTreeMap;

use quick_xml::XmlVersion;
use quick_xml::events::Event;

use super::catalog::table_of;
use super::{CATALOG, Database, Row};

type Tables = BTreeMap<&'static str, BTreeMap<i64, Row>>;

impl Database {
    /// Every record is stored in its newest version, with every attribute as it was sent.
    #[track_caller]
    pub fn assert_holds(&self, documents: impl IntoIterator<Item: AsRef<str>>) {
        self.assert_rows(&model(documents));
    }

    /// As [`Database::assert_holds`], and no feed table has any other row.
    #[track_caller]
    pub fn assert_holds_only(&self, documents: impl IntoIterator<Item: AsRef<str>>) {
        let expected = model(documents);
        self.assert_rows(&expected);
        for (table, rows) in self.dump() {
            assert_eq!(rows.len(), expected.get(table).map_or(0, BTreeMap::len), "rows in {table}");
        }
    }

    #[track_caller]
    fn assert_rows(&self, expected: &Tables) {
        assert!(!expected.is_empty(), "the documents have no records");
        let mut session = self.session();
        for (table, records) in expected {
            let rows = session.rows(&format!("SELECT * FROM `{table}`"));
            let rows: BTreeMap<_, _> = rows.into_iter().map(|row| (id(&row), row)).collect();
            for (id, record) in records {
                let Some(row) = rows.get(id) else { panic!("{table} {id} is missing") };
                for (column, sent) in record {
                    let stored = &row[column];
                    let same = match CATALOG[*table].columns.get(column).map(String::as_str) {
                        Some("decimal") => stored.parse() == Ok(sent.parse::<f64>().unwrap()),
                        _ => stored == sent,
                    };
                    assert!(same, "{table} {id} {column}: sent {sent:.80}, stored {stored:.80}");
                }
            }
        }
    }
}

fn model(documents: impl IntoIterator<Item: AsRef<str>>) -> Tables {
    let version =
        |row: &Row| (row.get("n").map(|n| n.parse::<i64>().unwrap()), row.get("ut").cloned());
    let mut tables = Tables::new();
    for document in documents {
        for (table, record) in records(document.as_ref()) {
            let row = tables.entry(table).or_default().entry(id(&record)).or_default();
            if version(&record) >= version(row) {
                row.extend(record);
            }
        }
    }
    tables
}

fn id(row: &Row) -> i64 {
    row["id"].parse().unwrap()
}

fn records(document: &str) -> Vec<(&'static str, Row)> {
    let mut reader = quick_xml::Reader::from_str(document);
    let mut records = Vec::new();
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) | Event::Empty(tag) => {
                let attributes = tag.attributes().map(Result::unwrap).map(|attribute| {
                    let value = attribute.normalized_value(XmlVersion::Implicit1_0).unwrap();
                    (attribute.key.as_ref().to_owned(), value.into_owned())
                });
                let record: Row = attributes.collect();
                if record.contains_key("id") {
                    records.push((table_of(tag.name().as_ref()), record));
                }
            }
            Event::Eof => return records,
            _ => {}
        }
    }
}
