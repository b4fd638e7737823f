//! Steps that the site or its operator takes in the database.

use super::rule::TAKEOVER;
use super::run::{KITS, OURS, Run, column_of};
use crate::support::*;

impl Run {
    pub fn delete_rows(&mut self) {
        let (table, from) = self.any_key();
        let to = from + self.rng.i64(0..3);
        self.execute(&format!("DELETE FROM {table} WHERE id BETWEEN {from} AND {to}"));
        self.model.rows.retain(|key, _| key.0 != table || !(from..=to).contains(&key.1));
    }

    pub fn edit_row(&mut self) {
        let Some((table, id)) = self.rng.choice(self.written_by_feed(&[OURS, KITS])) else {
            return self.deliver();
        };
        self.execute(&format!(
            "UPDATE {table} SET {} = 'edited' WHERE id = {id}",
            column_of(table)
        ));
        self.model.rows.get_mut(&(table, id)).unwrap().value = "edited".into();
    }

    /// Moves `ut`, which must change nothing.
    pub fn touch_rows(&mut self) {
        let ids = self.written_by_feed(&[KITS]).into_iter().map(|(_, id)| format!(", {id}"));
        let ids = String::from_iter(ids);
        self.execute(&format!("UPDATE {KITS} SET views = views + 1 WHERE id IN (0{ids})"));
    }

    /// The rows come back as they were, with their arrivals.
    pub fn restore_backup(&mut self) {
        let table = if self.rng.bool() { OURS } else { KITS };
        self.execute(&match self.daemon.db.engine {
            // Dropping the kit's table would take its trigger too.
            Engine::Sqlite => format!("DROP TABLE {OURS}"),
            _ => format!("TRUNCATE {table}"),
        });
        self.command(&["backup", "restore", "--yes"]);
    }

    /// On a server, a dump with the backup's triggers takes many seconds to restore.
    pub fn dump_or_restore(&mut self) {
        if self.daemon.db.engine != Engine::Sqlite {
            return self.delete_rows();
        }
        let Some((dump, rows)) = self.dump.take() else {
            println!("dump");
            self.dump = Some((self.daemon.take_dump(), self.model.rows.clone()));
            return;
        };
        println!("restore the dump");
        self.daemon.kill();
        self.daemon.restore(&dump);
        self.close_gate();
        self.daemon.start();
        self.model.rows = rows;
    }

    fn execute(&self, sql: &str) {
        println!("{sql}");
        self.daemon.db.execute(sql);
    }

    /// An update of a row that the kit wrote would lose its version, which is a known limit.
    fn written_by_feed(&self, tables: &[&str]) -> Vec<(&'static str, i64)> {
        let rows = self.model.rows.iter();
        let rows = rows.filter(|(key, row)| tables.contains(&key.0) && row.arrival != TAKEOVER);
        rows.map(|(key, _)| *key).collect()
    }
}
