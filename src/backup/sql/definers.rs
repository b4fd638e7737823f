//! Finds our triggers that fail because the account that created them was dropped, or has lost its
//! privileges. They stop every write to their table, the site's own too.
//!
//! An ordinary account may not inspect another, and the server checks a definer only when the
//! trigger fires. So our triggers are fired, in a transaction that is rolled back.

use std::collections::{BTreeMap, BTreeSet};

use super::triggers::OwnTrigger;
use crate::db::dialect::name;
use crate::db::triggers::{self, Trigger};
use crate::db::{Code, Connection, DbError, live_schema};

/// Our triggers that cannot run, by name, each with the server's message.
#[derive(Debug, Default)]
pub struct BrokenTriggers(pub BTreeMap<String, String>);

/// Triggers of our own account are left out: new ones would fail in the same way.
pub async fn broken_triggers(connection: &mut Connection) -> Result<BrokenTriggers, DbError> {
    let triggers = triggers::all(connection).await?;
    let mut by_definer = BTreeMap::<_, Vec<_>>::new();
    for trigger in triggers.iter().filter(|trigger| is_ours(trigger) && !trigger.is_by_this_account)
    {
        by_definer.entry(&trigger.definer).or_default().push(trigger);
    }
    let mut broken = BrokenTriggers::default();
    if by_definer.is_empty() {
        return Ok(broken);
    }
    let other_engines = live_schema::other_engines(connection).await?;
    for (definer, own) in by_definer {
        // A rollback might not undo what a customer's trigger does.
        let others =
            triggers.iter().filter(|trigger| !is_ours(trigger) || trigger.definer != *definer);
        let unsafe_tables: BTreeSet<_> =
            others.map(|it| &it.table).chain(other_engines.keys()).collect();
        // Sorting by name prefers backup-only triggers, which use up no history_id.
        let sample = own.iter().filter(|it| !unsafe_tables.contains(&it.table));
        let fault = match sample.min_by_key(|it| &it.name) {
            Some(sample) => fire(connection, &sample.table).await?,
            None => triggers::definer(connection, definer).await?.fault(definer),
        };
        broken.0.extend(own.iter().filter_map(|it| Some((it.name.clone(), fault.clone()?))));
    }
    Ok(broken)
}

pub fn is_ours(trigger: &Trigger) -> bool {
    OwnTrigger::among(std::slice::from_ref(&trigger.name)).next().is_some()
}

/// Fires the table's triggers. Returns the server's error about their definer, if any.
async fn fire(connection: &mut Connection, table: &str) -> Result<Option<String>, DbError> {
    let table = name(table);
    let writes = [
        format!("INSERT IGNORE INTO {table} (id) SELECT 0 FROM DUAL WHERE"),
        format!("DELETE FROM {table} WHERE id = 0 AND"),
    ];
    let fire = async |connection: &mut Connection| {
        for write in writes {
            // Without a row no trigger fires, so an error here concerns our own account.
            connection.execute(&format!("{write} FALSE")).await?;
            match connection.execute(&format!("{write} TRUE")).await {
                Err(error)
                    if error.is_denial()
                        || error.has_code(&[Code::LoginDenied, Code::NoSuchDefiner]) =>
                {
                    return Ok(Some(error.server_message()));
                }
                outcome => outcome?,
            };
        }
        Ok(None)
    };
    match connection.dry_run(fire).await {
        // Such an error is not about the definer. A real write that meets it will report it.
        Err(error) if !connection.is_broken() => {
            tracing::debug!("cannot try the triggers of {table}: {}", error.server_message());
            Ok(None)
        }
        outcome => outcome,
    }
}
