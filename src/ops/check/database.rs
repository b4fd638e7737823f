//! The checks of the server and of our account on it.

use std::path::Path;

use rustix::fs::Access;

use super::tables::Survey;
use super::{Findings, Status, host};
use crate::catalog::Catalog;
use crate::config::Config;
use crate::db::checks::{self, Privilege, ServerFacts};
use crate::db::{Connection, Database, DbError, Engine, backup};

const TOPIC: &str = "database";
const OLDEST_MYSQL: [u32; 2] = [8, 0];
const OLDEST_MARIADB: [u32; 2] = [10, 6];

/// Gives the tables that the feed may write, if the daemon has set the database up.
pub async fn check(
    config: &Config,
    database: &Database,
    findings: &mut Findings,
) -> Result<Option<Catalog>, DbError> {
    if database.sqlite_file().is_some_and(|file| !sqlite_file_is_there(config, file, findings)) {
        return Ok(None);
    }
    let mut connection = database.connect().await?;
    let facts = match connection.engine() {
        Engine::MySql => Some(server(&mut connection, findings).await?),
        Engine::Sqlite => None,
    };
    findings.otherwise_ok(TOPIC, format!("{database}, version {}", connection.version()));
    if let Some(facts) = &facts
        && !checks::holds_on_schema(&mut connection, Privilege::Select, &facts.schema).await?
        && Survey::read(&mut connection).await.is_err()
    {
        privileges(&mut connection, facts, None, findings).await?;
        return Ok(None);
    }
    let survey = Survey::read(&mut connection).await?;
    if let Some(facts) = &facts {
        privileges(&mut connection, facts, Some(&survey), findings).await?;
    }
    survey.report(&mut connection, config, findings).await?;
    findings.fail_each("backup", backup::problems(&mut connection, config).await?);
    if config.backup.is_some() {
        findings.otherwise_ok("backup", "nothing stands in its way");
    }
    Ok((!survey.lacks_tables()).then_some(survey.allowed))
}

pub fn explain(error: &DbError, findings: &mut Findings) {
    match checks::grant_after_denial(error) {
        Some(grant) => {
            let message = format!("{}. As an administrator, run:", error.server_message());
            findings.add("privileges", Status::Failure, message).push(grant);
        }
        None => findings.fail_each(TOPIC, [error]),
    }
}

/// Opening a file that is not there would create it.
fn sqlite_file_is_there(config: &Config, file: &Path, findings: &mut Findings) -> bool {
    let folder = file.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    if !folder.exists() && folder != config.data_dir {
        let problem = format!("there is no folder {}. Create it", folder.display());
        findings.add(TOPIC, Status::Failure, problem);
    }
    findings.fail_each(TOPIC, host::usable(host::nearest_existing(folder)).err());
    if !file.exists() {
        findings.otherwise_ok(TOPIC, format!("SQLite; {} is created at start", file.display()));
    } else if let Err(error) = rustix::fs::access(file, Access::READ_OK | Access::WRITE_OK) {
        let advice = "Give the user that runs feedkeeper access to it";
        findings
            .fail_each(TOPIC, [format!("cannot write to {}: {error}. {advice}", file.display())]);
    }
    file.exists()
}

async fn server(
    connection: &mut Connection,
    findings: &mut Findings,
) -> Result<ServerFacts, DbError> {
    let facts = checks::server_facts(connection).await?;
    findings.fail_each(TOPIC, too_old(connection.version(), connection.is_mariadb()));
    if facts.is_read_only {
        let problem =
            "the server is read-only. Make it writable, or point database.url at the primary";
        findings.add(TOPIC, Status::Failure, problem);
    }
    if facts.logs_statements {
        let problem = "binlog_format is STATEMENT, under which InnoDB refuses our writes. \
                       Set it to ROW or MIXED on the server";
        findings.add(TOPIC, Status::Failure, problem);
    }
    Ok(facts)
}

fn too_old(version: &str, is_mariadb: bool) -> Option<String> {
    let oldest = if is_mariadb { OLDEST_MARIADB } else { OLDEST_MYSQL };
    let found: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    let [major, minor] = oldest;
    (found[..] < oldest[..])
        .then(|| format!("version {version} is too old. Upgrade it to {major}.{minor} or later"))
}

/// `survey` is missing if the account cannot even read our tables.
async fn privileges(
    connection: &mut Connection,
    facts: &ServerFacts,
    survey: Option<&Survey>,
    findings: &mut Findings,
) -> Result<(), DbError> {
    use Privilege::*;
    let (mut needed, mut useful) = (Vec::new(), Vec::new());
    for privilege in [Select, Insert, Update, Delete, Create, Alter] {
        if checks::holds_on_schema(connection, privilege, &facts.schema).await? {
            continue;
        }
        match (privilege, survey) {
            (Create, Some(survey)) if !survey.lacks_tables() => useful.push(privilege),
            (Alter, Some(survey)) if !survey.lacks_queue_columns() => useful.push(privilege),
            (Create | Alter, _) | (_, None) => needed.push(privilege),
            (_, Some(survey)) => {
                if !holds_table_by_table(connection, privilege, survey).await? {
                    needed.push(privilege);
                }
            }
        }
    }
    for (missing, status, consequence) in [
        (needed, Status::Failure, "without which the feed cannot be loaded"),
        (useful, Status::Warning, "which `schema accept`, `schema widen` and upgrades need"),
    ] {
        if !missing.is_empty() {
            let names: Vec<_> = missing.iter().map(|it| it.keyword()).collect();
            let (account, names) = (&facts.account, names.join(", "));
            let message =
                format!("{account} lacks {names}, {consequence}. As an administrator, run:");
            let grant = checks::grant(&missing, &facts.schema, account);
            findings.add("privileges", status, message).push(grant);
        }
    }
    findings.otherwise_ok("privileges", format!("{} has all that the feed needs", facts.account));
    Ok(())
}

async fn holds_table_by_table(
    connection: &mut Connection,
    privilege: Privilege,
    survey: &Survey,
) -> Result<bool, DbError> {
    for (name, table) in survey.ours() {
        // Feed rows are never deleted.
        let is_spared = privilege == Privilege::Delete && survey.allowed.find(name).is_some();
        let column = table.columns.first().map_or("id", |column| &column.name);
        if !is_spared && !checks::holds_on_table(connection, privilege, name, column).await? {
            return Ok(false);
        }
    }
    Ok(!survey.lacks_tables())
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
