//! Which columns lead from a row to its match.

use crate::catalog::{Catalog, DEL, ID, Table, TableId, Value};

/// The provider's number for `event` in `object_typeFK`.
const EVENT_TYPE: i64 = 5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Parent {
    Match(i64),
    Row(TableId, i64),
}

/// The second is tried if the first leads to no match.
pub(super) type Parents = [Option<Parent>; 2];

/// A column that holds a parent's id.
#[derive(Debug)]
struct Link {
    key: usize,
    /// `None` is `event`.
    table: Option<TableId>,
    /// For `objectFK`: the column that names the kind of parent, and the value that it must have.
    only_if: Option<(usize, Value)>,
}

/// One table's links. Those whose columns or tables the database lacks are left out.
#[derive(Debug, Default)]
pub(super) struct Links(Vec<Link>);

impl Links {
    pub fn of(catalog: &Catalog, table: &Table) -> Self {
        let link = |key: &str, parent: &str, only_if: Option<(&str, Value)>| {
            Some(Link {
                key: table.position(key)?,
                table: if parent == "event" { None } else { Some(catalog.find(parent)?) },
                only_if: match only_if {
                    Some((column, value)) => Some((table.position(column)?, value)),
                    None => None,
                },
            })
        };
        let key = |parent: &str| link(&format!("{parent}FK"), parent, None);
        let object =
            |parent: &str| link("objectFK", parent, Some(("object", Value::Text(parent.into()))));
        let unnumbered = table.name.trim_end_matches(|it: char| it.is_ascii_digit());
        let links = match unnumbered {
            "event" => vec![link("id", "event", None)],
            "event_participants" | "event_scope" | "event_incident" | "stats_live" => {
                vec![key("event")]
            }
            "result" | "incident" | "lineup" => vec![key("event_participants")],
            "scope_result" => vec![key("event_scope"), key("event_participants")],
            "lineup_scope_result" => vec![key("event_scope"), key("lineup")],
            "event_scope_detail" => vec![key("event_scope")],
            "event_incident_detail" => vec![key("event_incident")],
            "bettingoffer" => vec![key("outcome")],
            "standing_participants" | "standing_config" => vec![key("standing")],
            "standing_data" => vec![key("standing_participants")],
            "statistic_participants" | "statistic_config" => vec![key("statistic")],
            "statistic_data" => vec![key(&table.name.replace("data", "participants"))],
            "property" => ["event", "event_participants", "incident"].map(object).into(),
            "outcome"
            | "standing"
            | "object_participants"
            | "liveodds_bettingoffer"
            | "liveodds_bettingoffer_average" => vec![object("event")],
            "statistic" | "venue_object" | "draw_event_detail" => {
                vec![link("objectFK", "event", Some(("object_typeFK", Value::Integer(EVENT_TYPE))))]
            }
            _ => Vec::new(),
        };
        Self(links.into_iter().flatten().collect())
    }

    /// The tables that hold this table's parents, apart from `event`.
    pub fn tables(&self) -> impl Iterator<Item = TableId> {
        self.0.iter().filter_map(|link| link.table)
    }

    /// The columns that [`Self::parents`] reads, in order and starting with `id`.
    pub fn columns(&self) -> Vec<usize> {
        let kinds = self.0.iter().filter_map(|link| Some(link.only_if.as_ref()?.0));
        let mut columns: Vec<_> = self.0.iter().map(|it| it.key).chain(kinds).chain([ID]).collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// How many of the table's first columns hold the links and `del`.
    pub fn width(&self) -> usize {
        self.columns().into_iter().fold(DEL, usize::max) + 1
    }

    /// `cell` gives a row's value in a column.
    pub fn parents<'a>(&self, cell: impl Fn(usize) -> Option<&'a Value>) -> Parents {
        let applies = |link: &&Link| match &link.only_if {
            None => true,
            Some((column, Value::Text(kind))) => cell(*column)
                .and_then(Value::as_text)
                .is_some_and(|it| it.eq_ignore_ascii_case(kind)),
            Some((column, kind)) => cell(*column) == Some(kind),
        };
        let mut parents = self.0.iter().filter(applies).filter_map(|link| {
            // The provider sends 0 for "none", and the kit's tables have it as their default.
            let id = cell(link.key)?.as_integer().filter(|id| *id != 0)?;
            Some(link.table.map_or(Parent::Match(id), |table| Parent::Row(table, id)))
        });
        [parents.next(), parents.next()]
    }
}
