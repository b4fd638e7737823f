//! What stands in the way of the backup, found without changing anything.

use super::Survey;
use super::grants::Grants;
use super::state::{Settings, Stored};
use crate::catalog::Catalog;
use crate::config::Config;
use crate::db::dialect::name;
use crate::db::{Connection, DbError, Engine};
use crate::text::printable;

/// A trigger runs with the privileges of the account that created it.
const ON_FEED: [&str; 2] = ["SELECT", "TRIGGER"];
const ON_BACKUP: [&str; 6] = ["SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "ALTER"];
/// Each lets an account create triggers while the binary log is on.
const TRUSTED: [&str; 3] = ["SUPER", "SET_USER_ID", "SET_ANY_DEFINER"];

pub(super) const BINARY_LOG: &str = "the backup needs triggers, which the server refuses while \
    its binary log is on (error 1419). As an administrator, run SET GLOBAL \
    log_bin_trust_function_creators = 1, and put the same in the server's settings";

/// Each problem with its fix. Empty if all is well, or the backup is neither on nor asked for.
pub async fn problems(
    connection: &mut Connection,
    config: &Config,
) -> Result<Vec<String>, DbError> {
    let stored = Stored::read(connection).await?;
    let settings = Settings::of(connection, config).await?.or(stored.settings.clone());
    let Some(settings) = settings.filter(|it| it.is_on) else { return Ok(Vec::new()) };
    let survey = Survey::take(connection, &stored, settings, true).await?;
    let mut problems = obstacles(connection, &survey).await?;
    problems.extend(unknown_history(&survey));
    Ok(problems)
}

/// The problems that rule out building anything.
pub(super) async fn obstacles(
    connection: &mut Connection,
    survey: &Survey,
) -> Result<Vec<String>, DbError> {
    let mut problems = Vec::new();
    if connection.engine() == Engine::MySql {
        problems = on_server(connection, &survey.settings.schema).await?;
    }
    for mirror in &survey.mirrors {
        let table = &mirror.table.name;
        if mirror.keeps_history && survey.mirror(&format!("{table}_history")).is_some() {
            problems.push(format!(
                "the history of {table} needs the name of the feed table {table}_history. \
                 Remove {table} from backup.history"
            ));
        } else {
            problems.extend(mirror.obstacle());
        }
    }
    Ok(problems)
}

pub(super) fn unknown_history(survey: &Survey) -> impl Iterator<Item = String> {
    let built_in = Catalog::built_in();
    let unknown = survey.settings.history.iter().filter(move |table| {
        survey.catalog.find(table).is_none() && built_in.find(table).is_none()
    });
    unknown.map(|table| {
        format!(
            "backup.history names {}, which is no feed table. Correct the name, or add the table \
             with `feedkeeper schema accept`",
            printable(table)
        )
    })
}

async fn on_server(connection: &mut Connection, schema: &str) -> Result<Vec<String>, DbError> {
    // Galera replicates by a binary log of its own, to which the same rule applies.
    let logs = "SHOW VARIABLES WHERE variable_name IN ('log_bin', 'wsrep_on') AND value = 'ON'";
    let has_binary_log = !connection.query(logs).await?.is_empty();
    let sql = "SELECT DATABASE(), CURRENT_USER(), @@log_bin_trust_function_creators";
    let facts = connection.query_row(sql).await?;
    let (database, distrusts) = (facts.text(0), has_binary_log && facts.integer(2) == 0);
    if database.eq_ignore_ascii_case(schema) {
        return Ok(vec!["backup.schema names the feed's own database. Name another".to_owned()]);
    }
    let (user, host) = facts.text(1).rsplit_once('@').unwrap_or_default();
    let account = format!("{}@{}", connection.text(user), connection.text(host));
    let grants = Grants::read(connection).await?;
    let mut problems = Vec::new();
    for (schema, needed) in [(database, &ON_FEED[..]), (schema, &ON_BACKUP)] {
        let missing: Vec<_> =
            needed.iter().filter(|it| !grants.allow(it, schema)).copied().collect();
        if !missing.is_empty() {
            let (missing, schema) = (missing.join(", "), name(schema));
            problems.push(format!(
                "the backup needs the {missing} privilege on {schema}. As an administrator, run \
                 GRANT {missing} ON {schema}.* TO {account}"
            ));
        }
    }
    if distrusts && !TRUSTED.iter().any(|privilege| grants.allow_everywhere(privilege)) {
        problems.push(BINARY_LOG.to_owned());
    }
    Ok(problems)
}
