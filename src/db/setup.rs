//! Brings a database to the state in which the feed can be written.

use super::{Connection, DbError, Engine, ddl, live_schema, losses, migrations, saved_xml};
use crate::catalog::Catalog;

/// Creates missing tables. If nothing is missing it runs no DDL, and needs no DDL privilege.
pub async fn create_missing(connection: &mut Connection) -> Result<(), DbError> {
    migrations::apply(connection).await?;
    saved_xml::adopt(connection).await?;
    let (engine, existing) = (connection.engine(), live_schema::table_names(connection).await?);
    let catalog = Catalog::built_in();
    let missing = catalog.tables().iter().filter(|table| !existing.contains(&table.name));
    let names: Vec<_> = missing.clone().map(|table| table.name.as_str()).collect();
    losses::record_missing(connection, &names).await?;
    let statements: Vec<_> = missing.flat_map(|table| ddl::create_table(engine, table)).collect();
    if engine == Engine::Sqlite && !statements.is_empty() {
        // One transaction, so that a kill cannot leave a table without its indexes.
        return connection.transact(&statements.join(";")).await.map(drop);
    }
    for statement in statements {
        match migrations::execute_once(connection, &statement).await {
            // The table may exist but be hidden from this account. Only the files that use it have
            // to wait.
            Err(error) if error.is_denial() => {
                tracing::warn!("cannot create a feed table: {error}")
            }
            outcome => outcome?,
        }
    }
    Ok(())
}

/// Everything that `run` would create in an empty database, as one script.
pub fn script(engine: Engine, catalog: &Catalog) -> String {
    let feed = catalog.tables().iter().flat_map(|table| ddl::create_table(engine, table));
    let statements = feed.chain(saved_xml::create(engine)).chain(migrations::all(engine));
    statements.map(|statement| statement + ";\n").collect::<Vec<_>>().join("\n")
}
