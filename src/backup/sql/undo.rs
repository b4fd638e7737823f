//! Finds deleted and edited rows in history, and writes them as they should be.

use std::collections::HashMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::compare::ids;
use super::mute::{ensure_not_truncated, write_without_triggers};
use super::restore::overwrite;
use super::source::{SOURCE_COLUMN, Source};
use super::table::{find, is_set_on_update};
use super::triggers::OwnTrigger;
use super::{BackedUpTable, IdRange, Key, history};
use crate::backup::judge::{
    self, LastRecord, Left, Op, Shape, Since, Verdict, Version, Write, history_at,
};
use crate::catalog::{COMMON_COLUMNS, Catalog, ID, UT};
use crate::db::dialect::{list, name};
use crate::db::{Connection, DbError, Row, live_schema, migrations};
use crate::store::{WriteRules, arrivals, read_rows};

/// One table's deletions and edits since a time.
pub struct Changes {
    backed_up: BackedUpTable,
    shape: Shape,
    since: Since,
    /// False before the upgrade that begins to note identical records.
    knows_repeats: bool,
}

impl Changes {
    pub async fn new(
        connection: &mut Connection,
        backed_up: &BackedUpTable,
        since: &Since,
        zone: &TimeZone,
    ) -> Result<Self, DbError> {
        let (table, built_in) = (&backed_up.table, Catalog::built_in());
        let accepted = live_schema::accepted_columns(connection, &table.name).await?;
        let is_feeds = |column: &str| {
            let mut names = accepted.iter().map(String::as_str).chain(COMMON_COLUMNS);
            names.any(|name| name.eq_ignore_ascii_case(column))
                || built_in.named(&table.name).is_some_and(|it| it.position(column).is_some())
        };
        let mut columns = backed_up.columns.clone();
        columns.retain(|column| find(backed_up.history_columns(), &column.name).is_some());
        columns.sort_by_key(|it| {
            (!is_feeds(&it.name), table.position(&it.name).unwrap_or(usize::MAX))
        });
        let shape = Shape {
            feed_width: columns.partition_point(|column| is_feeds(&column.name)),
            columns,
            server_sets_ut: table.server_sets_ut,
            zone: zone.clone(),
        };
        let knows_repeats = migrations::pending(connection).await? == 0;
        Ok(Self { backed_up: backed_up.clone(), shape, since: since.clone(), knows_repeats })
    }

    pub fn column_name(&self, position: usize) -> &str {
        &self.shape.columns[position].name
    }

    /// In the range of ids that follows `after`, the rows that have a recent deletion, or a recent
    /// version which may not be the feed's. Also gives the range's end, unless it is the last.
    pub async fn candidates(
        &self,
        connection: &mut Connection,
        after: Option<i64>,
    ) -> Result<(Vec<i64>, Option<i64>), DbError> {
        let history = self.backed_up.history_name();
        let range =
            IdRange::over(connection, std::slice::from_ref(&history), Key::Id, after).await?;
        let [deleted, edited] = [&self.since.deleted, &self.since.edited]
            .map(|time| time.as_ref().map_or("NULL".into(), |time| connection.text(time)));
        let is_marked = find(self.backed_up.history_columns(), SOURCE_COLUMN).is_some();
        let sql = format!(
            "SELECT DISTINCT id FROM {history} WHERE {} \
             AND ((history_op = 'delete' AND history_at >= {deleted}) \
             OR (history_op IN ('insert', 'update') AND history_at >= {edited} \
             AND COALESCE({}, 'other') = 'other')) ORDER BY id",
            range.condition(),
            if is_marked { SOURCE_COLUMN } else { "NULL" }
        );
        Ok((ids(connection, &sql).await?, range.last))
    }

