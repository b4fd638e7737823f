//! Steps that bring new files.

use std::path::PathBuf;

use super::archive::{DAYS, arrival_on};
use super::rule::{Sent, TAKEOVER};
use super::run::{GATE, Run, column_of, ut_of};
use crate::order::{import, mend, name_of, place, push_name, with_fault};
use crate::support::*;

const LONG_AGO: &str = "2020-01-01T00:00:00Z";

#[derive(Debug)]
enum Route {
    Push,
    Drop(String),
    /// A push that has waited elsewhere since this time.
    OldPush(String),
}

impl Run {
    pub fn deliver(&mut self) {
        let (route, file) = self.any_route();
        println!("load {route:?}");
        let document = self.new_file(file, None);
        self.send(&route, &document);
        self.settle();
        self.model.load_and_archive(file);
    }

    pub fn refuse(&mut self) {
        let (route, file) = self.any_route();
        println!("refuse {route:?}");
        let (document, before) = (self.new_file(file, None), self.daemon.files("Error"));
        self.send(&route, &with_fault(&document));
        self.settle();
        self.refused.insert(file, self.newcomer("Error", &before));
    }

    pub fn retry(&mut self) {
        if self.refused.is_empty() {
            self.refuse();
        }
        let file = *self.rng.choice(self.refused.keys()).unwrap();
        let path = self.refused.remove(&file).unwrap();
        println!("mend file {file}");
        mend(&path);
        self.command(&["errors", "retry", &name_of(&path)]);
        self.settle();
        self.model.load_and_archive(file);
    }

    pub fn set_aside(&mut self) {
        let (mut route, file) = self.any_route();
        if let Route::Drop(name) = &mut route {
            // A later drop of the same name would replace it.
            *name = format!("{file}{name}");
        }
        println!("set aside {route:?}");
        self.waiting.push(file);
        self.close_gate();
        let gate = Sent { key: (GATE, file.abs()), version: (0, 0), value: "gate".into() };
        let (document, before) = (self.new_file(file, Some(gate)), self.daemon.files("inbox"));
        self.send(&route, &document);
        let name = name_of(&self.newcomer("inbox", &before));
        self.daemon.wait_for("the file to be set aside", || {
            self.daemon.log().lines().any(|it| it.contains("set aside") && it.contains(&name))
        });
    }

    pub fn release(&mut self) {
        println!("release {:?}", self.waiting);
        // A new daemon tries the files at once, where the old one would wait for its next round.
        self.daemon.kill();
        std::mem::take(&mut self.waiting)
            .into_iter()
            .for_each(|it| self.model.load_and_archive(it));
        self.close_gate();
        self.daemon.start();
        self.settle();
    }

    pub fn kill_under_load(&mut self) {
        println!("push and kill");
        for _ in 0..self.rng.u8(1..=5) {
            let file = self.next_arrival();
            let document = self.new_file(file, None);
            self.daemon.push(document);
            self.model.load_and_archive(file);
        }
        self.daemon.kill();
        self.daemon.start();
        self.settle();
    }

    pub fn import_by_hand(&mut self) {
        println!("import by hand");
        let file = self.next_arrival();
        let document = self.new_file(file, None);
        import(&self.daemon, "17.xml", &document);
        self.model.load([file]);
    }

    /// Holds up the waiting files, and no others.
    pub fn close_gate(&self) {
        let ids =
            self.waiting.iter().map(|file| format!("INSERT INTO closed VALUES ({});", file.abs()));
        self.daemon
            .db
            .execute(&format!("BEGIN; DELETE FROM closed; {} COMMIT", String::from_iter(ids)));
    }

    /// Waits until only the files that are set aside are left.
    fn settle(&self) {
        self.daemon
            .wait_for("the inbox", || self.daemon.files("inbox").len() == self.waiting.len());
    }

    fn next_arrival(&self) -> i64 {
        TAKEOVER + 1 + self.model.files.len() as i64
    }

    /// A route, and the arrival that it gives.
    fn any_route(&mut self) -> (Route, i64) {
        let now = self.next_arrival();
        match self.rng.u8(..10) {
            0..4 => (Route::Push, now),
            4..6 => (Route::Drop(self.rng.choice(["4711.xml", "a.xml"]).unwrap().into()), now),
            _ => {
                let (day, hour) = (self.rng.usize(..DAYS.len()), self.rng.i64(10..24));
                let time = format!("{}T{hour}:00:00.{now:06}Z", DAYS[day]);
                (Route::OldPush(time), arrival_on(day) + hour * 1_000_000 + now)
            }
        }
    }

    /// Invents the file of this arrival, which names it in a comment.
    fn new_file(&mut self, arrival: i64, extra: Option<Sent>) -> String {
        let count = self.rng.u8(1..=7);
        let records = Vec::from_iter((0..count).map(|_| self.any_record()).chain(extra));
        let listed = records.iter().map(|it| format!(" {} {} {};", it.key.0, it.key.1, it.value));
        println!("  file {arrival}:{}", String::from_iter(listed));
        let document = feed(records.iter().map(|Sent { key: (table, id), version, value }| {
            record(table, *id).n(version.0).ut(&ut_of(*version)).set(column_of(table), value)
        }));
        self.model.files.insert(arrival, records);
        format!("{document}<!-- file {arrival} -->")
    }

    fn send(&self, route: &Route, document: &str) {
        let name = match route {
            Route::Push => return self.daemon.push(document),
            Route::Drop(name) => name.clone(),
            Route::OldPush(time) => push_name(time),
        };
        place(&self.daemon, &format!("data/inbox/{name}"), LONG_AGO, document);
    }

    #[track_caller]
    fn newcomer(&self, folder: &str, before: &[PathBuf]) -> PathBuf {
        let new = self.daemon.files(folder).into_iter().find(|file| !before.contains(file));
        new.unwrap_or_else(|| panic!("no new file in {folder}"))
    }
}
