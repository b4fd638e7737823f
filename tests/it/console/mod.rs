//! The admin listener and the `errors` command.

mod access;
mod api;
pub mod browser;
mod errors;
mod faults;
mod history;
mod in_a_browser;
mod match_page;
mod pages;
mod retries;
mod scoreboard;
mod words;

use serde_json::Value;

use crate::support::*;

/// Markup that runs a script unless it is escaped. `HOSTILE_XML` is its form in an XML attribute.
const HOSTILE: &str = "<img src=x onerror=\"document.title='run'\">";
const HOSTILE_XML: &str = "&lt;img src=x onerror=&quot;document.title='run'&quot;&gt;";

fn bad_odds(id: i64) -> String {
    format!(
        "<spocosy>\n<sport id=\"{id}\"/>\n<bettingoffer id=\"{id}\" odds=\"two\"/>\n</spocosy>\n"
    )
}

/// Leaves a file in `Error/` as if it had been rejected for `cause`.
fn write_error_file(daemon: &Daemon, name: &str, cause: &str) {
    daemon.write(
        &format!("data/Error/{name}.reason.txt"),
        format!("Cause: {cause}\nAdvice: Fix it.\n"),
    );
    daemon.write(&format!("data/Error/{name}"), sport(1));
}

fn error_names(daemon: &Daemon) -> Vec<String> {
    let files = daemon.files("Error");
    files.iter().map(|path| path.file_name().unwrap().to_string_lossy().into_owned()).collect()
}

/// Edits the one file in `Error/` that holds `from`.
fn fix_error_file(daemon: &Daemon, from: &str, to: &str) {
    let texts =
        daemon.files("Error").into_iter().map(|it| (std::fs::read_to_string(&it).unwrap(), it));
    let (text, path) = texts.into_iter().find(|(text, _)| text.contains(from)).unwrap();
    std::fs::write(path, text.replace(from, to)).unwrap();
}

/// The status, and the reply if it is JSON.
fn request_json(
    daemon: &Daemon,
    method: &str,
    path: &str,
    headers: &[(&str, &str)],
) -> (u16, Value) {
    let reply = request(method, &daemon.admin_port.url(path), headers, &[]);
    (reply.status, serde_json::from_str(&reply.body).unwrap_or_default())
}

#[track_caller]
fn get_json(daemon: &Daemon, path: &str) -> Value {
    let (status, body) = request_json(daemon, "GET", path, &[]);
    assert_eq!(status, 200, "{body}");
    body
}

/// A match that starts `hours` from now, with a running score for each side.
fn match_records(id: i64, hours: i64, status: &str, sides: &[(&str, u32)]) -> Vec<Record> {
    let start = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours);
    let event = record("event", id).set("name", format!("Event {id}")).set("status_type", status);
    let mut records = vec![event.set("startdate", start.strftime("%Y-%m-%d %H:%M:%S"))];
    for (number, (name, score)) in (1..).zip(sides) {
        // Away has the lower id, so that only `number` gives the order.
        let side = id * 10 + 9 - number;
        let place = record("event_participant", side).set("eventFK", id).set("number", number);
        let result = record("result", side).set("event_participantsFK", side).set("value", score);
        records.extend([
            record("participant", side).set("name", name),
            place.set("participantFK", side),
            result.set("result_code", "runningscore"),
        ]);
    }
    records
}
