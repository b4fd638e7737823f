//! Decides which tables and columns a request adds, and which of them are refused.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::names;
use crate::catalog::{Catalog, Column, DeclaredType, Kind, Table};
use crate::db::live_schema::{self, LiveTable};
use crate::db::{Connection, DbError, ddl};
use crate::feed::DriftKind;
use crate::ingest::drift::{self, Drift};

const FORGET: &str = "`feedkeeper schema forget` takes it off the list";

pub struct Request {
    pub all: bool,
    pub items: Vec<RequestItem>,
}

#[derive(Debug, Clone)]
pub struct RequestItem {
    pub table: String,
    pub column: Option<String>,
    pub declared: Option<DeclaredType>,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub tables: Vec<TablePlan>,
    pub refused: Vec<Refusal>,
}

#[derive(Debug, Serialize)]
pub struct TablePlan {
    #[serde(rename = "table")]
    pub name: String,
    /// Its records have had no table, so whole rows are loaded.
    #[serde(rename = "new")]
    pub is_new: bool,
    pub columns: Vec<ColumnPlan>,
    #[serde(skip)]
    pub exists: bool,
    #[serde(skip)]
    entry: Option<Drift>,
}

#[derive(Debug, Serialize)]
pub struct ColumnPlan {
    pub name: String,
    #[serde(rename = "type")]
    pub sql_type: String,
    pub indexed: bool,
    #[serde(rename = "existed")]
    pub exists: bool,
    #[serde(skip)]
    pub column: Column,
    #[serde(skip)]
    entry: Option<Drift>,
}

#[derive(Debug, Serialize)]
pub struct Refusal {
    pub name: String,
    pub reason: String,
}

struct CurrentSchema {
    live: BTreeMap<String, LiveTable>,
    allowed: Catalog,
    /// Tables and views, in lower case.
    taken: BTreeSet<String>,
    /// Only the entries that a new table or column could hold.
    drift: Vec<Drift>,
}

impl Plan {
    pub async fn make(connection: &mut Connection, request: &Request) -> Result<Self, DbError> {
        let schema = CurrentSchema::read(connection).await?;
        let mut plan = Self::default();
        for (table, columns) in schema.wanted(request, &mut plan.refused) {
            let mut planned = match schema.plan_table(&table) {
                Ok(planned) => planned,
                Err(reason) => {
                    plan.refused.push(Refusal { name: table, reason });
                    continue;
                }
            };
            for (name, declared) in columns.into_values() {
                match schema.plan_column(connection, &table, &name, declared) {
                    Ok(column) => planned.columns.push(column),
                    Err(reason) => {
                        plan.refused.push(Refusal { name: format!("{table}.{name}"), reason });
                    }
                }
            }
            if planned.is_new || !planned.columns.is_empty() {
                plan.tables.push(planned);
            }
        }
        Ok(plan)
    }
}

/// A table's columns by their lower-case names, each with its original name and any requested type.
type Wanted = BTreeMap<String, (String, Option<DeclaredType>)>;

impl CurrentSchema {
    async fn read(connection: &mut Connection) -> Result<Self, DbError> {
        let live = live_schema::tables(connection).await?;
        let allowed = Catalog::new(live_schema::allowed_tables(connection, &live).await?);
        let taken = live_schema::table_names(connection).await?;
        let has_list = live.contains_key("feedkeeper_drift");
        let mut drift = if has_list { drift::list(connection).await? } else { Vec::new() };
        let acceptable = [DriftKind::Record, DriftKind::Attribute].map(DriftKind::as_str);
        drift.retain(|entry| acceptable.contains(&entry.kind.as_str()));
        Ok(Self { live, allowed, taken: taken.iter().map(|it| it.to_lowercase()).collect(), drift })
    }

    fn table_name(&self, name: &str) -> String {
        self.allowed.named(name).map_or(name.to_lowercase(), |table| table.name.clone())
    }

    fn entries_of(&self, table: &str) -> impl Iterator<Item = &Drift> {
        self.drift.iter().filter(move |entry| self.table_name(&entry.table) == table)
    }

    fn entry(&self, table: &str, name: &str) -> Option<Drift> {
        self.entries_of(table).find(|entry| entry.name.eq_ignore_ascii_case(name)).cloned()
    }

