//! `feedkeeper inspect`, which needs no database.

use std::fs::File;
use std::process::{Command, Stdio};

use tempfile::NamedTempFile;

use crate::support::{Process, assert_mentions, feedkeeper, gzip};

fn saved(content: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    file
}

fn inspect(file: &NamedTempFile) -> Command {
    let mut command = feedkeeper();
    command.arg("inspect").arg(file.path());
    command
}

#[test]
fn records_go_to_standard_output_and_drift_is_no_failure() {
    let file = saved("<spocosy>\n<Sport name='é\u{9b}\u{202e}' n='' id='1' kit='red'/></spocosy>");
    let output = Process::spawn(inspect(&file).arg("--lines")).finish().succeeds();
    let record = r#"{"table":"sport","line":2,"id":1,"n":null,"name":"é\u009b\u202e"}"#;
    assert_eq!(output.stdout.trim_end(), record);
    assert_mentions(&output.stderr, &["sport.kit", "red"]);
}

#[test]
fn every_fault_is_printed_and_fails_the_command() {
    let file = saved("<spocosy><sport id='x'/>\n<sport id='2'/>");
    let output = Process::spawn(&mut inspect(&file)).finish().exits(1);
    assert_eq!(output.stdout, "{\"table\":\"sport\",\"id\":2}\n");
    assert_mentions(&output.stderr, &["line 1, table sport, id x", "cut short"]);
}

#[test]
fn a_dash_reads_standard_input() {
    let file = saved(gzip("<spocosy><sport id='1'/></spocosy>"));
    let input = File::open(&file).unwrap();
    let output = feedkeeper().args(["inspect", "-"]).stdin(input).output().unwrap();
    assert_eq!(output.stdout, b"{\"table\":\"sport\",\"id\":1}\n");
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let file = saved(format!("<spocosy>{}</spocosy>", "<sport id='1'/>".repeat(50_000)));
    let mut child = inspect(&file).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}
