//! Makes the backup's tables and triggers match the feed tables.
//!
//! Each pass looks at the database and takes the next step that is due, until none is. A table
//! that needs work first gets a new stamp, by an update that only one process can win. The stamp
//! fixes the triggers' names, so all who then build them build the same ones.

use jiff::Timestamp;

use super::state::{Phase, Stored, if_unchanged};
use super::triggers::{Event, Installed};
use super::{Mirror, Survey, copy, problems};
use crate::config::Config;
use crate::db::dialect::name;
use crate::db::{Connection, DbError, Engine};

/// Five passes do everything. The rest are for meeting other processes at the same work.
const MOST_PASSES: usize = 12;
/// The table, the column or the trigger exists: another process was quicker.
const ALREADY_THERE: [u32; 3] = [1050, 1060, 1359];
/// SQLite's general error; a column, a table or (twice) the trigger to precede has just gone.
const OVERTAKEN: [u32; 5] = [1, 1054, 1146, 3011, 4031];

/// Call it outside a transaction. If nothing has changed, it only reads.
pub async fn follow(connection: &mut Connection, config: &Config) -> Result<(), DbError> {
    follow_and_survey(connection, config).await.map(drop)
}

/// The same, giving the state of things in which nothing was left to do.
pub async fn follow_and_survey(
    connection: &mut Connection,
    config: &Config,
) -> Result<Survey, DbError> {
    let mut setback = DbError::Contended("the tables keep changing under the backup".into());
    for _ in 0..MOST_PASSES {
        match pass(connection, config).await {
            Ok(Some(survey)) => return Ok(survey),
            Ok(None) => {}
            Err(error) if error.has_code(&OVERTAKEN) || error.has_code(&ALREADY_THERE) => {
                setback = error;
            }
            // Another node's DDL can abort a transaction here, as a deadlock would.
            Err(error @ DbError::Contended(_)) if connection.conflicts() > 0 => setback = error,
            // A fault of ours, for which no file may be blamed.
            Err(DbError::Refused(message)) => {
                return Err(DbError::Unusable(format!(
                    "cannot bring the backup up to date: {message}. Correct that table, or remove \
                     [backup] and restart"
                )));
            }
            Err(error) => return Err(error),
        }
    }
    Err(setback)
}

async fn pass(connection: &mut Connection, config: &Config) -> Result<Option<Survey>, DbError> {
    let stored = Stored::read(connection).await?;
    let wanted = stored.wanted(connection, config).await?;
    let settings = wanted.clone().unwrap_or_default();
    let is_on = settings.is_on;
    let survey = Survey::take(connection, &stored, settings, is_on).await?;
    let outdated: Vec<_> = survey.mirrors.iter().filter(|it| it.needs_new_stamp()).collect();
    let unbuilt = survey.mirrors.iter().filter(|it| it.state.phase == Phase::Building);
    let unbuilt: Vec<_> = unbuilt.collect();

    let has_work = wanted != stored.settings || !outdated.is_empty() || !unbuilt.is_empty();
    if is_on && has_work {
        // A trigger that cannot write would stop the customer's own writes as well.
        let problems = problems::obstacles(connection, &survey).await?;
        if !problems.is_empty() {
            return Err(DbError::Unusable(problems.join("; ")));
        }
    }
    if wanted != stored.settings {
        survey.settings.store(connection).await?;
    }
    if config.daemon_start.end() {
        problems::unknown_history(&survey).for_each(|problem| tracing::warn!("{problem}"));
    }

    let strays = if wanted.is_some() { survey.stray_triggers() } else { Vec::new() };
    let retirements = retirements(connection.engine(), &stored, &survey);
    if is_on && !retirements.is_empty() {
        connection.transact(&retirements.join(";")).await?;
    } else if !outdated.is_empty() {
        if wanted == stored.settings {
            warn_of_replaced(&outdated);
        }
        stamp(connection, &outdated).await?;
    } else if !unbuilt.is_empty() {
        build(connection, &survey, &unbuilt).await?;
    } else if !strays.is_empty() {
        run_ddl(connection, &strays).await?;
        if !is_on {
            tracing::info!("the backup is off: its triggers are removed, and its data is kept");
        }
    } else {
        return Ok(Some(survey));
    }
    Ok(None)
}

fn warn_of_replaced(mirrors: &[&Mirror]) {
    let had_triggers = |it: &&&Mirror| it.state.stamp > 0 && it.state.phase != Phase::Building;
    let bare = mirrors.iter().filter(had_triggers).filter(|it| it.newest_trigger() == 0);
    let names: Vec<_> = bare.map(|mirror| mirror.table.name.as_str()).collect();
    if !names.is_empty() {
        tracing::warn!(
            "the backup's triggers were gone from {}, as after DROP TABLE, and are put back. Run \
             `feedkeeper backup verify`, and `feedkeeper backup restore` if rows were lost",
            names.join(", ")
        );
    }
}

