//! What feedkeeper is compared with. Rates are a second.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::running::Running;
use crate::support::{Daemon, Database};
use crate::workload::Row;

/// The kit's method would take minutes over a whole backlog, so its rate is taken over this long.
const KIT_SAMPLE: Duration = Duration::from_secs(5);
const ROWS_PER_STATEMENT: usize = 2000;
/// As large as feedkeeper's own statements become.
const ROWS_PER_CEILING_STATEMENT: usize = 10_000;

/// A reconstruction of the kit's method: for each record select `n`, write, commit. It is spared
/// PHP, XML and files, so the real kit is slower.
pub fn kits_method(db: &Database, rows: &[Row]) -> f64 {
    let (mut session, started, mut done) = (db.session(), Instant::now(), 0);
    for row in rows.iter().take_while(|_| started.elapsed() < KIT_SAMPLE) {
        let (table, id) = (&row.table, row.id);
        let set =
            join(row.values.iter().map(|(column, value)| format!("`{column}`={}", literal(value))));
        let stored = session.rows(&format!("SELECT n FROM `{table}` WHERE id = {id}")).pop();
        match stored.map(|stored| stored["n"].parse::<i64>().unwrap()) {
            None => session.execute(&format!("INSERT INTO `{table}` SET {set}")),
            Some(n) if n > row.value("n").parse().unwrap() => {}
            Some(_) => session.execute(&format!("UPDATE `{table}` SET {set} WHERE id = {id}")),
        }
        done += 1;
    }
    f64::from(done) / started.elapsed().as_secs_f64()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Bulk {
    /// The records as they came, each statement sorted by id and guarded by the version rule.
    Limit,
    /// What no receiver can do: the whole backlog sorted at once, and no version rule.
    Ceiling,
}

/// The server executing ready-made multi-row upserts in one transaction.
pub fn bulk(db: &Database, rows: &[Row], bulk: Bulk) -> f64 {
    let mut sorted: Vec<_> = rows.iter().collect();
    let (sorted_together, per_statement) = match bulk {
        Bulk::Limit => (ROWS_PER_STATEMENT, ROWS_PER_STATEMENT),
        Bulk::Ceiling => (rows.len(), ROWS_PER_CEILING_STATEMENT),
    };
    sorted.chunks_mut(sorted_together).for_each(|part| part.sort_by_key(|row| row.id));
    let mut columns: Vec<_> = rows[0].values.iter().map(|(column, _)| column.as_str()).collect();
    // Assignments see the ones before them, so the version's own columns go last.
    columns.sort_by_key(|column| ["ut", "n"].iter().position(|last| last == column));
    let assign = |column: &&str| match bulk {
        Bulk::Limit => {
            format!("{column}=IF((VALUES(n),VALUES(ut))>=(n,ut),VALUES({column}),{column})")
        }
        Bulk::Ceiling => format!("{column}=VALUES({column})"),
    };
    let update = join(columns.iter().filter(|column| **column != "id").map(assign));
    let tuple =
        |row: &&Row| format!("({})", join(columns.iter().map(|column| literal(row.value(column)))));
    let statement = |part: &[&Row]| {
        let (table, columns, values) =
            (&part[0].table, columns.join(","), join(part.iter().map(tuple)));
        format!("INSERT INTO {table} ({columns}) VALUES {values} ON DUPLICATE KEY UPDATE {update}")
    };
    let statements: Vec<_> = sorted.chunks(per_statement).map(statement).collect();

    let (mut session, started) = (db.session(), Instant::now());
    session.execute("BEGIN");
    statements.iter().for_each(|statement| session.execute(statement));
    session.execute("COMMIT");
    rows.len() as f64 / started.elapsed().as_secs_f64()
}

/// Write, sync, rename, sync the folder.
pub fn store_durably(folder: &Path, name: &str, content: &[u8]) {
    let draft = folder.join(format!(".{name}"));
    let mut file = File::create(&draft).unwrap();
    file.write_all(content).unwrap();
    file.sync_all().unwrap();
    fs::rename(draft, folder.join(name)).unwrap();
    File::open(folder).unwrap().sync_all().unwrap();
}

/// Debian's `webhook` in the place of the daemon. It writes each push to a file, and answers with
/// the output of a script that keeps that file and syncs it and its folder.
pub fn webhook(site: &Daemon) -> Running {
    let script = r#"ln "$BODY" "$BODY.xml" && sync "$BODY.xml" . && printf XML_RECEIVED_OK"#;
    let arguments = ["-c", script].map(|it| serde_json::json!({ "source": "string", "name": it }));
    let hooks = serde_json::json!([{
        "id": "push",
        "execute-command": "/bin/sh",
        "pass-arguments-to-command": arguments,
        "pass-file-to-command": [{ "source": "payload", "name": "xml", "envname": "BODY" }],
        "command-working-directory": site.path("data/inbox"),
        "include-command-output-in-response": true,
    }]);
    fs::create_dir_all(site.path("data/inbox")).unwrap();
    let address = site.push_port.address();
    let (ip, port) = address.split_once(':').unwrap();
    let mut command = Command::new("webhook");
    command
        .args(["-ip", ip, "-port", port, "-hooks"])
        .arg(site.write("hooks.json", hooks.to_string()));
    Running(command.spawn().expect("webhook, which scripts/test installs"))
}

fn literal(value: &str) -> String {
    match value.parse::<f64>() {
        Ok(_) => value.to_owned(),
        Err(_) => format!("'{}'", value.replace('\'', "''")),
    }
}

fn join(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(",")
}
