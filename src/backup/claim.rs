//! Checks which database owns the backup schema, and takes it over.

use super::BackupError;
use super::sql::{self, ForeignBackup};
use crate::app::App;
use crate::db::{Connection, setup};

/// The database that owns the backup schema, if it is not this one.
pub async fn other_owner(app: &App) -> Result<Option<ForeignBackup>, BackupError> {
    if app.config.backup.is_none() {
        return Err(BackupError::Off);
    }
    Ok(sql::foreign(&mut app.database.connect().await?, &app.config).await?)
}

/// Takes the backup schema over from another database, as after a rename, and turns the backup on.
pub async fn claim(app: &App) -> Result<(), BackupError> {
    let connection = &mut app.database.connect().await?;
    sql::claim(connection, &app.config).await?;
    setup::create_missing(connection).await?;
    sql::reconcile(connection, &app.config).await?;
    Ok(())
}

pub(super) async fn ensure_owned(
    connection: &mut Connection,
    app: &App,
) -> Result<(), BackupError> {
    sql::foreign(connection, &app.config).await?.map_or(Ok(()), |foreign| Err(foreign.into()))
}
