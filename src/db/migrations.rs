//! Our own tables, built by numbered steps that are never edited once released.
//!
//! MySQL commits each DDL statement, and two nodes may start at once. So there is no lock. Instead,
//! every statement may run twice, and "already exists" counts as success.

use super::dialect::MYSQL_TABLE_OPTIONS;
use super::{Connection, DbError, Engine, live_schema};

/// Written in the SQL that MySQL and SQLite share, with a semicolon only at a statement's end.
const STEPS: &[&str] = &[
    include_str!("../../schema/migrations/001_core.sql"),
    include_str!("../../schema/migrations/002_backup.sql"),
    include_str!("../../schema/migrations/003_monitoring.sql"),
    include_str!("../../schema/migrations/004_versions.sql"),
    include_str!("../../schema/migrations/005_changes.sql"),
    include_str!("../../schema/migrations/006_purges.sql"),
    include_str!("../../schema/migrations/007_undo.sql"),
    include_str!("../../schema/migrations/008_arrivals.sql"),
];

const CREATE_LOG: &str =
    "CREATE TABLE IF NOT EXISTS feedkeeper_migrations (version BIGINT NOT NULL PRIMARY KEY)";

pub(super) fn all(engine: Engine) -> impl Iterator<Item = String> {
    (1..=STEPS.len()).flat_map(move |version| statements(engine, version))
}

/// How many steps this database still lacks.
pub async fn pending(connection: &mut Connection) -> Result<usize, DbError> {
    if !live_schema::table_exists(connection, "feedkeeper_migrations").await? {
        return Ok(STEPS.len());
    }
    let sql = "SELECT COALESCE(MAX(version), 0) FROM feedkeeper_migrations";
    let (found, known) = (connection.one(sql).await?, STEPS.len() as i64);
    usize::try_from(known - found).map_err(|_| DbError::NewerFormat { found, known })
}

pub async fn apply(connection: &mut Connection) -> Result<(), DbError> {
    let done = STEPS.len().saturating_sub(pending(connection).await?);
    for version in done + 1..=STEPS.len() {
        for statement in statements(connection.engine(), version) {
            match execute_once(connection, &statement).await {
                // The account needs no DROP privilege, and a table that is left does no harm.
                Err(error) if error.is_denial() && statement.starts_with("DROP TABLE") => {}
                outcome => outcome?,
            }
        }
    }
    Ok(())
}

/// Runs DDL that another process, or an interrupted start, may have run already.
pub async fn execute_once(connection: &mut Connection, sql: &str) -> Result<(), DbError> {
    match connection.execute_ddl(sql).await {
        Err(error) if error.already_exists() => Ok(()),
        Err(DbError::Server { message, .. }) if message.starts_with("duplicate column") => Ok(()),
        outcome => outcome,
    }
}

fn statements(engine: Engine, version: usize) -> Vec<String> {
    let step = STEPS[version - 1];
    let log = format!("INSERT INTO feedkeeper_migrations (version) VALUES ({version})");
    let script = (version == 1).then_some(CREATE_LOG).into_iter().chain(step.split(";\n"));
    let script = script.chain([log.as_str()]).map(str::trim).filter(|sql| !sql.is_empty());
    let adapted = script.map(|sql| match engine {
        // Binary, because file names and keys differ by letter case.
        Engine::MySql if sql.contains("CREATE TABLE") => {
            format!("{sql}{MYSQL_TABLE_OPTIONS} COLLATE=utf8mb4_bin")
        }
        Engine::MySql | Engine::Sqlite => {
            sql.replace("INSERT INTO", &format!("{} INTO", engine.insert_ignore()))
        }
    });
    adapted.collect()
}