    /// Reads the history of `rows`, and takes no lock.
    pub async fn judge(
        &self,
        connection: &mut Connection,
        rows: &[i64],
    ) -> Result<Vec<(i64, Verdict)>, DbError> {
        let sql = history::select(&self.backed_up, &format!("h.id IN ({})", list(rows)));
        let history = connection.query(&sql).await?;
        let mut history =
            history.iter().map(self.version_reader()).collect::<Result<Vec<_>, _>>()?;
        let times = match self.knows_repeats {
            true => arrivals::times(connection, &self.backed_up.table.name, rows).await?,
            false => HashMap::new(),
        };
        let id = |version: &Version| version.values.get::<i64>(ID).unwrap_or(0);
        history.sort_by_key(id);
        let verdicts = history.chunk_by(|one, next| id(one) == id(next)).map(|versions| {
            let id = id(&versions[0]);
            let [arrived_at, repeated_at] =
                times.get(&id).copied().unwrap_or_default().map(|time| time.map(history_at));
            (
                id,
                judge::judge(
                    &self.shape,
                    &self.since,
                    versions,
                    &LastRecord { arrived_at, repeated_at },
                ),
            )
        });
        let mut verdicts: Vec<_> = verdicts.collect();
        let unseen = self.changed_unseen(connection, &verdicts).await?;
        for (_, verdict) in verdicts.iter_mut().filter(|(id, _)| unseen.contains(id)) {
            (verdict.write, verdict.left) = (None, Some(Left::Unmarked));
        }
        Ok(verdicts)
    }

    fn version_reader(&self) -> impl Fn(&Row) -> Result<Version, DbError> + use<> {
        // Past the end if history has no such column, which then reads as NULL.
        let position = |column: &str| {
            let mut columns = self.backed_up.history_columns().iter();
            columns.position(|it| it.name.eq_ignore_ascii_case(column)).unwrap_or(usize::MAX)
        };
        let [history_id, op, source, at] =
            ["history_id", "history_op", SOURCE_COLUMN, "history_at"].map(position);
        let values: Vec<_> = self.shape.columns.iter().map(|it| position(&it.name)).collect();
        move |row| {
            Ok(Version {
                history_id: row.get(history_id)?,
                op: Op::from_stored(&row.get::<String>(op)?),
                source: Source::from_stored(row.value(source).as_text().unwrap_or_default()),
                at: row.get(at)?,
                values: Row(values.iter().map(|at| row.value(*at).clone()).collect()),
            })
        }
    }

    /// The rows to be written that are not as their last version says, after a write that no
    /// trigger saw.
    async fn changed_unseen(
        &self,
        connection: &mut Connection,
        verdicts: &[(i64, Verdict)],
    ) -> Result<Vec<i64>, DbError> {
        let last = list(verdicts.iter().filter_map(|(_, it)| Some(it.write.as_ref()?.last)));
        if last.is_empty() {
            return Ok(Vec::new());
        }
        let feeds = self.part(|it| it < self.shape.feed_width && self.shape.is_compared(it));
        let sql = format!(
            "SELECT h.id FROM {} h LEFT JOIN {} f ON f.id = h.id WHERE h.history_id IN ({last}) \
             AND CASE WHEN h.history_op = 'delete' THEN f.id IS NOT NULL ELSE NOT {} END",
            feeds.history_name(),
            feeds.feed_name(),
            feeds.rows_equal("f", "h", feeds.history_columns())
        );
        ids(connection, &sql).await
    }

    /// In one transaction, judges `rows` again and writes those that still need it. Fails at once
    /// if one is locked, since the feed would wait too.
    pub async fn undo(
        &self,
        connection: &mut Connection,
        rows: &[i64],
        rules: &WriteRules,
    ) -> Result<Vec<(i64, Verdict)>, DbError> {
        let table = &self.backed_up.table;
        let undo = async |connection: &mut Connection| {
            read_rows(connection, table, 1, rows, true).await?;
            let verdicts = self.judge(connection, rows).await?;
            let due = verdicts.iter().filter_map(|(id, it)| Some((*id, it.write.as_ref()?)));
            let written: Vec<_> = due.clone().map(|(id, _)| id).collect();
            let (inserts, updates): (Vec<_>, Vec<_>) = due.partition(|(_, it)| it.is_insert);
            // Updates go first, since one may give up a unique value that a deleted row had.
            self.write(connection, &updates).await?;
            self.write(connection, &inserts).await?;
            // The arrival that is remembered for such a row is that of the record which lost.
            let outranking = inserts.iter().chain(&updates).filter(|(_, it)| it.outranks_record);
            let outranking: Vec<_> = outranking.map(|(id, _)| *id).collect();
            arrivals::forget(connection, &table.name, &outranking).await?;
            // A row that the feed has not written since the upgrade or takeover never had one.
            let assumed = arrivals::assumed(connection).await?.map(Timestamp::from_microsecond);
            let assumed = assumed.and_then(Result::ok).map(history_at);
            let fed = inserts.iter().filter(|(_, it)| assumed.is_some() && it.fed_at >= assumed);
            let renewed: Vec<_> = fed.map(|(id, _)| *id).chain(outranking).collect();
            arrivals::add_missing(connection, table, &renewed).await?;
            rules.note_changed(connection, table, &written).await?.mark(connection).await?;
            Ok(verdicts)
        };
        connection.with_writer_lock(undo).await
    }

