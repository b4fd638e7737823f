//! The checks of the tables that exist: whether they can take records now, and for how long.

use std::collections::{BTreeMap, BTreeSet};

use super::results::{CheckResults, Status};
use super::sql;
use crate::catalog::{COMMON_COLUMNS, Catalog};
use crate::config::{Config, OnBadRecord};
use crate::db::live_schema::{self, LiveTable};
use crate::db::{Connection, DbError, migrations};
use crate::matches::status_index;
use crate::schema::widen;
use crate::schema::widen::sql::Weakness;
use crate::util::wording::counted;

pub struct TableChecks {
    pub allowed: Catalog,
    live: BTreeMap<String, LiveTable>,
    pending_migrations: usize,
}

impl TableChecks {
    pub async fn read(connection: &mut Connection) -> Result<Self, DbError> {
        let live = live_schema::tables(connection).await?;
        let allowed = Catalog::new(live_schema::allowed_tables(connection, &live).await?);
        Ok(Self { allowed, live, pending_migrations: migrations::pending(connection).await? })
    }

    fn missing_feed_tables(&self) -> usize {
        Catalog::built_in().tables().iter().filter(|it| !self.live.contains_key(&it.name)).count()
    }

    pub fn lacks_tables(&self) -> bool {
        self.pending_migrations + self.missing_feed_tables() > 0
            || !self.live.contains_key("saved_xml")
    }

    /// Whether `saved_xml` is still as the kit made it.
    pub fn lacks_queue_columns(&self) -> bool {
        self.live.get("saved_xml").is_some_and(|table| table.column("node").is_none())
    }

    pub fn queue(&self) -> Option<&LiveTable> {
        self.live.get("saved_xml")
    }

    /// The existing tables that the daemon writes.
    pub fn ours(&self) -> impl Iterator<Item = (&String, &LiveTable)> {
        self.live.iter().filter(|(name, _)| self.is_ours(name))
    }

    pub fn is_ours(&self, name: &str) -> bool {
        name == "saved_xml"
            || name.starts_with("feedkeeper_")
            || self.allowed.named(name).is_some_and(|table| table.name == name)
    }

    pub async fn report(
        &self,
        connection: &mut Connection,
        config: &Config,
        results: &mut CheckResults,
    ) -> Result<(), DbError> {
        self.report_unusable(&live_schema::other_engines(connection).await?, results);
        let missing = self.missing_feed_tables();
        let present = Catalog::built_in().tables().len() - missing;
        let to_come =
            if missing > 0 { format!("; {missing} are created at start") } else { String::new() };
        results.ok_if_no_findings("tables", format!("{present} feed tables are in place{to_come}"));
        let has_status =
            self.live.get("event").is_some_and(|it| it.column("status_type").is_some());
        if has_status && !status_index::exists(connection).await? {
            let problem = "event.status_type has no index, so the console and /api/matches look \
                           for live matches only among recent events. Run:";
            let fix = status_index::statement(connection.engine()) + ";";
            results.add("tables", Status::Warning, problem).push(fix);
        }

        let plan = widen::sql::plan(connection, &[]).await?;
        report_narrow(&plan, results);
        self.report_unique_keys(results);
        if results.has_topic("columns") && config.feed.on_bad_record == OnBadRecord::RejectFile {
            let advice = "one refused value sends its whole file to Error/, with other matches' \
                          goals in it. Until these are fixed, set feed.on_bad_record = \"skip-record\"";
            results.add("columns", Status::Warning, advice);
        }
        results.ok_if_no_findings("columns", "none is narrower than the feed needs");
        Ok(())
    }

    fn report_unusable(&self, engines: &BTreeMap<String, String>, results: &mut CheckResults) {
        let (views, others): (Vec<_>, Vec<_>) =
            engines.iter().filter(|(name, _)| self.is_ours(name)).partition(|it| it.1 == "VIEW");
        for (name, _) in views {
            let problem = format!("{name} is a view, so it cannot take records. Rename it");
            results.add("tables", Status::Failure, problem);
        }
        if !others.is_empty() {
            let problem = "tables that are not InnoDB cannot roll back, so a file could be half \
                           loaded. Run:";
            let fixes = others.iter().map(|(name, _)| sql::convert_to_innodb(name));
            results.add("tables", Status::Failure, problem).extend(fixes);
        }
        for table in self.allowed.tables() {
            let is_view = engines.get(&table.name).is_some_and(|engine| engine == "VIEW");
            let Some(live) = self.live.get(&table.name).filter(|_| !is_view) else { continue };
            if live.as_feed_table(table.clone()).is_none() {
                let lacking = COMMON_COLUMNS.into_iter().filter(|it| live.column(it).is_none());
                let lacking = lacking.collect::<Vec<_>>().join(", ");
                let what = if lacking.is_empty() { "a primary key on id" } else { &lacking };
                let problem = format!(
                    "{} lacks {what}, so its records only count as drift. Add that, or rename \
                     the table if it is your own",
                    table.name
                );
                results.add("tables", Status::Failure, problem);
            }
        }
    }

    fn report_unique_keys(&self, results: &mut CheckResults) {
        let tables = self.ours().filter(|(name, _)| self.allowed.find(name).is_some());
        let keys = tables.flat_map(|(table, live)| {
            let secondary = live.unique_keys.iter();
            let secondary =
                secondary.filter(|it| !it.1.iter().any(|it| it.eq_ignore_ascii_case("id")));
            secondary.map(move |(key, columns)| format!("{table}: {key} ({})", columns.join(", ")))
        });
        let keys: Vec<_> = keys.collect();
        if !keys.is_empty() {
            let message = "a unique key besides id refuses a record that repeats another's values. \
                           Make it a plain index, unless you rely on it";
            results.add("columns", Status::Warning, message).extend(keys);
        }
    }
}

fn report_narrow(plan: &widen::sql::Plan, results: &mut CheckResults) {
    let columns = Vec::from_iter(plan.tables.iter().flat_map(|table| &table.columns));
    if !columns.is_empty() {
        let weaknesses = BTreeSet::from_iter(columns.iter().flat_map(|it| &it.weaknesses));
        let kinds = weaknesses.into_iter().map(|weakness| match weakness {
            Weakness::Enum => "ENUM",
            Weakness::CharacterSet => "3-byte utf8 or latin1",
            Weakness::NarrowText => "short text",
            Weakness::SmallInteger => "32-bit integers",
            Weakness::FewDecimals => "few decimal places",
            Weakness::Timestamp => "TIMESTAMP, which ends in 2038",
        });
        let message = format!(
            "{} in {} may refuse what the provider sends ({}). Run `feedkeeper schema widen` to \
             see the changes that it would make",
            counted(columns.len(), "column"),
            counted(plan.tables.len(), "table"),
            Vec::from_iter(kinds).join("; ")
        );
        results.add("columns", Status::Warning, message);
    }
    if !plan.tied.is_empty() {
        let message = "a foreign key keeps narrow columns from being widened. Drop it, run \
                       `feedkeeper schema widen`, and add it back";
        results.add("columns", Status::Warning, message).extend(plan.tied.iter().cloned());
    }
}
