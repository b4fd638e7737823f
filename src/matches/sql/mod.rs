//! The queries behind the documents.
//!
//! - The tables hold years of matches, so every query enters by an index that the kit has too.
//! - A document's tables are read one by one, with `SELECT *`. So a customer's table may lack any
//!   column but the reference to its parent, and no optimizer can choose a bad join order.

mod changes;
mod details;
mod documents;
mod list;
mod odds;
mod rows;
pub mod status_index;

pub use changes::{RecentChanges, recent_changes};
pub use documents::{Detail, documents};
pub use list::{Listed, nearest, page};
pub use rows::is_missing_table;

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use jiff::civil::date;
    use jiff::tz::TimeZone;

    use super::*;
    use crate::config::Config;
    use crate::db::{Database, setup};
    use crate::matches::{Filter, Status};

    /// 5,000 matches, one a day from the year 2000, of which one is live.
    const ROWS: &str = "
        CREATE TEMP TABLE n AS WITH RECURSIVE n(i) AS
          (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000) SELECT i FROM n;
        INSERT INTO event (id, tournament_stageFK, startdate, status_type) SELECT i, i,
          datetime('2000-01-01', i || ' days'), IIF(i = 4000, 'inprogress', 'finished') FROM n;
        INSERT INTO tournament_stage (id, tournamentFK) SELECT i, i FROM n;
        INSERT INTO tournament (id, tournament_templateFK) SELECT i, i FROM n;
        INSERT INTO event_participants (id, eventFK, participantFK) SELECT i, i, i FROM n;
        INSERT INTO participant (id) SELECT i FROM n;
        INSERT INTO result (id, event_participantsFK) SELECT i, i FROM n;
        INSERT INTO incident (id, event_participantsFK) SELECT i, i FROM n;
        INSERT INTO lineup (id, event_participantsFK) SELECT i, i FROM n;
        INSERT INTO property (id, object, objectFK) SELECT i, 'event', i FROM n;
        INSERT INTO outcome (id, object, objectFK) SELECT i, 'event', i FROM n;
        INSERT INTO bettingoffer (id, outcomeFK, active, odds) SELECT i, i, 'yes', 2 FROM n";

    #[tokio::test]
    async fn no_query_reads_a_whole_table() {
        let folder = tempfile::tempdir().unwrap();
        let config = Config { data_dir: folder.path().into(), ..Config::default() };
        let connection = &mut Database::new(&config).unwrap().connect().await.unwrap();
        setup::create_missing(connection).await.unwrap();
        connection.transact(ROWS).await.unwrap();
        // SQLite checks the time only every 10,000 steps of a statement, so this counts steps.
        connection.limit_statements(Some(Duration::ZERO)).await.unwrap();
        assert!(connection.query("SELECT id FROM event WHERE name = 'x'").await.is_err());

        let found = documents(connection, &[4000], Detail::FullWithOdds, &TimeZone::UTC).await;
        assert_eq!(found.unwrap()[0].odds.as_ref().unwrap().len(), 1);
        let now = date(2010, 1, 1).at(12, 0, 0, 0);
        assert_eq!(nearest(connection, now, 8).await.unwrap().len(), 16);
        let finished = Filter { status: Some(Status::Finished), ..Filter::default() };
        for filter in [
            Filter { date: Some(now.date()), ..Filter::default() },
            Filter { status: Some(Status::InProgress), ..Filter::default() },
            Filter { after: Some(4999), ..finished.clone() },
            Filter { date: Some(now.date()), ..finished.clone() },
            Filter { participant: Some(4999), ..finished.clone() },
            Filter { competition: Some(4999), ..finished.clone() },
        ] {
            let found = page(connection, &filter, 10, now).await;
            assert!(found.is_ok_and(|found| found.unwrap().len() == 1), "{filter:?}");
        }
    }
}
