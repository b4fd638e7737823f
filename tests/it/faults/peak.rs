//! A match day at full speed.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Instant;

use super::announce;
use crate::support::*;

const CONNECTIONS: usize = 64;
/// Room for two full batches in memory, and for the names of a whole day's backlog.
const MAX_GROWTH_MIB: u64 = 48;

#[test]
fn a_day_at_full_speed_over_many_connections_loses_nothing_and_memory_stays_flat() {
    let pushes = number("FEEDKEEPER_TEST_PUSHES", 1500);
    let (matches, count) = ((pushes / 300 + 1).to_string(), pushes.to_string());
    let mut day = simulated(&["--matches", &matches, "--pushes", &count]);
    assert_eq!(day.len() as u64, pushes);
    // A short run is padded, so that keeping its pushes in memory would fail the test.
    let size = (2 * (MAX_GROWTH_MIB << 20) / pushes) as usize;
    if day.iter().map(String::len).sum::<usize>() < size * day.len() {
        day.iter_mut().for_each(|push| *push += &" ".repeat(size.saturating_sub(push.len())));
    }
    let daemon = Daemon::running(Engine::Mariadb);

    let (started, mut peaks) = (Instant::now(), Vec::new());
    let agents: Vec<_> = (0..CONNECTIONS).map(|_| one_connection()).collect();
    for fifth in day.chunks(day.len().div_ceil(5)) {
        send(&daemon, &agents, fifth);
        peaks.push(daemon.process().peak_memory_mib());
    }
    let acknowledged_in = started.elapsed();
    daemon.drain();
    let (loaded_in, peak) = (started.elapsed(), daemon.process().peak_memory_mib());

    let parsed = daemon.files("Parsed");
    let mut kept: Vec<_> =
        parsed.iter().map(|it| String::from_utf8(read_feed(it)).unwrap()).collect();
    daemon.db.assert_holds_only(&kept);
    kept.sort();
    day.sort();
    assert!(kept == day, "Parsed/ has {} files that are not the {pushes} sent", kept.len());
    announce(&format!(
        "{pushes} pushes over {CONNECTIONS} connections: acknowledged in {acknowledged_in:.1?}, \
         loaded in {loaded_in:.1?}; peak MiB after each fifth {peaks:?}, and at the end {peak}"
    ));
    assert!(peak <= peaks[0] + MAX_GROWTH_MIB, "memory grew from {} to {peak} MiB", peaks[0]);
}

fn one_connection() -> ureq::Agent {
    let timeout = Some(std::time::Duration::from_secs(90));
    ureq::Agent::config_builder().proxy(None).timeout_global(timeout).build().new_agent()
}

fn send(daemon: &Daemon, agents: &[ureq::Agent], documents: &[String]) {
    let (next, url) = (&AtomicUsize::new(0), &daemon.push_port.url("/"));
    std::thread::scope(|threads| {
        for agent in agents {
            threads.spawn(move || {
                while let Some(document) = documents.get(next.fetch_add(1, SeqCst)) {
                    let request = agent.post(url).header(MULTIPART.0, MULTIPART.1);
                    let mut reply = request.send(multipart(document, None)).unwrap();
                    assert_eq!(
                        reply.body_mut().read_to_string().unwrap().trim(),
                        "XML_RECEIVED_OK"
                    );
                }
            });
        }
    });
}

on_both_servers!(connections_are_open_before_the_first_push_and_outlast_a_lull);
fn connections_are_open_before_the_first_push_and_outlast_a_lull(engine: Engine) {
    let daemon = Daemon::new(engine).with("database.timeout = '6s'");
    let url = daemon.db.user("ALL");
    let daemon = daemon.with_url(&url).started();
    daemon.wait_for("the worker", || daemon.log().contains("connected"));
    let connections = || {
        let processes = "SELECT id FROM information_schema.processlist";
        daemon.db.column(&format!("{processes} WHERE user = '{}'", daemon.db.name))
    };
    let before = connections();
    let mut idle = daemon.db.session();
    let id = idle.rows("SELECT CONNECTION_ID() AS id")[0]["id"].clone();
    idle.execute("SET SESSION wait_timeout = 7");
    daemon.wait_for("the server to close a connection that idles for longer than ours may", || {
        daemon.db.count(&format!("information_schema.processlist WHERE id = {id}")) == 0
    });
    daemon.load(sport(1));
    let kept = connections().into_iter().filter(|id| before.contains(id));
    assert!(kept.count() >= 2, "the enqueuer's and the worker's were not among {before:?}");
    assert_eq!(daemon.log().matches("connected").count(), 1, "{}", daemon.log());
}
