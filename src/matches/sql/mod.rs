//! The queries behind the documents.
//!
//! - The tables hold years of matches, so every query enters by an index that the kit has too.
//! - A document's tables are read one by one, with `SELECT *`. So a customer's table may lack any
//!   column but the reference to its parent, and no optimizer can choose a bad join order.

mod details;
mod documents;
mod list;
pub mod odds;
mod play;
mod rows;
mod search;
pub mod selections;
mod snapshot;
pub mod standings;
pub mod status_index;
mod story;
mod timeline;

pub use details::add_details;
pub use documents::{group_size, summaries, summary};
pub use list::{Listed, find, page};
pub use play::add_play;
pub use rows::FeedRow;
pub use snapshot::{Snapshot, is_missing_table};
pub use timeline::{Step, timeline};

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use jiff::tz::TimeZone;

    use super::*;
    use crate::config::Config;
    use crate::db::{Database, setup};
    use crate::matches::requests::{Document, Market};
    use crate::matches::{Filter, Request};

    /// 5,000 matches, one a day from the year 2000, of which one is live.
    const ROWS: &str = "
        CREATE TEMP TABLE n AS WITH RECURSIVE n(i) AS
          (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000) SELECT i FROM n;
        INSERT INTO event (id, tournament_stageFK, startdate, status_type) SELECT i, i,
          datetime('2000-01-01', i || ' days'), IIF(i = 4000, 'inprogress', 'finished') FROM n;
        INSERT INTO tournament_stage (id, tournamentFK, countryFK) SELECT i, i, 1 FROM n;
        INSERT INTO tournament_template (id, sportFK) SELECT i, 1 FROM n;
        INSERT INTO language (id, object, objectFK) SELECT i, 'participant', i FROM n;
        INSERT INTO image (id, object, objectFK) SELECT i, 'participant', i FROM n;
        INSERT INTO tournament (id, tournament_templateFK) SELECT i, i FROM n;
        INSERT INTO event_participants (id, eventFK, participantFK) SELECT i, i, i FROM n;
        INSERT INTO participant (id, name) SELECT i, 'Nord' FROM n;
        INSERT INTO result (id, event_participantsFK) SELECT i, i FROM n;
        INSERT INTO incident (id, event_participantsFK) SELECT i, i FROM n;
        INSERT INTO lineup (id, event_participantsFK) SELECT i, i FROM n;
        INSERT INTO property (id, object, objectFK) SELECT i, 'event', i FROM n;
        INSERT INTO outcome (id, object, objectFK) SELECT i, 'event', i FROM n;
        INSERT INTO bettingoffer (id, outcomeFK, active, is_live, odds)
          SELECT i, i, 'yes', 'yes', 2 FROM n";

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

        let snapshot = &mut Snapshot::new(connection, &config, Some(1));
        let options = serde_urlencoded::from_str("include=odds,details").unwrap();
        let game = Document { id: 4000, options, market: Market::default() }.read(snapshot).await;
        assert_eq!(game.unwrap().odds.unwrap().len(), 1);
        for query in [
            "date=2010-01-01",
            "date=2010-01-01&status=finished&sport=1&country=1&search=n",
            "status=inprogress",
            "status=finished&after=4999",
            "status=finished&participant=4999",
            "status=finished&competition=4999",
            "status=finished,inprogress&season=4999",
            "stage=4999&search=n",
            "ids=17",
            "near=2010-01-01T00:00:00Z&limit=1",
        ] {
            let filter: Filter = serde_urlencoded::from_str(query).unwrap();
            let filter = filter.checked(&TimeZone::UTC).unwrap();
            let last = find(snapshot, &filter, filter.after.unwrap_or(0)).await.unwrap();
            let found = page(snapshot, &filter, last.as_ref(), filter.page_size()).await;
            assert!(found.is_ok_and(|found| found.len() == 1), "{query}");
        }
    }
}
