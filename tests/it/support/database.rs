//! An empty database of the test's own.

use std::collections::BTreeMap;

use tempfile::TempDir;
use url::Url;

use super::catalog::USUAL_TABLES;
use super::{CATALOG, Engine, Row, Session};

/// Of every account that [`Database::user`] makes.
pub const PASSWORD: &str = "not-for-logs";

pub struct Database {
    pub engine: Engine,
    /// On a server, also the name of the account that [`Database::user`] makes.
    pub name: String,
    pub url: String,
    /// The feed tables that its daemons know, and so create.
    pub feed_tables: Vec<&'static str>,
    /// Where the SQLite file lives.
    _folder: Option<TempDir>,
}

impl Database {
    pub fn new(engine: Engine) -> Self {
        if let Some(server) = engine.shared_server() {
            return Self::on_server(engine, server);
        }
        let folder = TempDir::new().unwrap();
        let url = format!("sqlite://{}/feed.db", folder.path().display());
        Self { engine, name: "main".into(), url, feed_tables: Vec::new(), _folder: Some(folder) }
            .with_tables(USUAL_TABLES)
    }

    pub fn on_server(engine: Engine, mut url: Url) -> Self {
        let name = format!("feed{:012x}", fastrand::u64(..1 << 48));
        Session::open(url.as_str()).unwrap().execute(&format!("CREATE DATABASE {name}"));
        url.set_path(&name);
        Self { engine, name, url: url.into(), feed_tables: Vec::new(), _folder: None }
            .with_tables(USUAL_TABLES)
    }

    /// With only these feed tables, which spaces separate.
    pub fn with_tables(mut self, tables: &'static str) -> Self {
        self.feed_tables = tables.split(' ').collect();
        self
    }

    /// With the whole catalog, as in production.
    pub fn with_all_tables(mut self) -> Self {
        self.feed_tables = CATALOG.keys().map(String::as_str).collect();
        self
    }

    /// A connection that stays open, to hold a transaction or a lock.
    pub fn session(&self) -> Session {
        Session::open(&self.url).unwrap()
    }

    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.session().execute(sql);
    }

    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<Row> {
        self.session().rows(sql)
    }

    /// The values of a query with one column.
    #[track_caller]
    pub fn column(&self, sql: &str) -> Vec<String> {
        self.rows(sql).into_iter().flat_map(Row::into_values).collect()
    }

    #[track_caller]
    pub fn row(&self, table: &str, id: i64) -> Option<Row> {
        self.rows(&format!("SELECT * FROM `{table}` WHERE id = {id}")).pop()
    }

    /// Counts a table, or anything else that can follow FROM: `event WHERE del = 'no'`.
    #[track_caller]
    pub fn count(&self, source: &str) -> usize {
        self.column(&format!("SELECT COUNT(*) FROM {source}"))[0].parse().unwrap()
    }

    pub fn tables(&self) -> Vec<String> {
        self.column(match self.engine {
            Engine::Sqlite => "SELECT name FROM sqlite_master WHERE type = 'table'",
            _ => "SHOW TABLES",
        })
    }

    /// Every feed table that has rows, by id.
    pub fn dump(&self) -> BTreeMap<&'static str, Vec<Row>> {
        let mut session = self.session();
        self.feed_tables
            .iter()
            .map(|&table| (table, session.rows(&format!("SELECT * FROM `{table}` ORDER BY id"))))
            .filter(|(_, rows)| !rows.is_empty())
            .collect()
    }

    /// Makes an account with only these privileges, here and on `<name>_backup`, and gives its URL.
    pub fn user(&self, privileges: &str) -> String {
        let name = &self.name;
        self.execute(&format!(
            "CREATE USER {name} IDENTIFIED BY '{PASSWORD}';
             GRANT {privileges} ON {name}.* TO {name};
             GRANT {privileges} ON {name}_backup.* TO {name}"
        ));
        let mut url = Url::parse(&self.url).unwrap();
        url.set_username(name).and(url.set_password(Some(PASSWORD))).unwrap();
        url.into()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // A private server may be gone already, and its databases with it.
        if self.engine != Engine::Sqlite
            && let Ok(mut session) = Session::open(&self.url)
        {
            let name = &self.name;
            // The time limit keeps a lock that a failed test left behind from hanging the run.
            let _ = session.try_rows(&format!(
                "SET lock_wait_timeout = 10; DROP USER IF EXISTS {name};
                 DROP DATABASE {name}; DROP DATABASE IF EXISTS {name}_backup"
            ));
        }
    }
}
