//! The odds purge's SQL. In every query, `r` is the table that is being scanned.

use std::time::Duration;

use crate::backup::{BackedUpTable, Moment};
use crate::catalog::Value;
use crate::changes::PurgedRow;
use crate::config::Config;
use crate::db::dialect::{list, name};
use crate::db::foreign_keys::{self, Trial};
use crate::db::{Connection, DbError};
use crate::purge::scan::Times;
use crate::store::arrivals;

pub const OFFERS: &str = "bettingoffer";
pub const OUTCOMES: &str = "outcome";
pub const PURGED_OUTCOMES: &str = "feedkeeper_purged_outcomes";

/// How long a purged outcome's match is remembered, for the sake of late offers.
const REMEMBERED_FOR: Duration = Duration::from_hours(30 * 24);
/// The kit stores a missing date as zeros, or as the start of 1970 in some time zone.
const NO_DATE: &str = "'1970-01-03 00:00:00'";

pub struct Queries {
    pub cutoff: Moment,
    /// In milliseconds since 1970.
    forget_before: i64,
    /// `None` without a backup. Then a lost table cannot be told from orphans, and none is removed.
    backup: Option<Parents>,
}

/// The names of the tables in the backup schema that know of lost parents.
struct Parents {
    event: String,
    outcome: String,
    event_history: Option<String>,
}

pub struct Candidate {
    pub id: i64,
    pub is_orphan: bool,
    /// For an orphan, the outcome whose offers all have to be old.
    pub orphan_outcome: Option<i64>,
}

impl Queries {
    pub fn new(
        config: &Config,
        times: Times,
        backup: Option<(&BackedUpTable, &BackedUpTable)>,
    ) -> Self {
        Self {
            cutoff: Moment::of(times.cutoff, &config.feed.time_zone),
            forget_before: times.now.as_millisecond() - REMEMBERED_FOR.as_millis() as i64,
            backup: backup.map(|(event, outcome)| Parents {
                event: event.backup_name(),
                outcome: outcome.backup_name(),
                event_history: event.keeps_history.then(|| event.history_name()),
            }),
        }
    }

    pub async fn offers(
        &self,
        connection: &mut Connection,
        among: &str,
    ) -> Result<Vec<Candidate>, DbError> {
        let (mut joins, mut is_orphan) = self.match_of("o");
        if let Some(Parents { outcome, .. }) = &self.backup {
            joins += &format!(" LEFT JOIN {outcome} bo ON o.id IS NULL AND bo.id = r.outcomeFK");
            is_orphan = format!(
                "{} AND ({is_orphan} OR (o.id IS NULL AND bo.id IS NULL AND pe.id IS NULL))",
                self.is_old("r.ut")
            );
        }
        let source = format!(
            "{OFFERS} r LEFT JOIN {OUTCOMES} o ON o.id = r.outcomeFK \
             LEFT JOIN {PURGED_OUTCOMES} p ON o.id IS NULL AND p.id = r.outcomeFK \
             LEFT JOIN event pe ON pe.id = p.event_id {joins}"
        );
        let has_ended = format!("({} OR {})", self.has_ended("e"), self.has_ended("pe"));
        // Offers without an outcomeFK have nothing to do with each other.
        let sql = candidates(&source, among, &has_ended, &is_orphan, "NULLIF(r.outcomeFK, 0)");
        read_candidates(connection, &sql).await
    }

    pub async fn outcomes(
        &self,
        connection: &mut Connection,
        among: &str,
    ) -> Result<Vec<Candidate>, DbError> {
        let (joins, is_orphan) = self.match_of("r");
        let source = format!("{OUTCOMES} r {joins}");
        let sql = candidates(&source, among, &self.has_ended("e"), &is_orphan, "r.id");
        read_candidates(connection, &sql).await
    }

