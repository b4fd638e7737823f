//! Tests an installation and says how to fix what is wrong. It changes nothing in the database,
//! and does not create the folders, which would then belong to whoever ran it.

mod daemon;
mod database;
mod host;
mod privileges;
mod purges;
mod queue;
mod results;
mod sql;
mod statistics;
mod tables;
mod triggers;

pub use results::{CheckResults, Status};

use self::database::SetupState;
use crate::app::App;
use crate::catalog::Catalog;
use crate::config::Config;
use crate::db::Database;
use crate::reports;

pub async fn run(config: &Config, database: &Database) -> CheckResults {
    let mut results = CheckResults::default();
    host::settings(config, &mut results);
    host::folders(config, &mut results);
    let found = database::check(config, database, &mut results).await.unwrap_or_else(|error| {
        database::report_error(&error, &mut results);
        SetupState::Unavailable
    });
    let (is_set_up, built_in) = (matches!(found, SetupState::SetUp(_)), Catalog::built_in());
    let allowed = if let SetupState::SetUp(tables) = &found { tables } else { &*built_in };
    // If the database was reachable, the backup's own check has covered this.
    if let Some(backup) = config.backup.as_ref().filter(|_| !results.has_topic("backup")) {
        results.fail_each("backup", unknown_tables("backup.history", &backup.history, allowed));
    }
    let app = open_without_creating(config, &mut results);
    let is_running = app.as_ref().is_some_and(|app| daemon::problems(app, &mut results));
    if is_set_up {
        let has_statistics = config.statistics.is_some();
        let read = daemon::stored(database, has_statistics, is_running, &mut results).await;
        results.fail_each("database", read.err());
    }
    if let Some(changes) = &config.changes {
        results.fail_each("changes", unknown_tables("changes.tables", &changes.tables, allowed));
    }
    if let Some(settings) = &config.statistics {
        let unknown = unknown_tables("statistics.track", &settings.track, allowed);
        results.fail_each(statistics::TOPIC, unknown);
        if matches!(found, SetupState::Unavailable) {
            statistics::read(settings, database, &mut results);
        } else {
            let prepared = statistics::prepare(settings, database, is_set_up, &mut results).await;
            results.fail_each(statistics::TOPIC, prepared.err());
        }
    }
    purges::check(config, database, is_set_up, &mut results).await;
    if !config.reports.is_empty() {
        check_reports(app.as_ref().filter(|_| is_set_up), &mut results).await;
    }
    results
}

fn unknown_tables(key: &str, names: &[String], allowed: &Catalog) -> Vec<String> {
    let unknown = names.iter().filter(|name| allowed.find(name).is_none());
    let problem =
        |name| format!("setting {key} names {name:?}, which is no feed table. Correct it");
    unknown.map(problem).collect()
}

/// `None` unless a daemon has made the folders.
fn open_without_creating(config: &Config, results: &mut CheckResults) -> Option<App> {
    let folders =
        [config.data_dir.clone(), config.inbox_dir(), config.parsed_dir(), config.error_dir()];
    if !folders.iter().all(|folder| folder.is_dir()) {
        return None;
    }
    App::open(config.clone()).map_err(|error| results.fail_each("folders", [error])).ok()
}

/// Runs the reports' queries, which needs the tables and the folders.
async fn check_reports(app: Option<&App>, results: &mut CheckResults) {
    let Some(app) = app else {
        let message =
            "their queries need the tables and folders. Check again once the daemon has run";
        results.add("reports", Status::Warning, message);
        return;
    };
    results.fail_each("reports", reports::problems(app).await);
    results.ok_if_no_findings("reports", "every query runs");
}
