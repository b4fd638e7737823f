//! A database server of the test's own, for faults that a shared one must not suffer.

use std::process::Command;

use parking_lot::Mutex;
use rustix::process::Signal;
use tempfile::TempDir;

use super::{Database, Engine, Port, Process, Session, wait_for};

/// It has default durability, so what it committed survives a kill. It takes seconds to set up.
pub struct Server {
    process: Mutex<Option<Process>>,
    engine: Engine,
    options: Vec<String>,
    port: Port,
    folder: TempDir,
}

impl Server {
    /// Starts a server with these further options, such as `--max-allowed-packet=1M`.
    pub fn running(engine: Engine, options: &[&str]) -> Self {
        let options = options.iter().map(ToString::to_string).collect();
        let (port, folder) = (Port::claim(), TempDir::new().unwrap());
        let server = Self { process: Mutex::default(), engine, options, port, folder };
        server.start();
        server
    }

    /// Starts a server without durability, for a test that needs its own but never kills it.
    pub fn quick(engine: Engine, options: &[&str]) -> Self {
        let quick = [
            "--sync-binlog=0",
            "--innodb-flush-log-at-trx-commit=0",
            "--loose-innodb-log-writer-threads=OFF",
            "--loose-sync-frm=OFF",
            "--loose-debug-no-sync",
        ];
        Self::running(engine, &[&quick, options].concat())
    }

    /// Shuts it down cleanly, and starts it with one more option.
    pub fn restart_with(&mut self, option: &str) {
        let mut process = self.process.lock().take().unwrap();
        process.signal(Signal::TERM);
        process.finish().succeeds();
        self.options.push(option.to_owned());
        self.start();
    }

    // Only the benchmark asks.
    #[allow(dead_code)]
    pub fn engine(&self) -> Engine {
        self.engine
    }

    pub fn database(&self) -> Database {
        Database::on_server(self.engine, self.url().parse().unwrap())
    }

    pub fn kill(&self) {
        self.process.lock().take();
    }

    /// Starts it again after a kill, on the same port and data.
    pub fn start(&self) {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/db-server"));
        command.arg("run").arg(format!("{:?}", self.engine).to_lowercase()).arg(self.folder.path());
        command.arg(self.port.number.to_string());
        // These cost no durability, and save seconds at each start and in creating tables.
        command
            .args(["--performance-schema=OFF", "--innodb-file-per-table=OFF"])
            .args(&self.options);
        let mut process = Process::spawn(&mut command);
        wait_for("the server to start", || {
            let log = || std::fs::read_to_string(self.folder.path().join("server.log"));
            assert!(process.is_running(), "the server ended: {}", log().unwrap_or_default());
            Session::open(&self.url()).is_ok()
        });
        *self.process.lock() = Some(process);
    }

    fn url(&self) -> String {
        format!("mysql://root@{}", self.port.address())
    }
}
