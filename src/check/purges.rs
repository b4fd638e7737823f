//! Previews the purges of `[retention]`: what each would remove now, and what holds it off.

use super::results::{CheckResults, Status};
use super::sql;
use crate::config::Config;
use crate::db::{Database, DbError, foreign_keys};
use crate::purge::{self, Preview, Purge};
use crate::util::wording::{counted, roughly};

const TOPIC: &str = "retention";

pub async fn check(
    config: &Config,
    database: &Database,
    is_set_up: bool,
    results: &mut CheckResults,
) {
    if Purge::configured(config).next().is_none() {
        return;
    }
    if config.retention.odds_after.is_some() && lacks_outcome_history(config) {
        let message = "backup.history lacks outcome, so the odds purge cannot be undone, and \
                       history will not say which bet an offer was for. Add outcome to the list";
        results.add(TOPIC, Status::Warning, message);
    }
    if is_set_up {
        let previewed = preview(config, database, results).await;
        results.fail_each(TOPIC, previewed.err());
    } else {
        let message = "a preview of the purges needs the tables. To see it before anything is \
                       removed, run the daemon once without odds_after and history_after";
        results.add(TOPIC, Status::Warning, message);
    }
}

/// An empty list is a choice to keep no history at all.
fn lacks_outcome_history(config: &Config) -> bool {
    let history = config.backup.as_ref().map_or(&[][..], |backup| &backup.history);
    !history.is_empty() && !history.iter().any(|table| table.eq_ignore_ascii_case("outcome"))
}

async fn preview(
    config: &Config,
    database: &Database,
    results: &mut CheckResults,
) -> Result<(), DbError> {
    let connection = &mut database.connect().await?;
    if !foreign_keys::sees_all(connection).await? {
        let account = sql::server_facts(connection).await?.account;
        let message = format!(
            "{account} cannot see foreign keys in other databases. A purge changes no row through \
             such a key, so one with CASCADE or SET NULL would be left dangling. It also tries \
             each delete first, which is slower. To let it see all keys, run as an administrator:"
        );
        results.add(TOPIC, Status::Warning, message).push(sql::grant_on("PROCESS", "*", &account));
    }
    let summaries = purge::summaries(connection, config).await?;
    for ((purge, age), summary) in Purge::configured(config).zip(summaries) {
        let Preview { rows, orphans, is_complete, hold, advice } =
            purge::preview(connection, config, purge, age).await?;
        let (name, total) = (purge.as_str(), counted(rows.values().sum::<usize>(), "row"));
        if is_complete || hold.is_none() || !rows.is_empty() {
            let at_least = if is_complete { "" } else { "at least " };
            let message = format!("{name}_after = {} would remove {at_least}{total}", roughly(age));
            let tables = rows.iter().map(|(table, rows)| {
                let orphans = orphans.get(table).filter(|count| **count > 0);
                let orphans = orphans.map(|it| format!(", including {}", counted(*it, "orphan")));
                format!("{table}: {}{}", counted(*rows, "row"), orphans.unwrap_or_default())
            });
            results.add(TOPIC, Status::Ok, message).extend(tables);
        }
        // Only the daemon knows some of the reasons, such as a DELETE that the server refused.
        let waiting = summary.waiting.map(|it| format!("last waited because {it}"));
        let hold = hold.map(|it| format!("does nothing while {it}")).or(waiting);
        for warning in hold.map(|it| format!("the {name} purge {it}")).into_iter().chain(advice) {
            results.add(TOPIC, Status::Warning, warning);
        }
    }
    Ok(())
}
