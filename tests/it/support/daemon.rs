//! An installation of the real binary: settings, folders, ports, a database and perhaps a process.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rustix::process::Signal;
use tempfile::TempDir;

use super::http::Reply;
use super::process::Output;
use super::process::{command_of, program};
use super::{Database, Engine, FEW_TABLES, MULTIPART, Port, Process, multipart, request, wait_for};

const SETTINGS: &str = "feedkeeper.toml";

/// No method needs `&mut`, so one thread can push while another kills and restarts.
pub struct Daemon {
    // Fields drop in this order: the process must end before its database and folder go.
    runs: Mutex<Vec<Process>>,
    pub db: Arc<Database>,
    pub push_port: Port,
    pub admin_port: Port,
    pub program: OsString,
    has_short_waits: bool,
    folder: TempDir,
}

impl Daemon {
    /// Started with default settings on a fresh database, and with its tables in place.
    pub fn running(engine: Engine) -> Self {
        Self::new(engine).started()
    }

    /// On a fresh database, and not started.
    pub fn new(engine: Engine) -> Self {
        Self::on(Database::new(engine))
    }

    /// As [`Daemon::new`], with only the [`FEW_TABLES`].
    pub fn small(engine: Engine) -> Self {
        Self::on(Database::new(engine).with_tables(FEW_TABLES))
    }

    /// On a database that was prepared, or that another daemon has too. Not started.
    pub fn on(db: impl Into<Arc<Database>>) -> Self {
        let (push_port, admin_port) = (Port::claim(), Port::claim());
        let settings = format!(
            "push.listen = {:?}\nadmin.listen = {:?}",
            push_port.address(),
            admin_port.address()
        );
        let folder = TempDir::new().unwrap();
        let daemon = Self {
            runs: Mutex::default(),
            db: db.into(),
            push_port,
            admin_port,
            program: program(),
            has_short_waits: false,
            folder,
        };
        daemon.write(SETTINGS, settings);
        let url = daemon.db.url.clone();
        daemon.with_url(&url)
    }

    pub fn with(self, settings: &str) -> Self {
        self.configure(settings);
        self
    }

    /// Cuts the fixed waits that go through `util::test_hooks::wait` to a tenth.
    pub fn with_short_waits(mut self) -> Self {
        self.has_short_waits = true;
        self
    }

    /// Reaches its database as another user, or through a proxy.
    pub fn with_url(self, url: &str) -> Self {
        self.with(&format!("database.url = {url:?}"))
    }

    /// Starts, and waits for the tables too.
    #[track_caller]
    pub fn started(self) -> Self {
        self.start();
        self.wait_for("the tables", || {
            let tables = self.db.tables();
            let mut expected = self.db.feed_tables.iter().chain(&["saved_xml"]);
            expected.all(|table| tables.iter().any(|it| it == table))
        });
        self
    }

    /// Lays TOML over the settings so far, for the next start or command.
    pub fn configure(&self, settings: &str) {
        let mut all = fs::read_to_string(self.path(SETTINGS)).unwrap().parse().unwrap();
        merge(&mut all, settings.parse().unwrap());
        self.write(SETTINGS, all.to_string());
    }

