//! Makes the backup's tables and triggers match the feed tables.
//!
//! Each pass reads the database and takes the next step that is due, until none is left. A table
//! that needs work first gets a new generation, by an update that only one process can win. The
//! generation is part of the triggers' names, so all processes then build the same triggers.

use jiff::Timestamp;

use super::definers::{BrokenTriggers, broken_triggers};
use super::owner::{self, Owner};
use super::plan::{Found, Preparation, Step, plan};
use super::state::{Phase, Settings, StoredState, if_unchanged};
use super::triggers::{Event, OwnTrigger};
use super::{BackedUpTable, BackupLayout, copy, definitions, losses, problems};
use crate::config::Config;
use crate::db::{Code, Connection, DbError, Engine};

/// Six passes are enough for one process. The rest allow for races with other processes.
const MAX_PASSES: usize = 13;
/// What a statement needs was just dropped.
const LOST_RACE: [Code; 5] = [
    Code::SqliteError,
    Code::NoSuchColumn,
    Code::NoSuchTable,
    Code::NoTriggerToPrecedeOnMySql,
    Code::NoTriggerToPrecedeOnMariaDb,
];

/// Brings the backup's tables and triggers up to date. Call it outside a transaction. It commits
/// nothing if nothing has changed. It can turn the backup on or add history, but removes neither.
pub async fn reconcile(
    connection: &mut Connection,
    config: &Config,
) -> Result<BackupLayout, DbError> {
    run_passes(connection, config, None).await
}

/// Like [`reconcile`], but the settings of the daemon that is starting as `node` replace the stored
/// ones. This happens only at a start, so processes that disagree cannot keep undoing each other.
pub async fn apply_settings(
    connection: &mut Connection,
    config: &Config,
    node: &str,
) -> Result<BackupLayout, DbError> {
    run_passes(connection, config, Some(node)).await
}

async fn run_passes(
    connection: &mut Connection,
    config: &Config,
    mut starting: Option<&str>,
) -> Result<BackupLayout, DbError> {
    let mut last_error = DbError::Conflict("the tables keep changing under the backup".into());
    for _ in 0..MAX_PASSES {
        match pass(connection, config, &mut starting).await {
            Ok(Some(layout)) => return Ok(layout),
            Ok(None) => {}
            Err(error) if error.has_code(&LOST_RACE) || error.already_exists() => {
                last_error = error;
            }
            // Another node's DDL can abort a transaction here, as a deadlock would.
            Err(error @ DbError::Conflict(_)) if connection.conflicts() > 0 => last_error = error,
            // `Refused` would be blamed on a file, but this is the backup's fault.
            Err(DbError::Refused(message)) => {
                return Err(DbError::Unusable(format!(
                    "cannot bring the backup up to date: {message}. Correct that table, or remove \
                     [backup] and restart"
                )));
            }
            Err(error) => return Err(error),
        }
    }
    Err(last_error)
}

