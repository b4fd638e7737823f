//! The statistics script, and when it runs between batches.

mod failures;
mod league_table;
mod schedule;

use crate::support::*;

/// Records the row counts that a run sees.
const RECORD_COUNTS: &str =
    "INSERT INTO looks SELECT (SELECT COUNT(*) FROM event), (SELECT COUNT(*) FROM result);\n";

fn with_script(engine: Engine, script: &str, settings: &str) -> Daemon {
    let daemon = Daemon::new(engine).with(&format!("[statistics]\n{settings}"));
    daemon.db.execute("CREATE TABLE looks (events INT, results INT)");
    daemon.write("statistics.sql", script);
    daemon.started()
}

fn a_match(id: i64) -> String {
    feed([record("event", id), record("result", 2 * id), record("result", 2 * id + 1)])
}

impl Daemon {
    #[track_caller]
    fn wait_for_run_with(&self, events: usize) {
        self.wait_for("a run", || self.db.count(&format!("looks WHERE events = {events}")) > 0);
    }
}
