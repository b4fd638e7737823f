//! Each fault: how it is brought about, how the test knows that it has struck, and how it ends.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::disk::Disk;
use super::oracle;
use super::provider::{Provider, is_damaged};
use crate::support::*;

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    Kills,
    LockWait,
    FileDeleted,
    RefusingTrigger,
    ServerKilled,
    ServerRestarted,
    StartWithoutServer,
    ReadOnly,
    Silence,
    LostReplies,
    Deadlock,
    PrivilegeRevoked,
    PowerCut,
    FullDisk,
    UnwritableParsed,
}

use Fault::*;

impl Fault {
    pub const ANYWHERE: [Self; 4] = [Kills, LockWait, FileDeleted, RefusingTrigger];
    pub const OF_A_DISK: [Self; 3] = [PowerCut, FullDisk, UnwritableParsed];
    pub const OF_A_SERVER: [Self; 8] = [
        ServerKilled,
        ServerRestarted,
        StartWithoutServer,
        ReadOnly,
        Silence,
        LostReplies,
        Deadlock,
        PrivilegeRevoked,
    ];
}

pub struct Network {
    pub server: Server,
    pub proxy: Proxy,
}

/// The daemon comes first, since it must end before its server and its disk do.
pub struct Site {
    pub daemon: Daemon,
    pub network: Option<Network>,
    pub disk: Option<Disk>,
    pub provider: Provider,
    /// [`RefusingTrigger`] refuses one push in so many.
    pub refused_every: i64,
}

impl Site {
    pub fn start(&self) {
        self.daemon.start_as(self.daemon.command(&["run"]).env("RUST_LOG", "warn"));
    }

    /// Until a push that is yet to be sent has been loaded, watching for half a file meanwhile.
    pub fn wait_for_traffic(&self) {
        let (db, key) = (&self.daemon.db, self.provider.future_key());
        self.daemon.wait_for("traffic to flow again", || {
            oracle::assert_whole(db);
            db.row("event", key).is_some()
        });
    }

    /// Returns when the fault is over. `with_kill` also kills the daemon while the fault lasts.
    pub fn suffer(&self, fault: Fault, with_kill: bool, chance: &mut fastrand::Rng) {
        let Self { daemon, provider, .. } = self;
        let (db, name) = (&*daemon.db, &daemon.db.name);
        let server = || &self.network.as_ref().unwrap().server;
        let proxy = || &self.network.as_ref().unwrap().proxy;
        let disk = || self.disk.as_ref().unwrap();
        let log = || daemon.process().output().stderr;
        let logged_before = log().len();
        let maybe_kill = || with_kill.then(|| self.kill_and_start());
        // The daemon must say what is wrong, and go on acknowledging.
        let endure = |complaint: &str| {
            daemon.wait_for(complaint, || log()[logged_before..].contains(complaint));
            maybe_kill();
            self.wait_for_acknowledgements();
        };
        match fault {
            Kills => (0..4).for_each(|_| {
                self.kill_and_start();
                std::thread::sleep(Duration::from_millis(chance.u64(..600)));
            }),
            LockWait => {
                let _holder = self.lock_incidents();
                endure("the database is busy");
            }
            FileDeleted => {
                self.delete_a_queued_file();
                endure("no longer in the inbox");
            }
            RefusingTrigger => {
                let refused = format!("NEW.id % {} = 0", self.refused_every);
                let body = match db.engine {
                    Engine::Sqlite => {
                        format!("WHEN {refused} BEGIN SELECT RAISE(ROLLBACK, 'not now'); END")
                    }
                    _ => format!(
                        "IF {refused} THEN SIGNAL SQLSTATE '02000' SET MESSAGE_TEXT = 'not now'; END IF"
                    ),
                };
                db.execute(&format!(
                    "CREATE TRIGGER mine AFTER INSERT ON result FOR EACH ROW {body}"
                ));
                endure("not now");
                let key = (provider.future_key()..)
                    .find(|key| key % self.refused_every != 0 && !is_damaged(*key));
                daemon.wait_for("another push to load", || db.row("event", key.unwrap()).is_some());
                db.execute("DROP TRIGGER mine");
            }
            ServerKilled => {
                server().kill();
                endure("cannot reach the database");
                server().start();
            }
            ServerRestarted => {
                let pid_file = db.column("SELECT @@pid_file").remove(0);
                let data = db.column("SELECT @@datadir").remove(0);
                // The server may close the connection before it answers.
                let _ = db.session().try_rows("SHUTDOWN");
                wait_for("the server to stop", || !Path::new(&data).join(&pid_file).exists());
                server().kill();
                endure("cannot reach the database");
                server().start();
            }
            StartWithoutServer => {
                proxy().cut();
                self.kill_and_start();
                self.wait_for_acknowledgements();
                proxy().restore();
            }
            ReadOnly => {
                db.execute("SET GLOBAL read_only = ON");
                endure("writable");
                db.execute("SET GLOBAL read_only = OFF");
            }
            Silence => {
                proxy().silence();
                endure("did not answer");
                proxy().restore();
            }
            LostReplies => {
                for commit in ["INTO feedkeeper_batches", "INSERT INTO saved_xml", "INTO told"] {
                    proxy().lose_reply_to_commit_of(commit);
                    daemon.wait_for(commit, || !proxy().awaits_commit());
                    maybe_kill();
                }
            }
            Deadlock => self.deadlock(),
            PrivilegeRevoked => {
                db.execute(&format!("REVOKE INSERT, UPDATE ON {name}.* FROM {name}"));
                // A connection keeps the privileges on a database that it had when it opened.
                proxy().cut();
                proxy().restore();
                endure("denied");
                db.execute(&format!("GRANT INSERT, UPDATE ON {name}.* TO {name}"));
            }
            PowerCut => {
                disk().cut_power();
                daemon.kill();
                disk().restore_power();
                self.start();
            }
            FullDisk => {
                let refusals = || provider.tally.lock().refusals.get(&503).copied().unwrap_or(0);
                let enough = refusals() + 30;
                disk().fill();
                maybe_kill();
                daemon.wait_for("refusals", || {
                    disk().fill();
                    refusals() >= enough
                });
                disk().free();
            }
            UnwritableParsed => {
                disk().set_writable(&daemon.path("data/Parsed"), false);
                endure("Parsed");
                self.wait_for_traffic();
                disk().set_writable(&daemon.path("data/Parsed"), true);
                let stuck = daemon.files("inbox");
                daemon.wait_for("the files to move", || !stuck.iter().any(|file| file.exists()));
            }
        }
    }