async fn pass(
    connection: &mut Connection,
    config: &Config,
    starting: &mut Option<&str>,
) -> Result<Option<BackupLayout>, DbError> {
    let stored = StoredState::read(connection).await?;
    let mut wanted = stored.wanted(connection, config, *starting).await?;
    let owner = match wanted.as_ref().filter(|it| it.is_on) {
        Some(settings) => Owner::read(connection, &stored, settings).await?,
        None => Owner::Recorded,
    };
    if let Owner::Other(foreign) = &owner {
        // The feed continues without a backup, since stopping would not help a staging copy.
        wanted = wanted.map(|it| Settings { database: it.database, ..Settings::default() });
        if wanted != stored.settings || starting.is_some() {
            tracing::error!("{foreign}");
        }
    }
    let settings = wanted.clone().unwrap_or_default();
    let is_on = settings.is_on;
    let layout = BackupLayout::read_with(connection, &stored, settings, is_on).await?;
    let broken = if is_on { broken_triggers(connection).await? } else { BrokenTriggers::default() };
    let is_outdated = |table: &&BackedUpTable| {
        table.needs_new_generation() || table.definer_fault(&broken).is_some()
    };
    let outdated: Vec<_> = layout.backed_up_tables.iter().filter(is_outdated).collect();
    let unbuilt = layout.backed_up_tables.iter().filter(|it| it.state.phase == Phase::Building);
    let unbuilt: Vec<_> = unbuilt.collect();
    let strays = if wanted.is_some() { layout.stray_triggers() } else { Vec::new() };
    let retirements = retirements(connection.engine(), &stored, &layout);

    let (preparations, next) = plan(Found {
        is_on,
        is_owner_unrecorded: owner == Owner::Unrecorded,
        has_new_settings: wanted != stored.settings,
        has_retired_tables: !retirements.is_empty(),
        has_outdated_tables: !outdated.is_empty(),
        has_unbuilt_tables: !unbuilt.is_empty(),
        has_stray_triggers: !strays.is_empty(),
    });
    for preparation in preparations {
        match preparation {
            Preparation::Check => {
                // A trigger that cannot write would stop the customer's own writes as well.
                let problems = problems::blockers(connection, &layout).await?;
                if !problems.is_empty() {
                    return Err(DbError::Unusable(problems.join("; ")));
                }
                losses::record_in(connection, &layout, &outdated).await?;
            }
            Preparation::RecordOwner { is_required } => {
                match owner::record(connection, &layout.settings).await {
                    // Until CREATE is granted again, our triggers show who owns the schema.
                    Err(error) if !is_required && error.is_denial() => {
                        tracing::debug!(
                            "cannot record the backup's database: {}",
                            error.server_message()
                        );
                    }
                    outcome => return outcome.map(|()| None),
                }
            }
            Preparation::StoreSettings => layout.settings.store(connection).await?,
        }
    }
    if starting.take().is_some() {
        problems::unknown_history(&layout).for_each(|problem| tracing::warn!("{problem}"));
    }
    match next {
        Step::Retire => _ = connection.transact(&retirements.join(";")).await?,
        Step::StartGeneration => {
            if wanted == stored.settings {
                warn_of_replaced(&outdated);
            }
            if let Some(fault) = outdated.iter().find_map(|it| it.definer_fault(&broken)) {
                tracing::warn!("the backup's triggers cannot run, and are created again: {fault}");
            }
            start_generation(connection, &outdated).await?;
        }
        Step::Build => build(connection, &unbuilt).await?,
        Step::DropStrays => {
            run_ddl(connection, &strays).await?;
            if !is_on {
                tracing::info!("the backup is off: its triggers are removed, and its data is kept");
            }
        }
        Step::Finish => return definitions::save(connection, &layout).await.map(|()| Some(layout)),
    }
    Ok(None)
}

fn warn_of_replaced(backed_up_tables: &[&BackedUpTable]) {
    let had_triggers = |table: &&&BackedUpTable| {
        table.state.generation > 0 && table.state.phase != Phase::Building
    };
    let bare = backed_up_tables.iter().filter(had_triggers).filter(|it| it.newest_trigger() == 0);
    let names: Vec<_> = bare.map(|backed_up| backed_up.table.name.as_str()).collect();
    if !names.is_empty() {
        tracing::warn!(
            "the backup's triggers were gone from {}, as after DROP TABLE, and are put back. \
             `feedkeeper backup verify` shows whether rows are missing",
            names.join(", ")
        );
    }
}

impl BackedUpTable {
    pub(super) fn newest_trigger(&self) -> i64 {
        OwnTrigger::among(&self.triggers).map(|it| it.generation).max().unwrap_or(0)
    }

    /// Triggers of an earlier generation do not count, since they are about to be dropped.
    fn definer_fault<'a>(&self, broken: &'a BrokenTriggers) -> Option<&'a String> {
        let mut current =
            OwnTrigger::among(&self.triggers).filter(|it| it.generation >= self.state.generation);
        current.find_map(|trigger| broken.0.get(trigger.name))
    }

    fn needs_new_generation(&self) -> bool {
        let is_damaged = || !self.has_current_triggers() || !self.table_changes().is_empty();
        self.state.fingerprint != self.fingerprint()
            || self.newest_trigger() > self.state.generation
            || self.state.phase != Phase::Building && is_damaged()
    }
}