    /// The outcomes without a match that have an offer which is not old.
    pub async fn recently_priced(
        &self,
        connection: &mut Connection,
        among: &str,
    ) -> Result<Vec<i64>, DbError> {
        let sql = format!(
            "SELECT DISTINCT r.outcomeFK FROM {OFFERS} r \
             LEFT JOIN {OUTCOMES} o ON o.id = r.outcomeFK \
             LEFT JOIN event e ON o.object = 'event' AND e.id = o.objectFK \
             WHERE {among} AND e.id IS NULL AND (r.ut IS NULL OR NOT {})",
            self.is_old("r.ut")
        );
        Ok(connection.all(&sql).await?.iter().map(referenced_id).collect())
    }

    pub async fn expired_entries(
        &self,
        connection: &mut Connection,
        among: &str,
    ) -> Result<Vec<i64>, DbError> {
        let before = self.forget_before;
        let sql = format!(
            "SELECT r.id FROM {PURGED_OUTCOMES} r WHERE {among} AND r.purged_at < {before} ORDER BY 1"
        );
        connection.all(&sql).await
    }

    /// The joins that give the row `outcome` its match `e`, and the condition for an old orphan.
    fn match_of(&self, outcome: &str) -> (String, String) {
        let (of_match, id) = (format!("{outcome}.object = 'event'"), format!("{outcome}.objectFK"));
        let mut joins = format!("LEFT JOIN event e ON {of_match} AND e.id = {id}");
        let Some(Parents { event, event_history, .. }) = &self.backup else {
            return (joins, "1 = 0".into());
        };
        joins += &format!(" LEFT JOIN {event} be ON e.id IS NULL AND be.id = {id}");
        let is_old = self.is_old(&format!("{outcome}.ut"));
        let mut is_orphan = format!("{of_match} AND e.id IS NULL AND be.id IS NULL AND {is_old}");
        if let Some(history) = event_history {
            // A wrong DELETE empties the backup too. This leaves the time to undo it.
            joins += &format!(
                " LEFT JOIN {history} h ON {of_match} AND e.id IS NULL AND h.id = {id} \
                 AND h.history_op = 'delete' AND h.history_at >= '{}' AND {} IS NOT TRUE",
                self.cutoff.in_utc,
                self.has_ended("h")
            );
            is_orphan += " AND h.id IS NULL";
        }
        (joins, format!("({is_orphan})"))
    }

    pub fn has_ended(&self, event: &str) -> String {
        format!(
            "(({event}.status_type IN ('finished', 'cancelled', 'deleted') OR {event}.del = 'yes') \
             AND {})",
            self.is_old(&format!("{event}.startdate"))
        )
    }

    fn is_old(&self, time: &str) -> String {
        format!("({time} > {NO_DATE} AND {time} < '{}')", self.cutoff.in_feed_zone)
    }
}

fn candidates(
    source: &str,
    among: &str,
    has_ended: &str,
    is_orphan: &str,
    outcome: &str,
) -> String {
    format!(
        "SELECT r.id, CASE WHEN {has_ended} THEN NULL ELSE {outcome} END, \
         {has_ended} IS NOT TRUE FROM {source} \
         WHERE {among} AND ({has_ended} OR ({is_orphan})) ORDER BY r.id"
    )
}

async fn read_candidates(
    connection: &mut Connection,
    sql: &str,
) -> Result<Vec<Candidate>, DbError> {
    let rows = connection.all::<(i64, Value, bool)>(sql).await?.into_iter();
    let candidate = |(id, outcome, is_orphan)| Candidate {
        id,
        is_orphan,
        orphan_outcome: (outcome != Value::Null).then(|| referenced_id(&outcome)),
    };
    Ok(rows.map(candidate).collect())
}

/// The id in a column such as `objectFK`, which a site may have given any type. 0 refers to nothing.
pub fn referenced_id(value: &Value) -> i64 {
    value.as_integer().or_else(|| value.to_string().parse().ok()).unwrap_or(0)
}

/// Locks the rows, and returns their ids. Rows that a site has locked wait for the next round.
pub async fn lock(
    connection: &mut Connection,
    table: &str,
    wanted: &[i64],
) -> Result<Vec<i64>, DbError> {
    let lock = connection.engine().either(" FOR UPDATE SKIP LOCKED", "");
    let sql = format!("SELECT id FROM {table} WHERE id IN ({}){lock}", list(wanted));
    // With a lock wait of 0, MariaDB rolls the transaction back at a row that it should skip.
    let setting = "SET STATEMENT innodb_lock_wait_timeout = 1 FOR ";
    let sql = if connection.is_mariadb() { format!("{setting}{sql}") } else { sql };
    connection.all(&sql).await
}

