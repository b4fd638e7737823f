//! Finds what prevents the backup from working, without changing anything.

use std::collections::BTreeSet;

use super::owner::Owner;
use super::state::{Settings, StoredState};
use super::{BackupLayout, broken_triggers};
use crate::catalog::Catalog;
use crate::config::Config;
use crate::db::dialect::name;
use crate::db::grants::Grants;
use crate::db::{Connection, DbError, Engine};
use crate::util::text::printable;

/// A trigger runs with the privileges of the account that created it.
const ON_FEED: [&str; 2] = ["SELECT", "TRIGGER"];
const ON_BACKUP: [&str; 6] = ["SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "ALTER"];

pub(super) const BINARY_LOG: &str = "the backup needs triggers, which the server refuses while \
    its binary log is on (error 1419). As an administrator, run SET GLOBAL \
    log_bin_trust_function_creators = 1, and put the same in the server's settings";

/// Each problem with its fix. Empty if all is well, or the backup is neither on nor asked for.
pub async fn problems(
    connection: &mut Connection,
    config: &Config,
) -> Result<Vec<String>, DbError> {
    let stored = StoredState::read(connection).await?;
    let settings = Settings::of(connection, config).await?.or(stored.settings.clone());
    let faults = BTreeSet::from_iter(broken_triggers(connection).await?.0.into_values());
    let mut problems = Vec::from_iter(faults.into_iter().map(|fault| {
        format!(
            "the backup's triggers stop every write to their tables: {fault}. Start the daemon, \
             or run `feedkeeper backup repair`, to create them again"
        )
    }));
    let Some(settings) = settings.filter(|it| it.is_on) else { return Ok(problems) };
    let layout = BackupLayout::read_with(connection, &stored, settings, true).await?;
    let blockers = blockers(connection, &layout).await?;
    match Owner::read(connection, &stored, &layout.settings).await.map(Owner::foreign) {
        // Asking for grants on another database's backup would be wrong advice.
        Ok(Some(foreign)) => problems.push(foreign.to_string()),
        Err(error) if blockers.is_empty() => return Err(error),
        Ok(None) | Err(_) => problems.extend(blockers),
    }
    problems.extend(unknown_history(&layout));
    Ok(problems)
}

/// The problems that rule out building anything.
pub(super) async fn blockers(
    connection: &mut Connection,
    layout: &BackupLayout,
) -> Result<Vec<String>, DbError> {
    let mut problems = match connection.engine() {
        Engine::MySql => on_server(connection, &layout.settings.schema).await?,
        Engine::Sqlite => Vec::new(),
    };
    for backed_up in &layout.backed_up_tables {
        let table = &backed_up.table.name;
        if backed_up.keeps_history && layout.backed_up(&format!("{table}_history")).is_some() {
            problems.push(format!(
                "the history of {table} needs the name of the feed table {table}_history. \
                 Remove {table} from backup.history"
            ));
        } else {
            problems.extend(backed_up.blocker());
        }
    }
    Ok(problems)
}

pub(super) fn unknown_history(layout: &BackupLayout) -> impl Iterator<Item = String> {
    let built_in = Catalog::built_in();
    let unknown = layout.settings.history.iter().filter(move |table| {
        layout.catalog.find(table).is_none() && built_in.find(table).is_none()
    });
    unknown.map(|table| {
        format!(
            "backup.history names {}, which is no feed table. Correct the name, or add the table \
             with `feedkeeper schema accept`",
            printable(table)
        )
    })
}

/// Whether the account may create triggers while the binary log is on. SET_ANY_DEFINER, which
/// took the place of SET_USER_ID in MySQL 8.2, does not allow it.
fn is_trusted(grants: &Grants) -> bool {
    grants.allow_everywhere("SUPER") || grants.allow_everywhere("SET_USER_ID")
}

async fn on_server(connection: &mut Connection, schema: &str) -> Result<Vec<String>, DbError> {
    // Galera replicates by a binary log of its own, to which the same rule applies.
    let logs = "SHOW VARIABLES WHERE variable_name IN ('log_bin', 'wsrep_on') AND value = 'ON'";
    let has_binary_log = !connection.query(logs).await?.is_empty();
    let sql = "SELECT DATABASE(), CURRENT_USER(), @@log_bin_trust_function_creators";
    let (database, account, trusts_all): (String, String, bool) = connection.one(sql).await?;
    let needs_trust = has_binary_log && !trusts_all;
    if database.eq_ignore_ascii_case(schema) {
        return Ok(vec!["backup.schema names the feed's own database. Name another".to_owned()]);
    }
    let (user, host) = account.rsplit_once('@').unwrap_or_default();
    let account = format!("{}@{}", connection.text(user), connection.text(host));
    let grants = Grants::read(connection).await?;
    let mut problems = Vec::new();
    for (schema, needed) in [(&*database, &ON_FEED[..]), (schema, &ON_BACKUP)] {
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
    if needs_trust && !is_trusted(&grants) {
        problems.push(BINARY_LOG.to_owned());
    }
    Ok(problems)
}
