//! Notices dropped and truncated feed tables, and history that has gone, and says what to do.

use std::collections::BTreeSet;
use std::time::Duration;

use super::sql::{self, BackupLayout, definitions};
use crate::config::Config;
use crate::db::losses::{Loss, Lost};
use crate::db::{Connection, DbError, migrations};
use crate::util::text::printable;

/// A table is missing for a moment while it is renamed in two steps, or loaded from a dump.
const CONFIRM_AFTER: Duration = Duration::from_secs(2);
const MAX_TABLES_NAMED: usize = 10;

/// A cause and a next step, for an alert or for `check`.
pub struct Advice {
    pub cause: String,
    pub next_step: &'static str,
}

pub fn advice_on_tables(losses: &[Loss]) -> Option<Advice> {
    let tables = names(losses.iter().filter(|it| it.kind != Lost::History))?;
    let noun = if tables.contains(", ") { "tables" } else { "table" };
    Some(Advice {
        cause: format!(
            "the {noun} {tables} lost rows that the backup still has, as after DROP or TRUNCATE"
        ),
        next_step: "Run `feedkeeper backup restore`. If the loss was intended, run \
                    `feedkeeper backup repair`",
    })
}

pub fn advice_on_history(losses: &[Loss]) -> Option<Advice> {
    let tables = names(losses.iter().filter(|it| it.kind == Lost::History))?;
    Some(Advice {
        cause: format!("the recorded history of {tables} has gone"),
        next_step: "If a move left the backup schema behind, stop the daemon and load its dump. \
                    Then, or to go on without the old history, run `feedkeeper backup repair`",
    })
}

fn names<'a>(losses: impl Iterator<Item = &'a Loss>) -> Option<String> {
    let tables = Vec::from_iter(BTreeSet::from_iter(losses.map(|it| it.table.as_str())));
    let (named, others) = tables.split_at(tables.len().min(MAX_TABLES_NAMED));
    let more =
        if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    (!named.is_empty()).then(|| printable(&named.join(", ")) + &more)
}

/// For `check`: the recorded losses and those that show now, each with its remedy. Changes nothing.
pub async fn loss_problems(
    connection: &mut Connection,
    config: &Config,
) -> Result<Vec<String>, DbError> {
    let layout = BackupLayout::read(connection, config).await?;
    if !layout.is_on() {
        return Ok(Vec::new());
    }
    let mut losses = sql::losses::recorded(connection).await?;
    losses.extend(sql::losses::find(connection, &layout, &losses).await?);
    let advice = [advice_on_tables(&losses), advice_on_history(&losses)].into_iter().flatten();
    Ok(advice.map(|Advice { cause, next_step }| format!("{cause}. {next_step}")).collect())
}

/// The daemon's regular look at every table. It also saves the definitions that have changed.
pub(super) async fn watch(connection: &mut Connection, config: &Config) -> Result<(), DbError> {
    if migrations::pending(connection).await? > 0 {
        return Ok(());
    }
    let (layout, suspected) = look(connection, config).await?;
    if suspected.is_empty() {
        return definitions::save(connection, &layout).await;
    }
    tokio::time::sleep(CONFIRM_AFTER).await;
    let (layout, found) = look(connection, config).await?;
    for loss in found.iter().filter(|loss| loss.is_among(&suspected)) {
        sql::losses::record(connection, &layout, loss).await?;
    }
    if found.iter().any(|loss| loss.kind == Lost::History) {
        sql::reconcile(connection, config).await?;
    }
    Ok(())
}

/// Finds the losses that are not recorded yet. A restore removes its tables' entries, so none is
/// added during one.
async fn look(
    connection: &mut Connection,
    config: &Config,
) -> Result<(BackupLayout, Vec<Loss>), DbError> {
    let layout = BackupLayout::read(connection, config).await?;
    if !layout.is_on() || sql::is_restore_in_progress(connection).await? {
        return Ok((layout, Vec::new()));
    }
    let known = sql::losses::recorded(connection).await?;
    let found = sql::losses::find(connection, &layout, &known).await?;
    Ok((layout, found))
}
