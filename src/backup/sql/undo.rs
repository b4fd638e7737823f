//! Finds edited rows in history, and writes their earlier values back.

use std::collections::BTreeSet;

use super::compare::ids;
use super::restore::{self, record_restored, write_without_triggers};
use super::source::{SOURCE_COLUMN, Source};
use super::table::{find, is_set_on_update};
use super::{BackedUpTable, IdRange, history};
use crate::backup::edits::{self, Left, Verdict, Version};
use crate::catalog::{COMMON_COLUMNS, Catalog};
use crate::db::dialect::{list, name};
use crate::db::{Connection, DbError, Row, live_schema};
use crate::store::{WriteRules, read_rows};

/// One table's edits since a time.
pub struct Edits {
    backed_up: BackedUpTable,
    /// The same with only the feed's columns: the built-in and the accepted ones.
    feeds_part: BackedUpTable,
    /// As `history_at` holds it.
    pub since: String,
}

#[derive(Default)]
pub struct Judged {
    pub rows: Vec<(i64, Verdict)>,
    /// The customer's own columns that were changed too.
    pub own_columns: BTreeSet<String>,
}

impl Edits {
    pub async fn new(
        connection: &mut Connection,
        backed_up: &BackedUpTable,
        since: String,
    ) -> Result<Self, DbError> {
        let (table, built_in) = (&backed_up.table.name, Catalog::built_in());
        let accepted = live_schema::accepted_columns(connection, table).await?;
        let mut feeds_part = backed_up.clone();
        feeds_part.columns.retain(|column| {
            let mut names = accepted.iter().map(String::as_str).chain(COMMON_COLUMNS);
            let is_feeds = names.any(|name| name.eq_ignore_ascii_case(&column.name))
                || built_in.named(table).is_some_and(|it| it.position(&column.name).is_some());
            is_feeds && find(backed_up.history_columns(), &column.name).is_some()
        });
        Ok(Self { backed_up: backed_up.clone(), feeds_part, since })
    }

    /// The rows within `range` that have a recent version which may not be the feed's.
    pub async fn candidates(
        &self,
        connection: &mut Connection,
        range: IdRange,
    ) -> Result<Vec<i64>, DbError> {
        let is_marked = find(self.backed_up.history_columns(), SOURCE_COLUMN).is_some();
        let sql = format!(
            "SELECT DISTINCT id FROM {} WHERE {} AND history_at >= {} \
             AND history_op IN ('insert', 'update') AND COALESCE({}, 'other') = 'other' ORDER BY id",
            self.backed_up.history_name(),
            range.covers("id"),
            connection.text(&self.since),
            if is_marked { SOURCE_COLUMN } else { "NULL" }
        );
        ids(connection, &sql).await
    }

    /// Reads the history of `rows`, and takes no lock.
    pub async fn judge(
        &self,
        connection: &mut Connection,
        rows: &[i64],
    ) -> Result<Judged, DbError> {
        let sql = history::select(&self.backed_up, &format!("h.id IN ({})", list(rows)));
        let (mut history, id) = (connection.query(&sql).await?, self.position("id"));
        history.sort_by_key(|row| row.integer(id));
        let own = self.backed_up.columns.iter().map(|column| &column.name);
        let own = own.filter(|column| find(&self.feeds_part.columns, column).is_none());
        let own: Vec<_> = own.map(|column| (column, self.position(column))).collect();
        let (mut judged, read) = (Judged::default(), self.version_reader());
        for rows in history.chunk_by(|one, next| one.integer(id) == next.integer(id)) {
            let versions: Vec<_> = rows.iter().map(&read).collect();
            for ([old, new], version) in rows.array_windows().zip(&versions[1..]) {
                if version.is_recent && version.source == Source::Other && version.op == "update" {
                    let changed = own.iter().filter(|(_, at)| old.value(*at) != new.value(*at));
                    judged.own_columns.extend(changed.map(|(column, _)| (*column).clone()));
                }
            }
            judged.rows.push((rows[0].integer(id), edits::judge(&versions)));
        }
        // A write that no trigger saw is in the row, and not in its last version.
        let present = judged.rows.iter().filter_map(|(_, it)| Some(it.put_back?.1));
        let unseen = self.differing(connection, &Vec::from_iter(present)).await?;
        for (_, verdict) in judged.rows.iter_mut().filter(|(id, _)| unseen.contains(id)) {
            *verdict = Verdict { put_back: None, left: Some(Left::Unmarked) };
        }
        Ok(judged)
    }