    /// A path beside the settings file, such as `data/inbox`.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    /// Writes a file beside the settings file, where commands run too.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = command_of(&self.program);
        command.current_dir(&self.folder).arg("--config").arg(self.path(SETTINGS)).args(arguments);
        command.env("FEEDKEEPER_TEST_TABLES", self.db.feed_tables.join(","));
        command.envs(self.has_short_waits.then_some(("FEEDKEEPER_TEST_SHORT_WAITS", "1")));
        command
    }

    /// Runs a command to its end: `daemon.cli(&["pause"]).succeeds()`.
    #[track_caller]
    #[must_use = "check how it exits"]
    pub fn cli(&self, arguments: &[&str]) -> Output {
        Process::spawn(&mut self.command(arguments)).finish()
    }

    /// Returns once both listeners are up, which needs no database.
    #[track_caller]
    pub fn start(&self) {
        self.start_as(&mut self.command(&["run"]));
    }

    /// Starts from another command, or with another environment.
    #[track_caller]
    pub fn start_as(&self, command: &mut Command) {
        self.runs.lock().push(Process::spawn(command));
        self.wait_for("the listeners", || {
            self.push_port.is_listening() && self.admin_port.is_listening()
        });
    }

    /// The process that was started last.
    pub fn process(&self) -> MappedMutexGuard<'_, Process> {
        MutexGuard::map(self.runs.lock(), |runs| runs.last_mut().expect("a started daemon"))
    }

    pub fn kill(&self) {
        self.process().kill();
    }

    /// Sends SIGTERM, and expects a clean exit.
    #[track_caller]
    pub fn terminate(&self) {
        let mut process = self.process();
        process.signal(Signal::TERM);
        process.finish().succeeds();
    }

    #[track_caller]
    pub fn restart(&self) {
        self.terminate();
        self.start();
    }

    /// What all of its runs have written.
    pub fn log(&self) -> String {
        self.runs.lock().iter_mut().map(|run| run.output().text()).collect()
    }

    /// As [`wait_for`], but gives up at once if the daemon has ended.
    #[track_caller]
    pub fn wait_for(&self, what: &str, mut condition: impl FnMut() -> bool) {
        wait_for(what, || {
            let met = condition();
            assert!(met || self.process().is_running(), "the daemon ended before {what}");
            met
        });
    }

    /// Asks the admin listener.
    pub fn get(&self, path: &str) -> Reply {
        request("GET", &self.admin_port.url(path), &[], &[])
    }

    /// Sends any body to the push listener.
    pub fn post(&self, path: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Reply {
        request("POST", &self.push_port.url(path), headers, body.as_ref())
    }

    /// Pushes as the provider does, whatever comes of it.
    pub fn try_push(&self, document: impl AsRef<[u8]>) -> Reply {
        self.post("/receive.php", &[MULTIPART], multipart(document, None))
    }

    #[track_caller]
    pub fn push(&self, document: impl AsRef<[u8]>) {
        let reply = self.try_push(document);
        assert!(reply.is_acknowledgement(), "{reply:?}");
    }

    #[track_caller]
    pub fn drain(&self) {
        self.wait_for("the inbox to empty", || self.files("inbox").is_empty());
    }

    /// Pushes a document, and waits for it to be parsed without fault.
    #[track_caller]
    pub fn load(&self, document: impl AsRef<[u8]>) {
        let reasons = self.process_push(document);
        assert!(reasons.is_empty(), "the document was rejected: {reasons:?}");
    }

    /// Lets the documents queue up first, so that the worker finds them all waiting.
    #[track_caller]
    pub fn load_together(&self, documents: impl IntoIterator<Item: AsRef<[u8]>>) {
        self.pause();
        documents.into_iter().for_each(|document| self.push(document));
        self.wait_for("the files to be listed", || {
            self.db.count("saved_xml") >= self.files("inbox").len()
        });
        self.resume();
        self.drain();
    }

    #[track_caller]
    pub fn pause(&self) {
        self.cli(&["pause"]).succeeds();
    }

    #[track_caller]
    pub fn resume(&self) {
        self.cli(&["resume"]).succeeds();
    }

    /// Pushes a damaged document, and gives its reason from `Error/`.
    #[track_caller]
    pub fn reject(&self, document: impl AsRef<[u8]>) -> String {
        let mut reasons = self.process_push(document);
        assert_eq!(reasons.len(), 1, "new files in Error/");
        reasons.remove(0)
    }

    /// Pushes and drains, and gives the reasons of the files that are new in `Error/`.
    #[track_caller]
    fn process_push(&self, document: impl AsRef<[u8]>) -> Vec<String> {
        let before = self.files("Error");
        self.push(document);
        self.drain();
        let new = self.files("Error").into_iter().filter(|file| !before.contains(file));
        new.map(|file| fs::read_to_string(file.with_added_extension("reason.txt")).unwrap())
            .collect()
    }

    /// The file in `Parsed` or `Error` that had this name in the inbox.
    #[track_caller]
    pub fn filed(&self, folder: &str, name: &str) -> PathBuf {
        let ending = format!("Z-{name}");
        let found =
            self.files(folder).into_iter().find(|it| it.to_string_lossy().ends_with(&ending));
        found.unwrap_or_else(|| panic!("{name} is not in {folder}: {:?}", self.files(folder)))
    }

    /// The feed files in `inbox`, `Parsed` or `Error`, or any folder relative to `data/`, by name.
    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let mut files = feed_files(&self.path("data").join(folder));
        files.sort();
        files
    }
}

fn feed_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let found = entries.flat_map(|path| match &*path.file_name().unwrap().to_string_lossy() {
        name if name.starts_with('.') => vec![],
        name if name.ends_with(".xml") || name.ends_with(".xml.gz") => vec![path.clone()],
        _ => feed_files(&path),
    });
    found.collect()
}

fn merge(settings: &mut toml::Table, more: toml::Table) {
    for (key, value) in more {
        match (settings.get_mut(&key), value) {
            (Some(toml::Value::Table(section)), toml::Value::Table(more)) => merge(section, more),
            (_, value) => drop(settings.insert(key, value)),
        }
    }
}
