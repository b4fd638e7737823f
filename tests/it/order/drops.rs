//! A dropped file arrives when it is taken.

use super::*;

#[test]
fn neither_the_name_nor_the_modification_time_of_a_dropped_file_sets_its_place() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(results(1..=5, "pushed"));
    let drops = [("z.xml", "2999", 2), ("4711.xml", "2020", 3), ("4711.xml", "2010", 4)];
    for (name, year, first) in drops {
        let (path, modified) = (format!("data/inbox/{name}"), format!("{year}-01-01T00:00:00Z"));
        place(&daemon, &path, &modified, &results(first..=5, year));
        daemon.drain();
    }
    daemon.load(results([5], "pushed"));
    assert_settled(&daemon, "pushed 2999 2020 2010 pushed");
}

#[test]
fn a_dropped_file_that_waits_keeps_its_name_and_its_arrival_across_a_kill() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(results(1..=2, "earlier"));
    daemon.pause();
    place(&daemon, "data/inbox/4711.xml", "2020-01-01T00:00:00Z", &results(1..=2, "dropped"));
    daemon.wait_for("the file to be taken", || daemon.db.count("saved_xml") == 1);
    import(&daemon, "later.xml", &results([2], "later"));
    daemon.kill();
    assert_eq!(daemon.files("inbox"), [daemon.path("data/inbox/4711.xml")]);
    daemon.start();
    daemon.resume();
    daemon.drain();
    assert_kept(&daemon, "dropped later");
}
