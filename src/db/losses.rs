//! `feedkeeper_losses`: what the backup has seen go missing. An entry stays until `backup restore`
//! or `backup repair` removes it, so its alert outlasts a restart.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::dialect::{list, name};
use super::{Code, Connection, DbError};

const BACKUP_IS_ON: &str = "EXISTS (SELECT 1 FROM feedkeeper_backup WHERE is_on = 1)";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    pub table: String,
    pub kind: Lost,
    /// `None` until it is recorded.
    pub noticed_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lost {
    /// The table was dropped, so its rows and its definition are lost.
    Table,
    /// Rows went without firing a trigger, as in a TRUNCATE.
    Rows,
    History,
}

impl Lost {
    pub const ALL: [Self; 3] = [Self::Table, Self::Rows, Self::History];

    fn as_str(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Rows => "rows",
            Self::History => "history",
        }
    }
}

impl Loss {
    pub fn new(table: &str, kind: Lost) -> Self {
        Self { table: table.to_owned(), kind, noticed_at: None }
    }

    pub fn is_among(&self, losses: &[Self]) -> bool {
        losses.iter().any(|other| (&other.table, other.kind) == (&self.table, self.kind))
    }

    /// The statement that records it, unless it is recorded already.
    pub fn insert_sql(&self, connection: &Connection) -> String {
        let engine = connection.engine();
        format!(
            "{} INTO feedkeeper_losses (table_name, kind, noticed_at) VALUES ({}, '{}', {});",
            engine.insert_ignore(),
            engine.text(&self.table),
            self.kind.as_str(),
            engine.now()
        )
    }

    pub fn delete_sql(&self, connection: &Connection) -> String {
        let (table, kind) = (connection.text(&self.table), self.kind.as_str());
        format!("DELETE FROM feedkeeper_losses WHERE table_name = {table} AND kind = '{kind}';")
    }
}

pub async fn all(connection: &mut Connection) -> Result<Vec<Loss>, DbError> {
    read(connection, "1 = 1").await
}

/// Those that call for an alert: none while the backup is off.
pub async fn active(connection: &mut Connection) -> Result<Vec<Loss>, DbError> {
    read(connection, BACKUP_IS_ON).await
}

async fn read(connection: &mut Connection, condition: &str) -> Result<Vec<Loss>, DbError> {
    let sql = format!(
        "SELECT table_name, kind, noticed_at FROM feedkeeper_losses WHERE {condition} ORDER BY 1, 2"
    );
    let rows = connection.all::<(String, String, _)>(&sql).await?;
    let losses = rows.into_iter().filter_map(|(table, kind, noticed_at)| {
        let kind = Lost::ALL.into_iter().find(|it| it.as_str() == kind)?;
        Some(Loss { table, kind, noticed_at })
    });
    Ok(losses.collect())
}

/// Asks for the table itself, because MariaDB leaves it out of its lists during an ALTER.
pub async fn is_dropped(connection: &mut Connection, table: &str) -> Result<bool, DbError> {
    match connection.query(&format!("SELECT 1 FROM {} LIMIT 0", name(table))).await {
        Err(error) if error.has_code(&[Code::SqliteError, Code::NoSuchTable]) => Ok(true),
        Err(error) if !error.is_denial() => Err(error),
        _ => Ok(false),
    }
}

/// Records as dropped those of the `missing` tables that were being backed up. Call it before they
/// are created again, so that no one ever sees an empty table and no entry.
pub(super) async fn record_missing(
    connection: &mut Connection,
    missing: &[&str],
) -> Result<(), DbError> {
    if missing.is_empty() {
        return Ok(());
    }
    let sql = format!(
        "SELECT table_name FROM feedkeeper_backup_tables WHERE table_name IN ({}) AND {BACKUP_IS_ON}",
        list(missing.iter().map(|table| connection.text(table)))
    );
    for table in connection.all::<String>(&sql).await? {
        if !is_dropped(connection, &table).await? {
            continue;
        }
        let insert = Loss::new(&table, Lost::Table).insert_sql(connection);
        connection.transaction(async |it| it.execute(&insert).await).await?;
    }
    Ok(())
}
