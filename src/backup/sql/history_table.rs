//! Reads the versions of rows.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::BackedUpTable;
use super::history::{Moment, values};
use super::state::{Phase, StoredState};
use super::table::in_backup;
use crate::config::Config;
use crate::db::dialect::{IDS_PER_SELECT, list};
use crate::db::{Connection, DbError, Reply, Row};

pub struct HistoryTable {
    name: String,
    /// What to select, from the table as `h`.
    values: String,
    pruned_before: Option<String>,
}

impl HistoryTable {
    pub fn of(backed_up: &BackedUpTable) -> Self {
        let pruned_before = backed_up.pruned_before().map(str::to_owned);
        Self { name: backed_up.history_name(), values: values(backed_up), pruned_before }
    }

    /// `None` unless the table's history is being kept. This is quick, as it reads no schema.
    pub async fn kept(
        connection: &mut Connection,
        config: &Config,
        table: &str,
    ) -> Result<Option<Self>, DbError> {
        let stored = StoredState::read(connection).await?;
        let settings = stored.in_use(connection, config).await?;
        if !settings.is_on || !settings.history.iter().any(|name| name == table) {
            return Ok(None);
        }
        let Some(state) = stored.tables.get(table).filter(|it| it.phase == Phase::Ready) else {
            let problem = format!("the history of {table} is still being built. Ask again later");
            return Err(DbError::Unusable(problem));
        };
        let name = in_backup(connection.engine(), &settings.schema, &format!("{table}_history"));
        Ok(Some(Self { name, values: "h.*".into(), pruned_before: state.pruned_before.clone() }))
    }

    /// Versions that were replaced before this time are gone.
    pub fn pruned_before(&self, feed_zone: &TimeZone) -> Option<Timestamp> {
        feed_zone.to_timestamp(self.pruned_before.as_ref()?.parse().ok()?).ok()
    }

    /// All versions of a row, oldest first.
    pub async fn versions(&self, connection: &mut Connection, id: i64) -> Result<Reply, DbError> {
        let Self { name, values, .. } = self;
        let sql = format!("SELECT {values} FROM {name} h WHERE h.id = {id} ORDER BY h.history_id");
        let mut reply = connection.call(&sql, connection.timeout(), usize::MAX).await?;
        reply.rows = in_order(&reply.columns, reply.rows);
        Ok(reply)
    }

    /// Each row's last version whose `ut` is not after `moment`. A deletion has no `ut` of its own,
    /// so it counts from when it was made: purging old rows does not change what the odds were.
    pub async fn as_of(
        &self,
        connection: &mut Connection,
        ids: &[i64],
        moment: &Moment,
    ) -> Result<Reply, DbError> {
        let Self { name, values, .. } = self;
        let (ut, at) = (connection.text(&moment.in_feed_zone), connection.text(&moment.in_utc));
        let mut found = Reply::default();
        for ids in ids.chunks(IDS_PER_SELECT).map(list) {
            let earlier = format!("FROM {name} WHERE id IN ({ids}) AND (ut <= {ut} OR ut IS NULL)");
            let sql = format!(
                "SELECT {values} FROM (SELECT MAX(history_id) AS history_id {earlier} \
                 AND history_op <> 'late' AND (history_op <> 'delete' OR history_at <= {at}) \
                 GROUP BY id UNION ALL SELECT history_id {earlier} AND history_op = 'late') k \
                 JOIN {name} h ON h.history_id = k.history_id ORDER BY h.history_id"
            );
            let reply = connection.call(&sql, connection.timeout(), usize::MAX).await?;
            let (mut by_id, id) = (BTreeMap::<_, Vec<_>>::new(), position(&reply.columns, "id"));
            for row in reply.rows {
                by_id.entry(row.value(id).as_integer()).or_default().push(row);
            }
            let last = by_id.into_values().filter_map(|rows| in_order(&reply.columns, rows).pop());
            found.rows.extend(last);
            if !reply.columns.is_empty() {
                found.columns = reply.columns;
            }
        }
        Ok(found)
    }
}

/// Takes a row's versions by `history_id`, and puts each late one before the first that is newer.
fn in_order(columns: &[String], rows: Vec<Row>) -> Vec<Row> {
    let [op, n, ut] = ["history_op", "n", "ut"].map(|name| position(columns, name));
    let (late, mut ordered): (Vec<_>, Vec<_>) =
        rows.into_iter().partition(|it| it.value(op).as_text() == Some("late"));
    for row in late {
        let own = (row.value(n).as_integer(), row.value(ut).as_text());
        let at =
            ordered.iter().position(|it| (it.value(n).as_integer(), it.value(ut).as_text()) > own);
        ordered.insert(at.unwrap_or(ordered.len()), row);
    }
    ordered
}

fn position(columns: &[String], name: &str) -> usize {
    columns.iter().position(|it| it.eq_ignore_ascii_case(name)).unwrap_or(columns.len())
}
