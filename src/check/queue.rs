//! Checks that `saved_xml` can take more rows. A file is not loaded without one.

use super::results::{CheckResults, Status};
use super::sql;
use crate::config::Config;
use crate::db::live_schema::{LiveColumn, LiveTable};
use crate::db::{Connection, DbError, Engine};

const TOPIC: &str = "queue";
/// The columns that get a value when a file is queued.
const FILLED_COLUMNS: [&str; 4] = ["id", "ut", "file_name", "node"];
const MAX_IDS_SHOWN: usize = 10;

pub async fn check(
    connection: &mut Connection,
    config: &Config,
    queue: &LiveTable,
    results: &mut CheckResults,
) -> Result<(), DbError> {
    let (Some(id), Some(_)) = (queue.column("id"), queue.column("ut")) else {
        let problem = "saved_xml lacks the column id or ut. Rename the table, and a new one is \
                       created at start";
        results.fail_each(TOPIC, [problem]);
        return Ok(());
    };
    ids(connection, id, results).await?;
    let unfilled = queue.columns.iter().filter(|column| {
        let is_filled = FILLED_COLUMNS.iter().any(|it| it.eq_ignore_ascii_case(&column.name));
        // An ENUM without a default takes its first value.
        !is_filled
            && !column.is_generated()
            && column.base_type() != "enum"
            && column.to_column().required
    });
    let problem = |column: &LiveColumn| {
        format!("saved_xml.{} is NOT NULL, and nothing fills it. Give it a default", column.name)
    };
    results.fail_each(TOPIC, unfilled.map(problem));

    let (mut left, inbox) = (sql::kit_rows(connection, queue).await?, config.inbox_dir());
    left.retain(|id| !inbox.join(format!("{id}.xml")).exists());
    if !left.is_empty() {
        let message = format!(
            "saved_xml lists files that the kit had not loaded, and that are not in the inbox: {}. \
             Copy the kit's files <id>.xml into {}. If they are gone, run DELETE FROM saved_xml \
             WHERE node IS NULL once the daemon has started",
            left.len(),
            inbox.display()
        );
        let more = (left.len() > MAX_IDS_SHOWN).then(|| "…".to_owned());
        let names = left.iter().take(MAX_IDS_SHOWN).map(|id| format!("{id}.xml")).chain(more);
        results.add(TOPIC, Status::Warning, message).push(Vec::from_iter(names).join(", "));
    }
    results.ok_if_no_findings(TOPIC, "saved_xml can list more files");
    Ok(())
}

async fn ids(
    connection: &mut Connection,
    id: &LiveColumn,
    results: &mut CheckResults,
) -> Result<(), DbError> {
    let is_server = connection.engine() == Engine::MySql;
    let (next, highest) = sql::queue_ids(connection, id).await?;
    let (status, problem) = if is_server && !id.extra.contains("auto_increment") {
        (Status::Failure, "saved_xml.id is not AUTO_INCREMENT, so no file can be listed".to_owned())
    } else if next >= highest {
        let problem =
            format!("saved_xml has run out of ids at {highest}, so no file can be listed");
        (Status::Failure, problem)
    } else if next > highest / 10 * 9 {
        let left = highest - next;
        (Status::Warning, format!("saved_xml has only {left} ids left, and each file takes one"))
    } else {
        return Ok(());
    };
    if is_server && next < i64::MAX.unsigned_abs() / 2 {
        results.add(TOPIC, status, format!("{problem}. Run:")).push(sql::WIDEN_QUEUE_ID.into());
    } else {
        let advice = "Stop the daemon and drop the table; it is built again from the inbox";
        results.add(TOPIC, status, format!("{problem}. {advice}"));
    }
    Ok(())
}
