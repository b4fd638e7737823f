use std::process::Command;

use super::run;
use crate::support::*;

/// The commands that `--help` lists below `path`, each with its own help.
fn commands(path: &[&str]) -> Vec<(String, String)> {
    let help = run(feedkeeper().args(path).arg("--help"));
    let Some((_, listed)) = help.split_once("Commands:\n") else {
        return vec![(path.join(" "), help)];
    };
    let lines = listed.lines().take_while(|line| !line.is_empty());
    let names = lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names = names.filter(|name| !["", "help"].contains(name));
    names.flat_map(|name| commands(&[path, &[name]].concat())).collect()
}

#[test]
fn the_man_page_has_every_command_with_its_options() {
    let page = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&page, run(feedkeeper().arg("man"))).unwrap();
    let mut groff = Command::new("groff");
    groff.args(["-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n"]).arg(page.path());
    let page = Process::spawn(&mut groff).finish().succeeds();
    assert_eq!(page.stderr, "");
    assert_mentions(&page.stdout, &["EXIT STATUS", "FILES", "/etc/feedkeeper/feedkeeper.toml"]);
    assert!(!page.stdout.contains("feedkeeper probe"));

    let commands = commands(&[]);
    assert!(commands.iter().any(|(name, _)| name == "errors retry"));
    for (name, help) in commands {
        let mut sections = page.stdout.split("\n   feedkeeper ");
        let section = sections.find(|it| it.starts_with(&name)).expect(&name);
        let options = help.lines().filter_map(|line| line.strip_prefix("      --"));
        let options: Vec<_> = options.filter_map(|line| line.split(' ').next()).collect();
        assert_mentions(section, &options);
    }
}

#[test]
fn bash_completes_commands_and_options() {
    let complete = |line: &str| {
        let script = format!(
            r#"source <("$0" completions bash); COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
               _feedkeeper feedkeeper "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[*]}}""#
        );
        run(Command::new("bash").args(["-c", &script, env!("CARGO_BIN_EXE_feedkeeper")]))
    };
    assert_eq!(complete("feedkeeper p"), "pause\n");
    assert_eq!(complete("feedkeeper replay --ex"), "--existing-only\n");
    assert_eq!(complete("feedkeeper errors retry --con"), "--config\n");
}
