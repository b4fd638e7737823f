//! Reads feed rows within one transaction, with their names in the reader's language.

use std::collections::{BTreeMap, BTreeSet};

use jiff::tz::TimeZone;

use super::rows::{FeedRow, Rows};
use crate::config::Config;
use crate::db::dialect::{IDS_PER_SELECT, list};
use crate::db::{Code, Connection, DbError};
use crate::matches::model::RowValues;

type Ids = BTreeSet<i64>;

pub struct Snapshot<'a> {
    pub connection: &'a mut Connection,
    pub config: &'a Config,
    pub language: Option<i64>,
    rows_read: usize,
}

impl<'a> Snapshot<'a> {
    pub fn new(connection: &'a mut Connection, config: &'a Config, language: Option<i64>) -> Self {
        Self { connection, config, language, rows_read: 0 }
    }

    pub fn zone(&self) -> &'a TimeZone {
        &self.config.feed.time_zone
    }

    pub fn rows_read(&self) -> usize {
        self.rows_read
    }

    /// The rows that are not deleted. `key` is the SQL that goes before `IN (ids)`.
    pub async fn rows(&mut self, table: &str, key: &str, ids: Ids) -> Result<Rows, DbError> {
        Ok(self.with_deleted(table, key, ids).await?.without_deleted())
    }

    pub async fn with_deleted(
        &mut self,
        table: &str,
        key: &str,
        ids: Ids,
    ) -> Result<Rows, DbError> {
        self.select("*", table, key, ids).await
    }

    /// The rows that are not deleted, and that belong to one of `ids` in the table `owner`.
    pub async fn owned(&mut self, table: &str, owner: &str, ids: Ids) -> Result<Rows, DbError> {
        self.rows(table, &owned_by(owner), ids).await
    }

    /// The rows with these ids that are not deleted, with their translations.
    pub async fn named(&mut self, table: &str, ids: Ids) -> Result<Rows, DbError> {
        let rows = self.rows(table, "id", ids).await?;
        self.translate(table, rows).await
    }

    /// The rows of `table` that `children` refer to through the usual column, `<table>FK`.
    pub async fn parents(&mut self, children: &Rows, table: &str) -> Result<Rows, DbError> {
        self.named(table, children.references(&format!("{table}FK"))).await
    }

    pub async fn translate(&mut self, table: &str, mut rows: Rows) -> Result<Rows, DbError> {
        let Some(language) = self.language else { return Ok(rows) };
        let key = format!("language_typeFK = {language} AND {}", owned_by(table));
        for translation in self.rows("language", &key, rows.ids()).await?.oldest_first() {
            let row = translation.integer("objectFK").and_then(|id| rows.0.get_mut(&id));
            if let Some((row, name)) = row.zip(translation.name()) {
                row.translation = Some(name);
            }
        }
        Ok(rows)
    }

    /// Each owner's properties by name.
    pub async fn properties(
        &mut self,
        owner: &str,
        ids: Ids,
    ) -> Result<BTreeMap<i64, RowValues>, DbError> {
        Ok(self.owned("property", owner, ids).await?.values_by("objectFK", FeedRow::name))
    }

    /// The id of each participant's logo. The images themselves are not read.
    pub async fn logos(&mut self, participants: Ids) -> Result<BTreeMap<i64, i64>, DbError> {
        let key = format!("type = 'logo' AND {}", owned_by("participant"));
        let images = self.select("id, objectFK, ut, del", "image", &key, participants).await?;
        let images = images.without_deleted();
        let logos = images.oldest_first().into_iter();
        Ok(logos.filter_map(|image| Some((image.integer("objectFK")?, image.id()))).collect())
    }

    pub async fn select(
        &mut self,
        columns: &str,
        table: &str,
        key: &str,
        ids: Ids,
    ) -> Result<Rows, DbError> {
        let mut rows = Rows::default();
        for ids in Vec::from_iter(ids).chunks(IDS_PER_SELECT) {
            let sql = format!("SELECT {columns} FROM `{table}` WHERE {key} IN ({})", list(ids));
            let reply =
                match self.connection.call(&sql, self.connection.timeout(), usize::MAX).await {
                    // The kit has only the tables that its customer subscribed to.
                    Err(error) if table != "event" && is_missing_table(&error) => break,
                    reply => reply?,
                };
            self.rows_read += reply.rows.len();
            rows.0.extend(FeedRow::all(reply).map(|row| (row.id(), row)));
        }
        Ok(rows)
    }
}

/// The key of the rows that belong to rows of the table `owner`.
pub fn owned_by(owner: &str) -> String {
    format!("object = '{owner}' AND objectFK")
}

pub fn is_missing_table(error: &DbError) -> bool {
    error.has_code(&[Code::NoSuchTable]) || error.server_message().starts_with("no such table")
}
