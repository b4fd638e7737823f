//! The consumer that `docs/changes.md` shows, run as it stands there.

use std::process::Command;

use super::*;

fn example(language: &str, first_line: &str) -> String {
    let page = include_str!("../../../docs/changes.md");
    let start = page.find(&format!("```{language}\n{first_line}")).expect("the example");
    let (_, code) = page[start..].split_once('\n').unwrap();
    code.split("```").next().unwrap().to_owned()
}

#[test]
fn the_script_resumes_where_it_stopped_and_notices_a_reset() {
    let daemon = ready(Daemon::new(Engine::Sqlite).with(ON).with(TOKENS));
    let script = example("sh", "#!/bin/sh").replace("127.0.0.1:8081", &daemon.admin_port.address());
    let script = daemon.write("follow.sh", script.replace("wait=30", "wait=1"));
    let start = || {
        let mut command = Command::new("sh");
        command.arg(&script).current_dir(daemon.path("")).env("READ_TOKEN", "for-sites");
        Process::spawn(command.env("no_proxy", "*"))
    };
    let saved = || std::fs::read_to_string(daemon.path("cursor")).unwrap_or_default();
    daemon.write("cursor", "1-000000000001");
    let mut first = start();
    wait_for("the reset", || first.output().stdout.contains("reload: restored"));
    daemon.load(feed([score(1, 7, 1)]));
    let end = page(&daemon, "after=now&token=for-sites")["next"].take();
    wait_for("the cursor", || end == saved().trim());
    assert_eq!(first.output().stdout.lines().nth(1), Some("result 1 is now 1"));
    first.kill();

    daemon.load(feed([score(1, 7, 2)]));
    let mut second = start();
    wait_for("the next goal", || second.output().stdout == "result 1 is now 2\n");
}
