//! `docs/reference/columns.md` is current, and the queries of `docs/tables.md` work.

use super::*;

const COLUMNS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/columns.md");
const QUERIES: &str = include_str!("../../../docs/tables.md");
const MARK: &str = "<!-- Generated from schema/catalog.toml. -->\n";

fn reference() -> String {
    let catalog: toml::Table = include_str!("../../../schema/catalog.toml").parse().unwrap();
    let names = |list: &toml::Value| {
        let names = list.as_array().unwrap().iter().map(|name| name.as_str().unwrap());
        format!("`{}`", names.collect::<Vec<_>>().join(", "))
    };
    let lines = catalog.iter().map(|(name, table)| {
        let columns = table["columns"].as_table().unwrap().iter();
        let columns = columns.map(|(name, kind)| format!("`{name}` {}", kind.as_str().unwrap()));
        let indexes = table.get("indexes").into_iter().flat_map(|it| it.as_array().unwrap());
        let element = table.get("element").map(|it| format!(", from `<{}>`", it.as_str().unwrap()));
        format!(
            "| `{name}`{} | {} | {} |\n",
            element.unwrap_or_default(),
            columns.collect::<Vec<_>>().join(", "),
            indexes.map(names).collect::<Vec<_>>().join("; ")
        )
    });
    format!("\n| Table | Columns | Indexes |\n|---|---|---|\n{}", lines.collect::<String>())
}

#[test]
fn the_table_reference_is_current() {
    let page = fs::read_to_string(COLUMNS).unwrap();
    let current = format!("{}{MARK}{}", page.split_once(MARK).unwrap().0, reference());
    if std::env::var_os("FEEDKEEPER_UPDATE_DOCS").is_some() {
        fs::write(COLUMNS, &current).unwrap();
    }
    let is_current = fs::read_to_string(COLUMNS).unwrap() == current;
    assert!(is_current, "run this test with FEEDKEEPER_UPDATE_DOCS=1 to update {COLUMNS}");
}

on_every_engine!(the_usual_queries_find_a_simulated_day);
fn the_usual_queries_find_a_simulated_day(engine: Engine) {
    let daemon = Daemon::new(engine);
    daemon.cli(&["simulate", "--output", "day", "--matches", "2", "--pushes", "60"]).succeeds();
    daemon.cli(&["import", "day"]).succeeds();
    let queries = QUERIES.split("```sql\n").skip(1).map(|it| it.split("```").next().unwrap());
    let found: Vec<_> = queries.map(|query| daemon.db.rows(query)).collect();
    let [scoreboard, league, odds] = &found[..] else { panic!("{} queries", found.len()) };
    assert_eq!((scoreboard.len(), league.len()), (6, 4), "{scoreboard:?} {league:?}");
    assert!(!odds.is_empty());
    let incomplete = found.iter().flatten().filter(|row| row.values().any(|value| value == NULL));
    let incomplete = Vec::from_iter(incomplete.map(|row| &row["home"]));
    assert_eq!(incomplete, ["Saltcote"], "only the postponed match has no score");
}