/// The versions and matches of outcomes or offers that are due, and so belong to nothing but a match.
pub async fn describe(
    connection: &mut Connection,
    table: &str,
    ids: &[i64],
) -> Result<Vec<PurgedRow>, DbError> {
    let source = match table {
        OUTCOMES => format!("r.objectFK FROM {OUTCOMES} r"),
        // An offer that was locked, or came late, has outlived its outcome.
        _ => format!(
            "COALESCE(o.objectFK, p.event_id) FROM {OFFERS} r \
             LEFT JOIN {OUTCOMES} o ON o.id = r.outcomeFK \
             LEFT JOIN {PURGED_OUTCOMES} p ON o.id IS NULL AND p.id = r.outcomeFK"
        ),
    };
    let sql =
        format!("SELECT r.id, r.n, r.ut, {source} WHERE r.id IN ({}) ORDER BY r.id", list(ids));
    let rows = connection.all::<(i64, Value, Value, Value)>(&sql).await?.into_iter();
    let rows = rows.map(|(id, n, ut, event)| PurgedRow {
        id,
        n: n.as_integer(),
        ut: ut.as_text().map(str::to_owned),
        match_id: Some(referenced_id(&event)).filter(|id| *id != 0),
    });
    Ok(rows.collect())
}

/// Deletes the rows, with what our own tables hold about them.
pub async fn delete(
    connection: &mut Connection,
    table: &str,
    backed_up: Option<&BackedUpTable>,
    ids: &[i64],
) -> Result<(), DbError> {
    // With an IN list, a server may scan the table, and wait for rows that are not in the list.
    let wanted: Vec<_> = ids.iter().map(|id| format!("SELECT {id} AS id")).collect();
    let wanted = wanted.join(" UNION ALL ");
    arrivals::forget(connection, table, ids).await?;
    let (ids, engine) = (list(ids), connection.engine());
    if table == OUTCOMES {
        let sql = format!(
            "REPLACE INTO {PURGED_OUTCOMES} (id, event_id, purged_at) SELECT r.id, e.id, {} \
             FROM {OUTCOMES} r JOIN event e ON e.id = r.objectFK WHERE r.id IN ({ids})",
            engine.now()
        );
        connection.execute(&sql).await?;
    }
    let delete_from = |table: &str| {
        engine.either(
            format!("DELETE {table} FROM ({wanted}) w STRAIGHT_JOIN {table} ON {table}.id = w.id"),
            format!("DELETE FROM {table} WHERE id IN ({ids})"),
        )
    };
    let (sql, mut parents) = (delete_from(table), vec![name(table)]);
    let mut trial = Trial { sql: sql.clone(), reset: None };
    if let Some(backed_up) = backed_up {
        // Our trigger would use up a `history_id` for each row, and the status counts by those.
        let (backup, mute) = (backed_up.backup_name(), backed_up.mute_deletes(true));
        trial.sql = format!("{mute}; {sql}; {}", delete_from(&backup));
        trial.reset = Some(backed_up.mute_deletes(false));
        parents.push(backup);
    }
    foreign_keys::delete(connection, &parents, &sql, &trial).await.map(drop)
}

/// Whether an index finds the offers of an outcome.
pub async fn are_offers_indexed(connection: &mut Connection) -> Result<bool, DbError> {
    let sql = connection.engine().either(
        "SELECT 1 FROM information_schema.statistics WHERE table_schema = DATABASE() \
         AND table_name = 'bettingoffer' AND seq_in_index = 1 AND column_name = 'outcomeFK'",
        "SELECT 1 FROM pragma_index_list('bettingoffer') i, pragma_index_info(i.name) c \
         WHERE NOT i.partial AND c.seqno = 0 AND lower(c.name) = 'outcomefk'",
    );
    Ok(!connection.query(sql).await?.is_empty())
}
