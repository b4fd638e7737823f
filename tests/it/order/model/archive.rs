//! Steps that read or rearrange the archive.

use std::fs;
use std::time::Duration;

use super::rule::TAKEOVER;
use super::run::Run;
use crate::order::{OVERWRITE, name_of};
use crate::support::*;

/// The days of the old pushes. Retention packs only days that are over.
pub const DAYS: [&str; 3] = ["2024-03-20", "2024-03-21", "2024-03-22"];
const PARSED: &str = "data/Parsed";

/// The model's arrival at the start of one of [`DAYS`].
pub fn arrival_on(day: usize) -> i64 {
    TAKEOVER - 100_000_000 * (DAYS.len() - day) as i64
}

impl Run {
    pub fn replay(&mut self) {
        self.command(&["replay"]);
        self.model.load(self.model.archived.clone());
    }

    pub fn replay_period(&mut self) {
        let day = self.rng.usize(..DAYS.len());
        let (option, period) = match self.rng.bool() {
            true => ("--from", arrival_on(day)..i64::MAX),
            false => ("--to", i64::MIN..arrival_on(day + 1)),
        };
        self.command(&["replay", option, DAYS[day]]);
        self.model.load(Vec::from_iter(self.model.archived.range(period).copied()));
    }

    pub fn overwrite(&mut self) {
        self.command(OVERWRITE);
        self.model.overwrite();
    }

    /// Wherever the first run ends, the second must give the rows of a whole one.
    pub fn interrupt_replay(&mut self) {
        let (command, again): (_, fn(&mut Self)) = match self.rng.u8(..3) {
            0 => (OVERWRITE, Self::overwrite),
            _ => (&["replay"][..], Self::replay),
        };
        let delay = Duration::from_millis(self.rng.u64(..300));
        println!("kill {command:?} after {delay:?}");
        let mut first = Process::spawn(&mut self.daemon.command(command));
        std::thread::sleep(delay);
        first.kill();
        again(self);
    }

    pub fn import_day(&mut self) {
        let entries = fs::read_dir(self.daemon.path(PARSED)).unwrap().map(|it| it.unwrap().path());
        let mut days = Vec::from_iter(entries.filter(|it| it.is_dir()).map(|it| name_of(&it)));
        days.retain(|day| !self.loose_files(day).is_empty());
        days.sort();
        let Some(day) = self.rng.choice(days) else { return self.deliver() };
        self.command(&["import", &format!("{PARSED}/{day}")]);
        self.model.load(self.loose_files(&day));
    }

    pub fn pack(&mut self) {
        println!("pack");
        for day in DAYS {
            let files = self.loose_files(day);
            if !files.is_empty() {
                self.packs.entry(format!("{PARSED}/{day}.tar.gz")).or_default().extend(files);
            }
        }
        // Retention runs at the start. The limit spares today, and no other start packs anything.
        self.daemon.configure("retention.compress_after = '1d'");
        self.daemon.restart();
        self.daemon.wait_for("the packs", || {
            DAYS.iter().all(|day| !self.daemon.path(&format!("{PARSED}/{day}")).exists())
        });
        self.daemon.configure("retention.compress_after = '36500d'");
    }

    pub fn import_pack(&mut self) {
        let Some(pack) = self.any_pack("") else { return self.deliver() };
        self.command(&["import", &pack]);
        self.model.load(self.packs[&pack].clone());
    }

    /// To the archive, this is the same as retention deleting the day.
    pub fn move_pack_away(&mut self) {
        let Some(pack) = self.any_pack(PARSED) else { return self.deliver() };
        let files = self.packs.remove(&pack).unwrap();
        let away = format!("away{}.tar.gz", files[0]);
        println!("move {pack} to {away}, with the files {files:?}");
        fs::rename(self.daemon.path(&pack), self.daemon.path(&away)).unwrap();
        self.model.archived.retain(|file| !files.contains(file));
        self.packs.insert(away, files);
    }

    /// A pack whose path starts so. Packs the archive first if there is none.
    fn any_pack(&mut self, start: &str) -> Option<String> {
        if !self.packs.keys().any(|path| path.starts_with(start)) {
            self.pack();
        }
        let packs = Vec::from_iter(self.packs.keys().filter(|path| path.starts_with(start)));
        self.rng.choice(packs).cloned()
    }

    /// The model's files in a day's folder.
    fn loose_files(&self, day: &str) -> Vec<i64> {
        let files = self.daemon.files(&format!("Parsed/{day}"));
        let arrivals = files.iter().filter_map(|file| {
            let text = String::from_utf8(read_feed(file)).unwrap();
            text.split_once("<!-- file ")?.1.strip_suffix(" -->")?.parse().ok()
        });
        arrivals.collect()
    }
}
