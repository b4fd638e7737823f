//! The checks of the customer's triggers on the tables that the daemon writes.

use std::collections::BTreeMap;

use super::results::{CheckResults, Status};
use super::tables::TableChecks;
use crate::backup;
use crate::db::triggers::{self, Definer};
use crate::db::{Connection, DbError, Engine};

const TOPIC: &str = "triggers";

pub async fn check(
    connection: &mut Connection,
    table_checks: &TableChecks,
    results: &mut CheckResults,
) -> Result<(), DbError> {
    if connection.engine() == Engine::Sqlite {
        for (name, _) in table_checks.ours().filter(|(_, table)| !table.triggers.is_empty()) {
            let problem = |cause| {
                format!("a trigger stops writes to {name}: {cause}. Correct or drop that trigger")
            };
            results.fail_each(TOPIC, triggers::compile_error(connection, name).await?.map(problem));
        }
        return Ok(());
    }
    let mut by_definer = BTreeMap::<_, Vec<_>>::new();
    for trigger in triggers::all(connection).await? {
        // MariaDB hides the definer without TRIGGER, which the check of privileges asks for.
        let has_definer = !trigger.definer.is_empty();
        if has_definer && table_checks.is_ours(&trigger.table) && !backup::is_ours(&trigger) {
            let label = format!("{} on {}", trigger.name, trigger.table);
            by_definer.entry(trigger.definer).or_default().push(label);
        }
    }
    for (account, triggers) in by_definer {
        let definer = triggers::definer(connection, &account).await?;
        if let Some(fault) = definer.fault(&account) {
            let problem = format!(
                "these triggers stop writes to their tables, because {fault}. Restore that \
                 account, or create them again as another"
            );
            results.add(TOPIC, Status::Failure, problem).extend(triggers);
        } else if definer == Definer::Unknown {
            let message = format!(
                "these triggers work only while their definer {account} exists, which this \
                 account may not ask. An administrator can see it with SHOW GRANTS FOR"
            );
            results.add(TOPIC, Status::Warning, message).extend(triggers);
        }
    }
    Ok(())
}
