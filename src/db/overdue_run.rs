//! Frees the writer lock from a statistics run whose node has frozen or died.

use std::time::Duration;

use super::{Code, Connection, DbError, Engine};

/// Kills a statistics run on this server that is past its deadline.
pub(super) async fn stop_overdue_run(connection: &mut Connection) -> Result<(), DbError> {
    if connection.engine() == Engine::Sqlite {
        return Ok(());
    }
    let (now, here) = (connection.engine().now(), connection.text(&connection.server().identity));
    let sql = format!(
        "SELECT started_by, {now} - started_at, must_end_at - started_at \
         FROM feedkeeper_statistics WHERE started_on = {here} AND must_end_at < {now}"
    );
    let Some((id, age_ms, limit_ms)) = connection.first::<(u64, i64, u64)>(&sql).await? else {
        return Ok(());
    };
    // If the server has restarted since, the connection id belongs to someone else.
    let status = connection.show("SHOW GLOBAL STATUS LIKE 'Uptime'").await?;
    if status.values().flat_map(|it| it.parse()).all(|uptime: i64| uptime + 1 < age_ms / 1000) {
        return Ok(());
    }
    match kill_by_id(connection, id).await {
        Ok(false) => Ok(()),
        Ok(true) => {
            tracing::warn!(
                "stopped a statistics run that its node had left running past its timeout"
            );
            postpone(connection, Duration::from_millis(limit_ms)).await
        }
        Err(error) if error.has_code(&[Code::KillDenied]) => Err(DbError::Unusable(format!(
            "a statistics run of another account holds the writer lock past its timeout. Run \
             KILL {id} on the server, and give all nodes the same account"
        ))),
        Err(error) => Err(error),
    }
}

/// Delays the next run by `cooldown`, after a run that was interrupted and so has no result.
pub async fn postpone(connection: &mut Connection, cooldown: Duration) -> Result<(), DbError> {
    let (now, cooldown) = (connection.engine().now(), cooldown.as_millis());
    let sql =
        format!("UPDATE feedkeeper_statistics SET not_before = {now} + {cooldown} WHERE id = 1");
    connection.transact(&sql).await.map(drop)
}

/// Kills a connection. Returns false if there is none with this id.
pub async fn kill_by_id(connection: &mut Connection, id: u64) -> Result<bool, DbError> {
    match connection.execute(&format!("KILL {id}")).await {
        Err(error) if error.has_code(&[Code::NoSuchConnection]) => Ok(false),
        outcome => outcome.map(|_| true),
    }
}
