//! Checks the database server, and runs the checks that need a connection.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use rustix::fs::Access;

use super::results::{CheckResults, Status};
use super::sql::{self, Privilege, ServerFacts};
use super::tables::TableChecks;
use super::{host, privileges, queue, triggers};
use crate::backup;
use crate::catalog::Catalog;
use crate::config::Config;
use crate::db::{Connection, Database, DbError, Engine};

const TOPIC: &str = "database";
const MAX_CLOCK_DIFFERENCE: Duration = Duration::from_secs(1);
const MIN_MYSQL_VERSION: [u32; 2] = [8, 0];
const MIN_MARIADB_VERSION: [u32; 2] = [10, 6];

pub enum SetupState {
    /// There is no database yet, or none that our account can read.
    Unavailable,
    /// The daemon has yet to create some tables.
    Unfinished,
    /// Holds the tables that the feed may write.
    SetUp(Catalog),
}

pub async fn check(
    config: &Config,
    database: &Database,
    results: &mut CheckResults,
) -> Result<SetupState, DbError> {
    if database.sqlite_file().is_some_and(|file| !check_sqlite_file(config, file, results)) {
        return Ok(SetupState::Unavailable);
    }
    let mut connection = database.connect().await?;
    let facts = match connection.engine() {
        Engine::MySql => Some(server(&mut connection, config, results).await?),
        Engine::Sqlite => None,
    };
    results.ok_if_no_findings(TOPIC, format!("{database}, version {}", connection.version()));
    if let Some(facts) = &facts
        && !sql::is_granted_on_schema(&mut connection, Privilege::Select, &facts.schema).await?
        && TableChecks::read(&mut connection).await.is_err()
    {
        privileges::check(&mut connection, facts, None, results).await?;
        return Ok(SetupState::Unavailable);
    }
    let table_checks = TableChecks::read(&mut connection).await?;
    if let Some(facts) = &facts {
        privileges::check(&mut connection, facts, Some(&table_checks), results).await?;
    }
    table_checks.report(&mut connection, config, results).await?;
    triggers::check(&mut connection, &table_checks, results).await?;
    if let Some(table) = table_checks.queue()
        && let Err(error) = queue::check(&mut connection, config, table, results).await
    {
        results.fail_each("queue", [error]);
    }
    results.fail_each("backup", backup::problems(&mut connection, config).await?);
    results.fail_each("backup", backup::loss_problems(&mut connection, config).await?);
    if config.backup.is_some() {
        results.ok_if_no_findings("backup", "nothing stands in its way");
    }
    Ok(if table_checks.lacks_tables() {
        SetupState::Unfinished
    } else {
        SetupState::SetUp(table_checks.allowed)
    })
}

pub fn report_error(error: &DbError, results: &mut CheckResults) {
    match sql::grant_after_denial(error) {
        Some(grant) => {
            let message = format!("{}. As an administrator, run:", error.server_message());
            results.add("privileges", Status::Failure, message).push(grant);
        }
        None => results.fail_each(TOPIC, [error]),
    }
}

/// Returns whether the file exists. It is not opened, because that would create it.
fn check_sqlite_file(config: &Config, file: &Path, results: &mut CheckResults) -> bool {
    let folder = file.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    if !folder.exists() && folder != config.data_dir {
        let problem = format!("there is no folder {}. Create it", folder.display());
        results.add(TOPIC, Status::Failure, problem);
    }
    results.fail_each(TOPIC, host::check_writable(host::nearest_existing(folder)).err());
    if !file.exists() {
        results.ok_if_no_findings(TOPIC, format!("SQLite; {} is created at start", file.display()));
    } else if let Err(error) = rustix::fs::access(file, Access::READ_OK | Access::WRITE_OK) {
        let advice = "Give the user that runs feedkeeper access to it";
        results
            .fail_each(TOPIC, [format!("cannot write to {}: {error}. {advice}", file.display())]);
    }
    file.exists()
}

async fn server(
    connection: &mut Connection,
    config: &Config,
    results: &mut CheckResults,
) -> Result<ServerFacts, DbError> {
    let facts = sql::server_facts(connection).await?;
    results.fail_each(TOPIC, too_old(connection.version(), connection.is_mariadb()));
    if facts.is_read_only {
        let problem =
            "the server is read-only. Make it writable, or point database.url at the primary";
        results.add(TOPIC, Status::Failure, problem);
    }
    if let Some(warning) = clock_difference(connection).await? {
        results.add(TOPIC, Status::Warning, warning);
    }
    if facts.logs_statements {
        let problem = "binlog_format is STATEMENT, under which InnoDB refuses our writes. \
                       Set it to ROW or MIXED on the server";
        results.add(TOPIC, Status::Failure, problem);
    }
    // The worker, the queue, the statistics script and the backup copier each need one connection.
    let needed = 2 + u64::from(config.statistics.is_some()) + u64::from(config.backup.is_some());
    if (1..needed).contains(&facts.max_connections) {
        let problem = format!(
            "max_user_connections is {} for {}, and the daemon needs {needed} for the feed and \
             more for monitoring and reports. Raise it to 20",
            facts.max_connections, facts.account
        );
        results.add(TOPIC, Status::Failure, problem);
    }
    Ok(facts)
}

/// Arrivals on different nodes are compared by the nodes' clocks.
async fn clock_difference(connection: &mut Connection) -> Result<Option<String>, DbError> {
    let (before, sql) = (Timestamp::now(), format!("SELECT {}", connection.engine().now()));
    let theirs: Timestamp = connection.one(&sql).await?;
    // The time that the query took is no difference.
    let difference = theirs.duration_since(theirs.max(before).min(Timestamp::now())).unsigned_abs();
    Ok((difference > MAX_CLOCK_DIFFERENCE).then(|| {
        format!(
            "this host's clock is {:.1} s from the database's, so corrections on different nodes \
             may be applied in the wrong order. Synchronize both with NTP",
            difference.as_secs_f64()
        )
    }))
}

fn too_old(version: &str, is_mariadb: bool) -> Option<String> {
    let oldest = if is_mariadb { MIN_MARIADB_VERSION } else { MIN_MYSQL_VERSION };
    let found: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    let [major, minor] = oldest;
    (found[..] < oldest[..])
        .then(|| format!("version {version} is too old. Upgrade it to {major}.{minor} or later"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_compared_by_its_numbers() {
        assert!(too_old("5.7.44-log", false).unwrap().contains("8.0 or later"));
        assert!(too_old("10.5.9-MariaDB", true).is_some());
        assert_eq!(too_old("10.11.6-MariaDB-0+deb12u1", true), None);
        assert_eq!(too_old("8.0.11", false), None);
    }
}
