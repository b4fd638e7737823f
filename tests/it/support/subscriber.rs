//! Readers of the change stream.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;

use super::{Daemon, Database, NULL, Row, TIMEOUT, wait_for};

/// So that a [`Subscriber`] resumes on another node even while nothing fails.
const EVENTS_PER_CONNECTION: usize = 300;

#[derive(Debug, Default)]
pub struct Event {
    pub kind: String,
    pub id: Option<String>,
    pub retry: Option<String>,
    pub data: Value,
}

/// One connection's server-sent events. They end when it does.
pub struct Events(Box<dyn BufRead + Send>);

impl Events {
    pub fn open(url: &str, headers: &[(&str, &str)]) -> Result<Self, ureq::Error> {
        let agent = ureq::Agent::config_builder().proxy(None).timeout_global(Some(TIMEOUT)).build();
        let request = agent.new_agent().get(url);
        let reply =
            headers.iter().fold(request, |it, (name, value)| it.header(*name, *value)).call()?;
        assert_eq!(reply.body().mime_type(), Some("text/event-stream"));
        Ok(Self(Box::new(BufReader::new(reply.into_body().into_reader()))))
    }

    #[track_caller]
    pub fn first(&mut self, kind: &str) -> Event {
        self.find(|event| event.kind == kind).expect(kind)
    }
}

impl Iterator for Events {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        let mut event = Event::default();
        loop {
            let mut line = String::new();
            self.0.read_line(&mut line).ok()?;
            assert!(!line.contains(['\u{85}', '\u{2028}', '\u{2029}']), "a line end in {line:?}");
            match line.strip_suffix('\n')?.split_once(": ") {
                Some(("event", kind)) => event.kind = kind.into(),
                Some(("id", id)) => event.id = Some(id.into()),
                Some(("retry", delay)) => event.retry = Some(delay.into()),
                Some(("data", data)) => event.data = serde_json::from_str(data).unwrap(),
                Some(_) => panic!("an unknown field: {line}"),
                None => {
                    assert!(event.id.is_some(), "no id: {event:?}");
                    return Some(event);
                }
            }
        }
    }
}

/// Follows the log from its start, and takes the next node whenever a connection ends.
pub struct Subscriber(Arc<Mutex<Vec<Event>>>);

impl Subscriber {
    pub fn follow(nodes: &[&Daemon]) -> Self {
        let urls: Vec<_> =
            nodes.iter().map(|it| it.admin_port.url("/api/changes/stream?after=start")).collect();
        let received = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::downgrade(&received);
        std::thread::spawn(move || {
            let mut last_id = String::new();
            for url in urls.iter().cycle().take_while(|_| shared.strong_count() > 0) {
                let events =
                    Events::open(url, &[("Last-Event-ID", &last_id)]).into_iter().flatten();
                for event in events.take_while(|it| it.kind != "outage").take(EVENTS_PER_CONNECTION)
                {
                    last_id = event.id.clone().unwrap_or(last_id);
                    let Some(received) = shared.upgrade() else { return };
                    received.lock().extend((event.kind != "alive").then_some(event));
                }
                std::thread::sleep(Duration::from_millis(50));
            }
        });
        Self(received)
    }

    /// How many of the entries so far pass `test`.
    pub fn count(&self, test: impl Fn(&Value) -> bool) -> usize {
        self.0.lock().iter().filter(|event| test(&event.data)).count()
    }

    /// A copy that is built from the entries alone comes to equal these tables, with no reset and
    /// no entry twice. Gives the entries.
    #[track_caller]
    pub fn assert_copies(&self, db: &Database, tables: &[&str]) -> Vec<Value> {
        for table in tables {
            let mut rows = db.rows(&format!("SELECT * FROM {table} ORDER BY id"));
            rows.iter_mut().for_each(|row| row.retain(|_, value| value != NULL));
            assert!(!rows.is_empty(), "{table} is empty");
            wait_for(&format!("the subscriber's copy of {table}"), || self.copy(table) == rows);
        }
        let received = self.0.lock();
        let cursors: BTreeSet<_> = received.iter().map(|event| &event.id).collect();
        assert_eq!(cursors.len(), received.len(), "an entry came twice");
        received.iter().map(|event| event.data.clone()).collect()
    }

    fn copy(&self, table: &str) -> Vec<Row> {
        let mut rows = BTreeMap::<_, Row>::new();
        for Event { kind, data: entry, .. } in self.0.lock().iter() {
            assert_eq!(kind, "change", "{entry}");
            if entry["table"] != table {
                continue;
            }
            let id = entry["id"].as_i64();
            assert_eq!(entry["op"] == "insert", !rows.contains_key(&id), "{entry}");
            if entry["op"] == "purge" {
                rows.remove(&id);
            } else {
                let del = Value::from(if entry["del"] == true { "yes" } else { "no" });
                let common = ["id", "n", "ut"].map(|key| (key, &entry[key]));
                let own = entry["values"].as_object().unwrap().iter().map(|(key, it)| (&**key, it));
                let text = |it: &Value| it.as_str().map_or_else(|| it.to_string(), String::from);
                let cells = own.chain(common).chain([("del", &del)]);
                let row = rows.entry(id).or_default();
                row.extend(cells.map(|(column, value)| (column.to_owned(), text(value))));
            }
        }
        rows.into_values().collect()
    }
}