impl BackupLayout {
    /// The statements that drop our triggers that are obsolete, or whose table is not backed up. A
    /// renamed table keeps its triggers, and they would go on writing to the backup.
    fn stray_triggers(&self) -> Vec<String> {
        let mut removals = Vec::new();
        for (table, live) in &self.feed {
            let backed_up =
                self.backed_up_tables.iter().find(|backed_up| backed_up.table.name == *table);
            let strays = OwnTrigger::among(&live.triggers).filter(|trigger| {
                backed_up.is_none_or(|backed_up| {
                    trigger.generation < backed_up.state.generation
                        || trigger.event == Event::Seed && backed_up.state.phase == Phase::Ready
                })
            });
            removals.extend(strays.map(|trigger| trigger.drop_sql()));
        }
        removals
    }
}

/// The updates that retire tables that are no longer backed up. Their copy could never finish.
fn retirements(engine: Engine, stored: &StoredState, layout: &BackupLayout) -> Vec<String> {
    let gone = stored.tables.iter().filter(|(table, state)| {
        !state.fingerprint.is_empty() && layout.backed_up(table).is_none()
    });
    let updates = gone.map(|(table, state)| {
        let unchanged = if_unchanged(engine, table, state);
        format!("UPDATE feedkeeper_backup_tables SET design = '' {unchanged}")
    });
    updates.collect()
}

async fn start_generation(
    connection: &mut Connection,
    backed_up_tables: &[&BackedUpTable],
) -> Result<(), DbError> {
    let (engine, now) = (connection.engine(), Timestamp::now().as_second());
    let statements = backed_up_tables.iter().map(|backed_up| {
        // Taken from the clock, so that it exceeds any session's variable even if our state is
        // lost.
        let generation =
            now.max(backed_up.state.generation.max(backed_up.newest_trigger()).saturating_add(1));
        let begins_history = backed_up.keeps_history && !backed_up.has_history();
        let since = if begins_history { engine.now() } else { "history_since" };
        format!(
            "{} INTO feedkeeper_backup_tables (table_name) VALUES ({}); \
             UPDATE feedkeeper_backup_tables SET stamp = {generation}, design = '{}', \
             phase = 'building', copied_to = NULL, rows_copied = 0, history_since = {since} {}",
            engine.insert_ignore(),
            engine.text(&backed_up.table.name),
            backed_up.fingerprint(),
            if_unchanged(engine, &backed_up.table.name, &backed_up.state)
        )
    });
    // The first statement serializes the processes, which would otherwise deadlock on new rows.
    let first = "UPDATE feedkeeper_backup SET id = 1".to_owned();
    let statements: Vec<_> = [first].into_iter().chain(statements).collect();
    connection.transact(&statements.join(";")).await.map(drop)
}

async fn build(
    connection: &mut Connection,
    backed_up_tables: &[&BackedUpTable],
) -> Result<(), DbError> {
    let (engine, mut statements) = (connection.engine(), Vec::new());
    tracing::info!(tables = backed_up_tables.len(), "building backup tables and triggers");
    for backed_up in backed_up_tables {
        let (old, tables, new) =
            (backed_up.old_triggers(), backed_up.table_changes(), backed_up.new_triggers());
        statements.extend(match engine {
            Engine::MySql => [tables, new, old].concat(),
            // SQLite alters no table while a trigger names a column or a table that is gone.
            Engine::Sqlite => [old, tables, new].concat(),
        });
    }
    run_ddl(connection, &statements).await?;
    copy::begin(connection, backed_up_tables).await
}

/// On SQLite, as one transaction.
async fn run_ddl(connection: &mut Connection, statements: &[String]) -> Result<(), DbError> {
    if connection.engine() == Engine::Sqlite {
        let sql = statements.join(";");
        return connection.transaction(async |it| it.execute_ddl(&sql).await).await;
    }
    for statement in statements {
        match connection.execute_ddl(statement).await {
            Err(error) if error.already_exists() => {}
            Err(error) if error.has_code(&[Code::BinaryLogNeedsSuper]) => {
                return Err(DbError::Unusable(problems::BINARY_LOG.to_owned()));
            }
            outcome => outcome?,
        }
    }
    Ok(())
}
