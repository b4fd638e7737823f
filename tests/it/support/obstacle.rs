//! Stops a writer at a chosen record, so that a test can act in the middle of a transaction.

use super::{Database, Engine, Session, wait_for};

/// Holds up whoever inserts the row, until dropped.
pub struct Obstacle<'a> {
    db: &'a Database,
    table: &'a str,
    session: Session,
}

impl Database {
    /// SQLite has no row locks, so there the writer spins, and must be killed before the drop.
    pub fn obstruct<'a>(&'a self, table: &'a str, id: i64) -> Obstacle<'a> {
        let mut session = self.session();
        session.execute(&match self.engine {
            Engine::Sqlite => format!(
                "CREATE TRIGGER obstacle BEFORE INSERT ON `{table}` WHEN NEW.id = {id} BEGIN
                   SELECT (WITH RECURSIVE endless(x) AS (SELECT 1 UNION ALL SELECT x FROM endless)
                           SELECT COUNT(*) FROM endless);
                 END"
            ),
            _ => format!("BEGIN; INSERT INTO `{table}` (id) VALUES ({id})"),
        });
        Obstacle { db: self, table, session }
    }

    /// Whether another connection to this server database is running a statement LIKE `pattern`.
    pub fn is_running(&self, pattern: &str) -> bool {
        let others =
            "information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()";
        self.count(&format!("{others} AND info LIKE '{pattern}'")) > 0
    }
}

impl Obstacle<'_> {
    /// On servers only.
    #[track_caller]
    pub fn wait_for_writer(&self) {
        // A statement about the table that is seen twice running is stuck, and not passing by.
        let (statement, mut seen) = (format!("%`{}`%", self.table), false);
        wait_for("a writer to reach the obstacle", || {
            std::mem::replace(&mut seen, self.db.is_running(&statement)) && seen
        });
    }
}

impl Drop for Obstacle<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let sqlite = self.db.engine == Engine::Sqlite;
            self.session.execute(if sqlite { "DROP TRIGGER obstacle" } else { "ROLLBACK" });
        }
    }
}