    /// Takes only inserts, or only updates.
    async fn write(
        &self,
        connection: &mut Connection,
        rows: &[(i64, &Write)],
    ) -> Result<(), DbError> {
        let Some((_, Write { is_insert, .. })) = rows.first() else { return Ok(()) };
        let (backed_up, wanted) = (&self.backed_up, self.wanted(rows));
        let (feed, chosen) = (backed_up.feed_name(), list(rows.iter().map(|(id, _)| id)));
        // A column with ON UPDATE CURRENT_TIMESTAMP is assigned, or the server would change it.
        let is_written = |column: usize| {
            *is_insert
                || column <= UT
                || is_set_on_update(&self.shape.columns[column])
                || rows.iter().any(|(_, write)| write.cells.iter().any(|it| it.0 == column))
        };
        let written = self.part(is_written);
        let (op, sql) = if *is_insert {
            let columns = written.column_list("");
            ("'insert'", format!("INSERT INTO {feed} ({columns}) SELECT {columns} FROM {wanted} b"))
        } else {
            ("'update'", overwrite(&written, &wanted, &format!("f.id IN ({chosen})")))
        };
        if write_without_triggers(connection, backed_up, &sql).await? {
            // The site's triggers are free to set its own columns.
            let has_only_ours =
                OwnTrigger::among(&backed_up.triggers).count() == backed_up.triggers.len();
            let checked = self.part(|it| {
                let is_ours = has_only_ours || it < self.shape.feed_width;
                is_ours && is_written(it) && self.shape.is_compared(it)
            });
            let same = checked.rows_equal("f", "b", backed_up.history_columns());
            let sql = format!(
                "SELECT b.id FROM {wanted} b JOIN {feed} f ON f.id = b.id WHERE NOT {same}"
            );
            ensure_not_truncated(&ids(connection, &sql).await?)?;
        }
        // The work of the triggers that were left out.
        let (append, values) = backed_up.append(op, Source::Restore.as_sql(), "f");
        let copy = backed_up.copy_rows(&format!("id IN ({chosen})"));
        let sql = format!("{copy}; {append} SELECT {values} FROM {feed} f WHERE id IN ({chosen})");
        connection.execute(&sql).await.map(drop)
    }

    /// A derived table of the rows as they should be.
    fn wanted(&self, rows: &[(i64, &Write)]) -> String {
        let history = self.backed_up.history_name();
        let values = self.shape.columns.iter().enumerate().map(|(position, column)| {
            let cases = rows.iter().filter_map(|(id, write)| {
                let (_, version) = write.cells.iter().find(|it| it.0 == position)?;
                Some(format!("WHEN {id} THEN {version} "))
            });
            match (name(&column.name), cases.collect::<String>()) {
                (column, cases) if cases.is_empty() => format!("h.{column} AS {column}"),
                (column, cases) => format!(
                    "(SELECT v.{column} FROM {history} v \
                     WHERE v.history_id = CASE h.id {cases}ELSE h.history_id END) AS {column}"
                ),
            }
        });
        let last = list(rows.iter().map(|(_, write)| write.last));
        format!("(SELECT {} FROM {history} h WHERE h.history_id IN ({last}))", list(values))
    }

    /// The table with only the columns whose positions are `chosen`.
    fn part(&self, chosen: impl Fn(usize) -> bool) -> BackedUpTable {
        let columns = self.shape.columns.iter().enumerate().filter(|(at, _)| chosen(*at));
        let columns = columns.map(|(_, column)| column.clone()).collect();
        BackedUpTable { columns, ..self.backed_up.clone() }
    }
}