impl Mirror {
    fn newest_trigger(&self) -> i64 {
        Installed::among(&self.triggers).map(|it| it.stamp).max().unwrap_or(0)
    }

    fn needs_new_stamp(&self) -> bool {
        let is_damaged = || !self.is_followed() || !self.table_changes().is_empty();
        self.state.design != self.design()
            || self.newest_trigger() > self.state.stamp
            || self.state.phase != Phase::Building && is_damaged()
    }
}

impl Survey {
    /// Drops our triggers that have done their work, or whose table is not backed up. A table
    /// that is renamed takes its triggers along, and they would go on writing to the backup.
    fn stray_triggers(&self) -> Vec<String> {
        let mut removals = Vec::new();
        for (table, live) in &self.feed {
            let mirror = self.mirrors.iter().find(|mirror| mirror.table.name == *table);
            let strays = Installed::among(&live.triggers).filter(|trigger| {
                mirror.is_none_or(|mirror| {
                    trigger.stamp < mirror.state.stamp
                        || trigger.event == Event::Seed && mirror.state.phase == Phase::Ready
                })
            });
            removals.extend(strays.map(|trigger| trigger.removal()));
        }
        removals
    }
}

/// Stops counting on tables that are no longer backed up, whose copy could never end.
fn retirements(engine: Engine, stored: &Stored, survey: &Survey) -> Vec<String> {
    let gone = stored
        .tables
        .iter()
        .filter(|(table, state)| !state.design.is_empty() && survey.mirror(table).is_none());
    let updates = gone.map(|(table, state)| {
        let unchanged = if_unchanged(engine, table, state);
        format!("UPDATE feedkeeper_backup_tables SET design = '' {unchanged}")
    });
    updates.collect()
}

async fn stamp(connection: &mut Connection, mirrors: &[&Mirror]) -> Result<(), DbError> {
    let (engine, now) = (connection.engine(), Timestamp::now().as_second());
    let statements = mirrors.iter().map(|mirror| {
        // From the clock, so that it outranks what a session remembers even if our state is lost.
        let stamp = now.max(mirror.state.stamp.max(mirror.newest_trigger()).saturating_add(1));
        format!(
            "{} INTO feedkeeper_backup_tables (table_name) VALUES ({}); \
             UPDATE feedkeeper_backup_tables SET stamp = {stamp}, design = '{}', \
             phase = 'building', copied_to = NULL, rows_copied = 0 {}",
            engine.insert_ignore(),
            engine.text(&mirror.table.name),
            mirror.design(),
            if_unchanged(engine, &mirror.table.name, &mirror.state)
        )
    });
    // The first statement lines up those who stamp, who would otherwise deadlock on new rows.
    let first = "UPDATE feedkeeper_backup SET id = 1".to_owned();
    let statements: Vec<_> = [first].into_iter().chain(statements).collect();
    connection.transact(&statements.join(";")).await.map(drop)
}

async fn build(
    connection: &mut Connection,
    survey: &Survey,
    mirrors: &[&Mirror],
) -> Result<(), DbError> {
    let (engine, mut statements) = (connection.engine(), Vec::new());
    tracing::info!(tables = mirrors.len(), "building backup tables and triggers");
    if engine == Engine::MySql && survey.backup.is_empty() {
        let schema = name(&survey.settings.schema);
        statements.push(format!("CREATE DATABASE IF NOT EXISTS {schema} CHARACTER SET utf8mb4"));
    }
    for mirror in mirrors {
        let (old, tables, new) =
            (mirror.old_triggers(), mirror.table_changes(), mirror.new_triggers());
        statements.extend(match engine {
            Engine::MySql => [tables, new, old].concat(),
            // SQLite alters no table while a trigger names a column or a table that is gone.
            Engine::Sqlite => [old, tables, new].concat(),
        });
    }
    run_ddl(connection, &statements).await?;
    copy::begin(connection, mirrors).await
}

/// On SQLite, as one transaction.
async fn run_ddl(connection: &mut Connection, statements: &[String]) -> Result<(), DbError> {
    if connection.engine() == Engine::Sqlite {
        let done = async {
            connection.begin_with("SELECT 1").await?;
            connection.execute_ddl(&statements.join(";")).await?;
            connection.commit().await
        };
        let done = done.await;
        return connection.or_roll_back(done).await;
    }
    for statement in statements {
        match connection.execute_ddl(statement).await {
            Err(error) if error.has_code(&ALREADY_THERE) => {}
            Err(error) if error.has_code(&[1419]) => {
                return Err(DbError::Unusable(problems::BINARY_LOG.to_owned()));
            }
            outcome => outcome?,
        }
    }
    Ok(())
}