    fn kill_and_start(&self) {
        assert!(self.daemon.process().is_running(), "the daemon ended by itself");
        self.daemon.kill();
        self.start();
    }

    fn wait_for_acknowledgements(&self) {
        let enough = self.provider.acknowledged() + 20;
        self.daemon.wait_for("acknowledgements", || self.provider.acknowledged() >= enough);
    }

    /// Every batch needs the incidents. The lock lasts until the session is dropped.
    fn lock_incidents(&self) -> Session {
        let mut session = self.daemon.db.session();
        let lock = match self.daemon.db.engine {
            Engine::Sqlite => "BEGIN IMMEDIATE",
            _ => "BEGIN; SELECT id FROM incident FOR UPDATE",
        };
        // This can itself lose a deadlock to a batch under way.
        wait_for("a lock on the incidents", || session.try_rows(lock).is_ok());
        session
    }

    /// The worker holds the writer lock and waits for our incidents; then we ask for that lock.
    fn deadlock(&self) {
        let db = &self.daemon.db;
        let count = "SELECT `count` FROM information_schema.innodb_metrics \
                     WHERE name = 'lock_deadlocks'";
        self.daemon.wait_for("the worker to lose a deadlock", || {
            // After a long lock the worker waits for none for a while, which a restart ends.
            self.kill_and_start();
            self.wait_for_traffic();
            let mut rival = db.session();
            // The server sacrifices the transaction that has written less.
            rival.execute(&format!(
                "BEGIN; INSERT INTO looks VALUES (0,0){}",
                ",(0,0)".repeat(20_000)
            ));
            let is_waiting = || db.is_running("%`incident`%");
            if rival.try_rows("SELECT id FROM incident FOR UPDATE").is_err()
                || !(0..200).any(|_| is_waiting())
            {
                return false;
            }
            let before = db.column(count);
            let won = rival.try_rows("SELECT id FROM feedkeeper_turn FOR UPDATE").is_ok();
            rival.execute("ROLLBACK");
            won && db.column(count) != before
        });
    }

    /// The oracle would notice its record, which is not among the provider's.
    fn delete_a_queued_file(&self) {
        let (daemon, name) = (&self.daemon, "deleted-by-hand.xml");
        let is_listed = || daemon.db.count(&format!("saved_xml WHERE file_name = '{name}'")) > 0;
        daemon.pause();
        let path = daemon.write(&format!("data/inbox/{name}"), sport(1));
        daemon.wait_for("the file's row", is_listed);
        fs::remove_file(path).unwrap();
        daemon.wait_for("the row to go", || !is_listed());
        daemon.resume();
    }
}
