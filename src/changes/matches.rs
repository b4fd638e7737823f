//! Finds the match of each change, by following its parents.
//!
//! A change sees the parents as they were at the end of its own file. So the result does not depend
//! on which files happened to share a batch.

use std::collections::HashMap;

use super::parents::{Parent, Parents};
use super::{Change, LoggedTables};
use crate::catalog::{Catalog, TableId};
use crate::db::dialect::{list, name};
use crate::db::{Connection, DbError};

/// The parents of every row that the changes lead to.
pub(super) struct Ancestors(HashMap<(TableId, i64), Versions>);

struct Versions {
    before: Parents,
    /// What each file of the batch made of them, in order.
    by_file: Vec<(usize, Parents)>,
}

impl Ancestors {
    /// Call it after the changes are written.
    pub async fn read(
        connection: &mut Connection,
        catalog: &Catalog,
        tables: &LoggedTables,
        changes: &[Change<'_>],
    ) -> Result<Self, DbError> {
        let mut rows = HashMap::new();
        for change in changes.iter().filter(|change| tables.holds_parents(change.record.table)) {
            let versions = rows
                .entry((change.record.table, change.record.id))
                .or_insert(Versions { before: change.previous_parents, by_file: Vec::new() });
            versions.by_file.push((change.file, change.parents));
        }
        let parents = changes.iter().flat_map(|it| [it.parents, it.previous_parents]);
        let mut wanted = Vec::from_iter(parents.flat_map(parent_rows));
        while !wanted.is_empty() {
            wanted.sort_unstable();
            wanted.dedup();
            wanted.retain(|row| !rows.contains_key(row));
            for unknown in std::mem::take(&mut wanted).chunk_by(|one, next| one.0 == next.0) {
                let (id, ids) = (unknown[0].0, Vec::from_iter(unknown.iter().map(|(_, id)| *id)));
                let (table, links) = (catalog.table(id), tables.links(id));
                let columns = links.columns();
                let names = list(columns.iter().map(|at| name(&table.columns[*at].name)));
                let from = name(&table.name);
                let select = |ids| format!("SELECT {names} FROM {from} WHERE id IN ({ids})");
                for row in connection.query_by_ids(&ids, select).await? {
                    let before = links.parents(|at| row.0.get(columns.binary_search(&at).ok()?));
                    rows.insert((id, row.get::<i64>(0)?), Versions { before, by_file: Vec::new() });
                    wanted.extend(parent_rows(before));
                }
            }
        }
        Ok(Self(rows))
    }

    /// The match that `parents` led to at the end of `file`.
    pub fn match_of(&self, parents: Parents, file: usize) -> Option<i64> {
        parents.into_iter().flatten().find_map(|parent| match parent {
            Parent::Match(id) => Some(id),
            Parent::Row(table, id) => {
                let Versions { before, by_file } = self.0.get(&(table, id))?;
                let so_far = &by_file[..by_file.partition_point(|(at, _)| *at <= file)];
                self.match_of(so_far.last().map_or(*before, |(_, parents)| *parents), file)
            }
        })
    }
}

fn parent_rows(parents: Parents) -> impl Iterator<Item = (TableId, i64)> {
    parents.into_iter().filter_map(|parent| match parent? {
        Parent::Row(table, id) => Some((table, id)),
        Parent::Match(_) => None,
    })
}
