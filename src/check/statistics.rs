//! The checks of the statistics script.

use super::results::{CheckResults, Status};
use super::sql;
use crate::catalog::Catalog;
use crate::config::Statistics;
use crate::db::{Database, DbError, Syntax, script};

pub const TOPIC: &str = "statistics";

/// Checks the script as far as that is possible without a database.
pub fn read(settings: &Statistics, database: &Database, results: &mut CheckResults) {
    match script::read_transactional(&settings.script, Syntax::default_for(database.engine())) {
        Ok(_) => {
            let message = "the script's tables can be checked only with the database. Check \
                           again once the daemon has run";
            results.add(TOPIC, Status::Warning, message);
        }
        Err(error) => results.fail_each(TOPIC, [error]),
    }
}

/// Has the database prepare each statement. Until it `is_set_up`, our own tables may be missing.
pub async fn prepare(
    settings: &Statistics,
    database: &Database,
    is_set_up: bool,
    results: &mut CheckResults,
) -> Result<(), DbError> {
    let (connection, path) =
        (&mut database.connect_for_customer().await?, settings.script.display());
    let statements = match script::read_transactional(&settings.script, connection.syntax()) {
        Ok(statements) => statements,
        Err(error) => {
            results.fail_each(TOPIC, [error]);
            return Ok(());
        }
    };
    let is_created_at_start = |table: &str| {
        let is_ours = table == "saved_xml" || table.starts_with("feedkeeper_");
        !is_set_up && (is_ours || Catalog::built_in().named(table).is_some())
    };
    // Set once a statement that was not run may have created a temporary table.
    let (mut may_lack_tables, mut unchecked) = (false, Vec::new());
    sql::begin_dry_run(connection).await?;
    for statement in statements {
        let line = statement.line;
        let Err(error) = sql::prepare(connection, &statement, settings.timeout).await else {
            may_lack_tables |= statement.may_commit();
            continue;
        };
        if connection.is_broken() {
            return Err(error);
        }
        let cause = error.server_message();
        if sql::missing_table(&error).is_some_and(|it| may_lack_tables || is_created_at_start(it)) {
            unchecked.push(format!("line {line}: {cause}"));
        } else {
            let advice = "Correct the script, or create or grant what it needs";
            results.fail_each(TOPIC, [format!("{path}, line {line}: {cause}. {advice}")]);
        }
        may_lack_tables |= statement.changes_session() || statement.may_commit();
    }
    if !unchecked.is_empty() {
        let message = format!(
            "{path} uses tables that do not exist yet. Create them, unless the daemon's first \
             start or an earlier statement does"
        );
        results.add(TOPIC, Status::Warning, message).extend(unchecked);
    }
    results.ok_if_no_findings(TOPIC, format!("{path} can run as one transaction"));
    Ok(())
}
