//! Walks one table on both sides in the order of its ids.

use std::collections::BTreeMap;

use serde::Serialize;

use super::sql::{self, Page};
use super::{CompareError, Options, Side, values};
use crate::catalog::{COMMON_COLUMNS, Catalog, ID, Kind, Limit, Table, UT, Value};
use crate::db::Row;
use crate::db::live_schema::{LiveColumn, LiveTable};
use crate::util::text::shortened;

/// Also the length of an IN list, which MariaDB handles slowly from 1,000 on.
const PAGE_ROWS: usize = 999;
/// For tables with long text, such as images.
const SHORT_PAGE_ROWS: usize = 100;
const SHOWN_CHARACTERS: usize = 100;

#[derive(Debug, Default, Serialize)]
pub struct TableReport {
    pub table: String,
    pub rows: u64,
    pub only_here: u64,
    pub only_there: u64,
    pub different: u64,
    /// In how many rows each column differs.
    pub columns: BTreeMap<String, u64>,
    /// The provider's columns that only one side has.
    pub not_compared: Vec<String>,
    pub examples: Vec<Difference>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Difference {
    OnlyHere { id: i64 },
    OnlyThere { id: i64 },
    Different { id: i64, columns: Vec<Cells> },
}

#[derive(Debug, Serialize)]
pub struct Cells {
    pub column: String,
    pub here: Value,
    pub there: Value,
}

pub(super) async fn compare(
    table: &Table,
    [here, there]: [&mut Side; 2],
    options: &Options,
) -> Result<TableReport, CompareError> {
    let live = [here.table(table).cloned(), there.table(table).cloned()];
    let mut report = TableReport { table: table.name.clone(), ..TableReport::default() };
    let pairs = pair_columns(table, &live, &mut report.not_compared);
    let names: Vec<_> = pairs.iter().map(|[column, _]| column.name.as_str()).collect();
    let is_long = |[column, _]: &[&LiveColumn; 2]| {
        let column = column.to_column();
        column.kind == Kind::Text && column.limit == Limit::None
    };
    let is_ut_moved = live
        .iter()
        .flatten()
        .any(|it| it.as_feed_table(table.clone()).is_some_and(|it| it.server_sets_ut));
    let size = if pairs.iter().any(is_long) { SHORT_PAGE_ROWS } else { PAGE_ROWS };

    let mut next = Some(i64::MIN);
    while let Some(id) = next {
        let ours = here.page(table, &names, Page::From { id, rows: size }).await?;
        let ids: Vec<_> = ours.iter().map(|(id, _)| *id).collect();
        let page = if options.partial { Page::Ids(&ids) } else { Page::From { id, rows: size } };
        let theirs = there.page(table, &names, page).await?;
        // Beyond the end of a full page, that side may have rows that were not read.
        let ends = [&ours, &theirs].map(|rows| rows.get(size - 1).map(|(id, _)| *id));
        let end = ends.into_iter().flatten().min();
        let mut rows = BTreeMap::<i64, [Option<&Row>; 2]>::new();
        for (side, page) in [&ours, &theirs].into_iter().enumerate() {
            page.iter().for_each(|(id, row)| rows.entry(*id).or_default()[side] = Some(row));
        }
        for (id, rows) in rows.range(..=end.unwrap_or(i64::MAX)) {
            report.add(*id, *rows, &pairs, is_ut_moved, options);
        }
        next = end.and_then(|end| end.checked_add(1));
    }
    Ok(report)
}

/// The columns to compare, the common ones first. A missing table is taken as an empty one.
fn pair_columns<'a>(
    table: &Table,
    [here, there]: &'a [Option<LiveTable>; 2],
    unpaired: &mut Vec<String>,
) -> Vec<[&'a LiveColumn; 2]> {
    let (Some(here), Some(there)) =
        (here.as_ref().or(there.as_ref()), there.as_ref().or(here.as_ref()))
    else {
        return Vec::new();
    };
    let mut names: Vec<_> = table.columns.iter().map(|column| &column.name).collect();
    if Catalog::built_in().find(&table.name).is_none() {
        let is_common = |name: &str| COMMON_COLUMNS.iter().any(|it| it.eq_ignore_ascii_case(name));
        names.extend(here.columns.iter().map(|it| &it.name).filter(|name| !is_common(name)));
    }
    let pair = |name: &String| match (here.column(name), there.column(name)) {
        (Some(here), Some(there)) => Some([here, there]),
        (None, None) => None,
        _ => {
            unpaired.push(name.clone());
            None
        }
    };
    names.into_iter().filter_map(pair).collect()
}

impl Side {
    async fn page(
        &mut self,
        table: &Table,
        columns: &[&str],
        page: Page<'_>,
    ) -> Result<Vec<(i64, Row)>, CompareError> {
        if self.table(table).is_none() {
            return Ok(Vec::new());
        }
        let rows = sql::rows(&mut self.connection, &table.name, columns, page).await;
        rows.and_then(|rows| rows.into_iter().map(|row| Ok((row.get(ID)?, row))).collect())
            .map_err(|source| CompareError::Database { database: self.name.clone(), source })
    }
}

impl TableReport {
    pub fn differences(&self) -> u64 {
        self.only_here + self.only_there + self.different
    }

    fn add(
        &mut self,
        id: i64,
        rows: [Option<&Row>; 2],
        pairs: &[[&LiveColumn; 2]],
        is_ut_moved: bool,
        options: &Options,
    ) {
        // Use the later `ut`, so that a row which only one side has updated is filtered by that
        // update.
        let changed =
            rows.iter().flatten().filter_map(|row| row.value(UT).as_text()).max().unwrap_or("");
        if options.since.as_deref().is_some_and(|since| changed < since)
            || options.until.as_deref().is_some_and(|until| changed >= until)
        {
            return;
        }
        let difference = match rows {
            [Some(here), Some(there)] => {
                self.differing_cells(id, [here, there], pairs, is_ut_moved, options)
            }
            [Some(_), None] if options.purged => return,
            [Some(_), None] => {
                self.only_here += 1;
                Some(Difference::OnlyHere { id })
            }
            [None, _] => {
                self.only_there += 1;
                Some(Difference::OnlyThere { id })
            }
        };
        self.rows += 1;
        self.examples.extend(difference.filter(|_| self.examples.len() < options.examples));
    }

    fn differing_cells(
        &mut self,
        id: i64,
        [ours, theirs]: [&Row; 2],
        pairs: &[[&LiveColumn; 2]],
        is_ut_moved: bool,
        options: &Options,
    ) -> Option<Difference> {
        let mut columns = Vec::new();
        for (at, [our_column, their_column]) in pairs.iter().enumerate() {
            let (here, there) = (ours.value(at), theirs.value(at));
            let was_never_sent = options.partial && *here == Value::Null;
            if !was_never_sent && !values::agree((our_column, here), (their_column, there)) {
                let column = our_column.name.clone();
                columns.push(Cells {
                    column,
                    here: shorten_value(here),
                    there: shorten_value(there),
                });
            }
        }
        // Where the server sets `ut`, a site moves it with every write to a column of its own.
        if columns.iter().all(|it| is_ut_moved && it.column == pairs[UT][0].name) {
            return None;
        }
        self.different += 1;
        columns.iter().for_each(|it| *self.columns.entry(it.column.clone()).or_default() += 1);
        Some(Difference::Different { id, columns })
    }
}

fn shorten_value(value: &Value) -> Value {
    value
        .as_text()
        .map_or_else(|| value.clone(), |it| Value::Text(shortened(it, SHOWN_CHARACTERS).into()))
}
