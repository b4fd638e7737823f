//! Brings a database to the state in which the feed can be written.

use super::{Connection, DbError, Engine, backup, ddl, live_schema, migrations, saved_xml};
use crate::catalog::Catalog;
use crate::config::Config;

/// Creates whatever is missing. With nothing missing it runs no DDL and needs no such privilege.
pub async fn create_missing(connection: &mut Connection) -> Result<(), DbError> {
    migrations::apply(connection).await?;
    saved_xml::adopt(connection).await?;
    let (engine, existing) = (connection.engine(), live_schema::table_names(connection).await?);
    let catalog = Catalog::built_in();
    let missing = catalog.tables().iter().filter(|table| !existing.contains(&table.name));
    let statements: Vec<_> = missing.flat_map(|table| ddl::create_table(engine, table)).collect();
    if engine == Engine::Sqlite && !statements.is_empty() {
        // Together, so that a kill cannot leave a table without its indexes.
        return connection.transact(&statements.join(";")).await.map(drop);
    }
    for statement in statements {
        migrations::execute_once(connection, &statement).await?;
    }
    Ok(())
}

/// The catalog in force, for a process that is about to write feed rows. If the backup is on,
/// its tables and triggers match this catalog.
pub async fn catalog_for_writing(
    connection: &mut Connection,
    config: &Config,
) -> Result<Catalog, DbError> {
    Ok(backup::follow_and_survey(connection, config).await?.catalog)
}
