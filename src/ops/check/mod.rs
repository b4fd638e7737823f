//! Tests an installation before it runs, and says how to fix what is wrong. It runs no DDL, and
//! does not create the folders, which would then belong to whoever ran it.

mod database;
mod host;
mod tables;

use std::fmt::Display;

use serde::Serialize;

use crate::app::App;
use crate::catalog::Catalog;
use crate::config::Config;
use crate::db::{Database, Syntax, script};
use crate::reports;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Warning,
    Failure,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub topic: &'static str,
    pub status: Status,
    /// The cause and, unless all is well, the fix.
    pub message: String,
    /// Columns, tables or statements.
    pub details: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    pub fn count(&self, status: Status) -> usize {
        self.0.iter().filter(|finding| finding.status == status).count()
    }

    fn mention(&self, topic: &str) -> bool {
        self.0.iter().any(|finding| finding.topic == topic)
    }

    /// Gives the new finding's details, to add to.
    fn add(&mut self, topic: &'static str, status: Status, text: impl Display) -> &mut Vec<String> {
        let at = self.0.len();
        self.0.push(Finding { topic, status, message: text.to_string(), details: Vec::new() });
        &mut self.0[at].details
    }

    fn fail_each(&mut self, topic: &'static str, problems: impl IntoIterator<Item: Display>) {
        for problem in problems {
            self.add(topic, Status::Failure, problem);
        }
    }

    /// Says that all is well with a topic, unless something has been said about it.
    fn otherwise_ok(&mut self, topic: &'static str, message: impl Display) {
        if !self.mention(topic) {
            self.add(topic, Status::Ok, message);
        }
    }
}

pub async fn run(config: &Config, database: &Database) -> Findings {
    let mut findings = Findings::default();
    host::settings(config, &mut findings);
    host::folders(config, &mut findings);
    let mut allowed = Catalog::built_in();
    let is_set_up = match database::check(config, database, &mut findings).await {
        Ok(found) => found.map(|tables| allowed = tables.into()).is_some(),
        Err(error) => {
            database::explain(&error, &mut findings);
            false
        }
    };
    // With a database to ask, the backup's own check has covered this.
    if let Some(backup) = config.backup.as_ref().filter(|_| !findings.mention("backup")) {
        findings.fail_each("backup", unknown_tables("backup.history", &backup.history, &allowed));
    }
    if let Some(statistics) = &config.statistics {
        let (topic, path) = ("statistics", &statistics.script);
        findings.fail_each(topic, unknown_tables("statistics.track", &statistics.track, &allowed));
        let syntax = Syntax::usual(database.engine());
        findings.fail_each(topic, script::read_transactional(path, syntax).err());
        findings.otherwise_ok(topic, format!("{} can run as one transaction", path.display()));
    }
    if !config.reports.is_empty() {
        check_reports(config, is_set_up, &mut findings).await;
    }
    findings
}

fn unknown_tables(key: &str, names: &[String], allowed: &Catalog) -> Vec<String> {
    let unknown = names.iter().filter(|name| allowed.find(name).is_none());
    let problem =
        |name| format!("setting {key} names {name:?}, which is no feed table. Correct it");
    unknown.map(problem).collect()
}

/// Their queries are run, which takes the tables and the folders.
async fn check_reports(config: &Config, is_set_up: bool, findings: &mut Findings) {
    let folders =
        [config.data_dir.clone(), config.inbox_dir(), config.parsed_dir(), config.error_dir()];
    if !is_set_up || !folders.iter().all(|folder| folder.is_dir()) {
        let message =
            "their queries need the tables and folders. Check again once the daemon has run";
        findings.add("reports", Status::Warning, message);
        return;
    }
    match App::open(config.clone()) {
        Ok(app) => findings.fail_each("reports", reports::problems(&app).await),
        Err(error) => findings.fail_each("reports", [error]),
    }
    findings.otherwise_ok("reports", "every query runs");
}
