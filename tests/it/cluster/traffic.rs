//! A provider behind a load balancer, which keeps pushing while the test breaks things.

use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::support::*;

const PAUSE: Duration = Duration::from_millis(25);
/// Minutes of pushing, so that a test that hangs does not fill the disk.
const MAX_PUSHES: usize = 8000;
/// The row that every push updates, whichever node gets it.
const HOT_ROW: i64 = 1;

/// Ids that no other push has.
pub fn new_ids(count: i64) -> Range<i64> {
    static NEXT: AtomicI64 = AtomicI64::new(HOT_ROW + 1);
    let first = NEXT.fetch_add(count, Ordering::Relaxed);
    first..first + count
}

/// New results, and a version of the hot row that is later than all before it.
pub fn results(count: i64) -> String {
    let ids = new_ids(count);
    let hot = record("result", HOT_ROW).n(ids.start).set("value", ids.start);
    feed(ids.map(|id| record("result", id).set("value", id)).chain([hot]))
}

/// Pushes to the nodes in turn during `work`, and returns the acknowledged documents.
pub fn during(nodes: &[&Daemon], work: impl FnOnce()) -> Vec<String> {
    let done = CancellationToken::new();
    std::thread::scope(|scope| {
        let pushing = scope.spawn(|| {
            let (mut acknowledged, mut document) = (Vec::new(), results(10));
            let targets = nodes.iter().cycle().take(MAX_PUSHES);
            for node in targets.take_while(|_| !done.is_cancelled()) {
                // What one node does not acknowledge goes to the next.
                if node.try_push(&document).is_acknowledgement() {
                    acknowledged.push(std::mem::replace(&mut document, results(10)));
                }
                std::thread::sleep(PAUSE);
            }
            assert!(done.is_cancelled(), "the traffic ended before the work did");
            // A node may have stored the last one and died before it could say so.
            nodes[0].push(&document);
            acknowledged.push(document);
            acknowledged
        });
        let ends_the_traffic = done.drop_guard_ref();
        work();
        drop(ends_the_traffic);
        pushing.join().unwrap()
    })
}

/// Returns once each node has loaded something that it is given now.
pub fn pass_through(nodes: &[&Daemon], db: &Database) {
    let ids = new_ids(nodes.len() as i64);
    for (node, id) in nodes.iter().zip(ids.clone()) {
        node.push(feed([record("result", id)]));
    }
    let loaded = format!("result WHERE id >= {} AND id < {}", ids.start, ids.end);
    wait_for("a new push to each node to be loaded", || {
        // The member may be between two views of its cluster.
        let rows = db.session().try_rows(&format!("SELECT id FROM {loaded}"));
        rows.is_ok_and(|rows| rows.len() == nodes.len())
    });
}