    /// Past the end if history has no such column, which then reads as NULL.
    fn position(&self, column: &str) -> usize {
        let columns = self.backed_up.history_columns();
        columns.iter().position(|it| it.name.eq_ignore_ascii_case(column)).unwrap_or(columns.len())
    }

    fn version_reader(&self) -> impl Fn(&Row) -> Version {
        let [history_id, op, source, at, n, ut] =
            ["history_id", "history_op", SOURCE_COLUMN, "history_at", "n", "ut"]
                .map(|column| self.position(column));
        // Where the server sets `ut`, any write moves it, so that alone is no edit.
        let compared = self.feeds_part.columns.iter().map(|column| self.position(&column.name));
        let compared: Vec<_> =
            compared.filter(|at| *at != ut || !self.backed_up.table.server_sets_ut).collect();
        move |row| Version {
            history_id: row.integer(history_id),
            op: row.text(op).to_owned(),
            source: Source::from_stored(row.text(source)),
            is_recent: row.text(at) >= self.since.as_str(),
            n: row.value(n).as_integer(),
            ut: row.text(ut).to_owned(),
            values: compared.iter().map(|at| row.value(*at).clone()).collect(),
        }
    }

    /// The rows that do not hold the feed's values of these versions.
    async fn differing(
        &self,
        connection: &mut Connection,
        versions: &[i64],
    ) -> Result<Vec<i64>, DbError> {
        if versions.is_empty() {
            return Ok(Vec::new());
        }
        let mut compared = self.feeds_part.clone();
        let server_sets_ut = compared.table.server_sets_ut;
        compared.columns.retain(|it| !(server_sets_ut && it.name.eq_ignore_ascii_case("ut")));
        restore::differing_from_history(connection, &compared, &list(versions)).await
    }

    /// In one transaction, judges `rows` again and puts back those that are still edited. Fails at
    /// once if one is locked, since the feed would wait too.
    pub async fn undo(
        &self,
        connection: &mut Connection,
        rows: &[i64],
        rules: &WriteRules,
    ) -> Result<Judged, DbError> {
        let backed_up = &self.backed_up;
        let undo = async |connection: &mut Connection| {
            read_rows(connection, &backed_up.table, 1, rows, true).await?;
            let judged = self.judge(connection, rows).await?;
            let due = judged.rows.iter().filter_map(|(id, it)| Some((*id, it.put_back?.0)));
            let (rows, versions): (Vec<_>, Vec<_>) = due.unzip();
            if rows.is_empty() {
                return Ok(judged);
            }
            if write_without_triggers(connection, backed_up, &self.update(&versions)).await? {
                restore::ensure_not_truncated(&self.differing(connection, &versions).await?)?;
            }
            record_restored(connection, backed_up, "'update'", &rows).await?;
            rules.note_changed(connection, &backed_up.table, &rows).await?.mark(connection).await?;
            Ok(judged)
        };
        connection.with_writer_lock(undo).await
    }

    fn update(&self, versions: &[i64]) -> String {
        // Assigning a column to itself keeps ON UPDATE CURRENT_TIMESTAMP from changing it.
        let pinned = self.backed_up.columns.iter().filter(|column| {
            is_set_on_update(column) && find(&self.feeds_part.columns, &column.name).is_none()
        });
        let pinned: String = pinned.map(|it| format!("f.{0} = f.{0},", name(&it.name))).collect();
        let chosen = format!("b.history_id IN ({})", list(versions));
        restore::overwrite(&self.feeds_part, &self.backed_up.history_name(), &pinned, &chosen)
    }
}
