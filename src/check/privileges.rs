//! Checks that our account has the privileges that the feed needs, and names the missing GRANT.

use super::results::{CheckResults, Status};
use super::sql::{self, Privilege, ServerFacts};
use super::tables::TableChecks;
use crate::db::dialect::name;
use crate::db::{Connection, DbError};

/// If more tables deny a privilege, the grant on the whole schema is what is missing.
const MAX_TABLES_NAMED: usize = 10;

/// `table_checks` is `None` if the account cannot even read our tables.
pub async fn check(
    connection: &mut Connection,
    facts: &ServerFacts,
    table_checks: Option<&TableChecks>,
    results: &mut CheckResults,
) -> Result<(), DbError> {
    use Privilege::*;
    let (mut needed, mut useful, mut denials) = (Vec::new(), Vec::new(), Vec::new());
    for privilege in [Select, Insert, Update, Delete, Create, Alter] {
        if sql::is_granted_on_schema(connection, privilege, &facts.schema).await? {
            continue;
        }
        match (privilege, table_checks) {
            (Create, Some(table_checks)) if !table_checks.lacks_tables() => useful.push(privilege),
            (Alter, Some(table_checks)) if !table_checks.lacks_queue_columns() => {
                useful.push(privilege)
            }
            (Create | Alter, _) | (_, None) => needed.push(privilege),
            (_, Some(table_checks)) => {
                let denied = tables_that_deny(connection, privilege, table_checks).await?;
                if !denied.is_empty() || table_checks.lacks_tables() {
                    needed.push(privilege);
                }
                if (1..=MAX_TABLES_NAMED).contains(&denied.len()) {
                    denials.push(format!("{} on {}", privilege.keyword(), denied.join(", ")));
                }
            }
        }
    }
    let denials =
        if denials.is_empty() { String::new() } else { format!(" ({})", denials.join("; ")) };
    for (missing, status, consequence) in [
        (needed, Status::Failure, &*format!("without which the feed cannot be loaded{denials}")),
        (useful, Status::Warning, "which `schema accept`, `schema widen` and upgrades need"),
    ] {
        if !missing.is_empty() {
            let names: Vec<_> = missing.iter().map(|it| it.keyword()).collect();
            let (account, names) = (&facts.account, names.join(", "));
            let message =
                format!("{account} lacks {names}, {consequence}. As an administrator, run:");
            let grant = sql::grant(&missing, &facts.schema, account);
            results.add("privileges", status, message).push(grant);
        }
    }
    if !connection.sees_triggers() {
        let message = format!(
            "{} lacks TRIGGER, so it cannot inspect your triggers. In case there are any, every \
             version of a row is written by itself, which is slower. As an administrator, run \
             this, and restart the daemon:",
            facts.account
        );
        let grant = sql::grant_on("TRIGGER", &name(&facts.schema), &facts.account);
        results.add("privileges", Status::Warning, message).push(grant);
    }
    results
        .ok_if_no_findings("privileges", format!("{} has all that the feed needs", facts.account));
    Ok(())
}

async fn tables_that_deny<'a>(
    connection: &mut Connection,
    privilege: Privilege,
    table_checks: &'a TableChecks,
) -> Result<Vec<&'a str>, DbError> {
    let mut denied = Vec::new();
    for (name, table) in table_checks.ours() {
        // Feed rows are never deleted.
        let is_unneeded =
            privilege == Privilege::Delete && table_checks.allowed.find(name).is_some();
        let columns = table.columns.iter().filter(|column| !column.is_generated());
        let columns: Vec<_> = columns.map(|column| column.name.as_str()).collect();
        if !is_unneeded && !sql::is_granted_on_table(connection, privilege, name, &columns).await? {
            denied.push(name.as_str());
        }
    }
    // The account does not even see a table on which it has no privilege.
    let unseen = table_checks.allowed.tables().iter().map(|table| table.name.as_str());
    let unseen = unseen.filter(|name| !table_checks.ours().any(|(seen, _)| seen == name));
    denied.extend(unseen.filter(|_| privilege != Privilege::Delete));
    Ok(denied)
}
