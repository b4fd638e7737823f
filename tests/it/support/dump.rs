//! Real dumps, and restores of them.

use std::fs;
use std::process::Command;

use super::{Daemon, Engine, Process};

impl Daemon {
    /// Includes the backup schema, if there is one.
    pub fn take_dump(&self) -> Vec<u8> {
        if self.db.engine == Engine::Sqlite {
            let path = self.path("dump");
            self.db.execute(&format!("VACUUM INTO '{}'", path.display()));
            let dump = fs::read(&path).unwrap();
            fs::remove_file(path).unwrap();
            return dump;
        }
        let mut command = self.client("mariadb-dump");
        let backup = format!("{}_backup", self.db.name);
        if self.db.column("SHOW DATABASES").contains(&backup) {
            command.args([&backup, "--databases"]);
        }
        Process::spawn(command.arg("--single-transaction")).finish().succeeds().stdout.into()
    }

    pub fn restore(&self, dump: &[u8]) {
        if let Some(file) = self.db.url.strip_prefix("sqlite://") {
            self.empty_database();
            return fs::write(file, dump).unwrap();
        }
        let script = fs::File::open(self.write("dump.sql", dump)).unwrap();
        let outcome = self.client("mariadb").stdin(script).output().unwrap();
        assert!(outcome.status.success(), "{}", String::from_utf8_lossy(&outcome.stderr));
    }

    pub fn empty_database(&self) {
        let Some(file) = self.db.url.strip_prefix("sqlite://") else {
            return self
                .db
                .execute(&format!("DROP DATABASE {0}; CREATE DATABASE {0}", self.db.name));
        };
        for ending in ["-wal", "-shm", ""] {
            let _ = fs::remove_file(format!("{file}{ending}"));
        }
    }

    fn client(&self, program: &str) -> Command {
        let (url, mut command) = (url::Url::parse(&self.db.url).unwrap(), Command::new(program));
        command.args(["--no-defaults", "--protocol=tcp", "--host", url.host_str().unwrap()]);
        command.arg(format!("--port={}", url.port().unwrap())).args(["--user", url.username()]);
        command.args(url.password().map(|password| format!("--password={password}")));
        command.arg(&self.db.name);
        command
    }
}
