//! The clusters' limits on one transaction.

use super::rig::Site;
use super::traffic::results;
use crate::support::*;

/// `limit` must hold 100 results with their backup and history, and not 2,000.
pub fn a_transaction_over_the_limit_is_split_or_named(site: &Site, setting: &str, limit: u64) {
    let (node, db) = (&site.nodes[0], site.primary());
    let usual = db.column(&format!("SELECT @@{setting}")).remove(0);
    db.execute(&format!("SET GLOBAL {setting} = {limit}"));

    let small: Vec<_> = (0..20).map(|_| results(100)).collect();
    node.load_together(&small);
    db.assert_holds(&small);

    // Less than a piece, so that the import must cut finer than it does by itself.
    let (large, before) = (results(3000), db.count("result"));
    assert_mentions(&node.reject(&large), &[setting, "import --chunked"]);
    assert_eq!(db.count("result"), before);
    let file = node.files("Error").remove(0);
    let tally = node.cli(&["import", "--chunked", "--json", file.to_str().unwrap()]).succeeds();
    assert_eq!(tally.json()["changed"], 3001);
    db.assert_holds([large]);
    assert_eq!(db.count("feedkeeper_imports"), 0);
    // Under a limit on rows, their list alone is too long for one transaction.
    node.wait_for("the statistics to cover them", || db.count("feedkeeper_changes") == 0);

    node.cli(&["errors", "discard", "--all", "--yes"]).succeeds();
    db.execute(&format!("SET GLOBAL {setting} = {usual}"));
    site.assert_nothing_was_blamed(db);
}