    fn wanted(&self, request: &Request, refused: &mut Vec<Refusal>) -> BTreeMap<String, Wanted> {
        let mut wanted = BTreeMap::<String, Wanted>::new();
        let mut want = |table: &str, name: &str, declared: Option<DeclaredType>| {
            let columns = wanted.entry(self.table_name(table)).or_default();
            if !name.is_empty() {
                let column = columns.entry(name.to_lowercase()).or_insert((name.to_owned(), None));
                column.1 = declared.or(column.1);
            }
        };
        for entry in self.drift.iter().filter(|_| request.all) {
            want(&entry.table, &entry.name, None);
        }
        for item in &request.items {
            let table = self.table_name(&item.table);
            match &item.column {
                Some(column) => want(&table, column, item.declared),
                None if self.entries_of(&table).next().is_none() => {
                    refused.push(Refusal { name: table, reason: not_listed() });
                }
                None => self.entries_of(&table).for_each(|entry| want(&table, &entry.name, None)),
            }
        }
        wanted
    }

    fn plan_table(&self, name: &str) -> Result<TablePlan, String> {
        let (allowed, live) = (self.allowed.named(name), self.live.get(name));
        match (allowed, live) {
            (Some(table), Some(live)) if live.as_feed_table(table.clone()).is_none() => {
                return Err("the table cannot hold records. Run `feedkeeper check`".into());
            }
            (Some(_), _) => {}
            (None, _) => {
                if let Some(refusal) = names::table_name_refusal(name) {
                    return Err(format!("{refusal}. {FORGET}"));
                }
                if self.taken.contains(name) {
                    let advice = "Rename that, if the feed's records are wanted";
                    return Err(format!("a table or view of your own has this name. {advice}"));
                }
                if self.entries_of(name).next().is_none() {
                    return Err(not_listed());
                }
            }
        }
        let (entry, exists) = (self.entry(name, ""), live.is_some());
        let is_new = entry.is_some() || !exists;
        Ok(TablePlan { name: name.to_owned(), is_new, columns: Vec::new(), exists, entry })
    }

    fn plan_column(
        &self,
        connection: &Connection,
        table: &str,
        name: &str,
        declared: Option<DeclaredType>,
    ) -> Result<ColumnPlan, String> {
        if let Some(refusal) = names::column_name_refusal(name) {
            return Err(format!("{refusal}. {FORGET}"));
        }
        let (entry, known) = (self.entry(table, name), names::known_column(table, name));
        let known_name = known.as_ref().map(|it| &*it.name).or(entry.as_ref().map(|it| &*it.name));
        let live = self.live.get(table).and_then(|live| live.column(name));
        let column = match (live, declared, known_name) {
            (Some(live), ..) if live.is_generated() => {
                return Err("a generated column of your own has this name. Rename that".into());
            }
            (Some(live), Some(declared), _)
                if declared.column(name).kind != live.to_column().kind =>
            {
                let sql_type = &live.sql_type;
                return Err(format!("the column exists as {sql_type}. Change it with ALTER TABLE"));
            }
            (Some(live), ..) => live.to_column(),
            (None, Some(declared), _) => declared.column(known_name.unwrap_or(name)),
            (None, None, Some(known_name)) => {
                names::column_for(table, known_name, entry.as_ref().map_or("", |it| &it.sample))
            }
            (None, None, None) => {
                return Err(format!(
                    "{}, or name its type, as in {table}.{name}=text",
                    not_listed()
                ));
            }
        };
        // An interrupted run may have added the column but not yet its index.
        let may_index = live.is_none() || (entry.is_some() && column.kind == Kind::Integer);
        Ok(ColumnPlan {
            name: column.name.clone(),
            sql_type: live
                .map_or(ddl::column_type(connection.engine(), &column), |it| it.sql_type.clone()),
            indexed: may_index && names::needs_index(table, &column),
            exists: live.is_some(),
            column,
            entry,
        })
    }
}

fn not_listed() -> String {
    "the list of drift has no such record or attribute. See `feedkeeper schema drift`".into()
}

impl TablePlan {
    pub(super) fn declared(&self) -> Table {
        let mut table = Table::new(&self.name, self.columns.iter().map(|it| it.column.clone()));
        let indexed = self.columns.iter().filter(|column| column.indexed);
        table.indexes.extend(indexed.map(|column| vec![column.name.clone()]));
        table
    }

    /// The drift entries that this plan resolves.
    pub(super) fn entries(&self) -> impl Iterator<Item = Drift> {
        self.columns.iter().flat_map(|column| &column.entry).chain(&self.entry).cloned()
    }
}

impl Refusal {
    pub(super) fn by_server(name: String, error: &DbError) -> Self {
        Self { name, reason: format!("the database said: {}. {FORGET}", error.server_message()) }
    }
}
