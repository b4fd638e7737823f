//! `feedkeeper inspect`: what a file holds, without a database.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use serde::ser::{SerializeMap, Serializer};

use super::CliError;
use crate::catalog::Catalog;
use crate::config::Config;
use crate::feed::{DriftKind, Findings, Item, Options, ReadError, Reader, Record};
use crate::text::{printable, printable_json};

#[derive(clap::Args)]
pub struct Args {
    /// The feed file, plain or gzip, or - for standard input
    file: PathBuf,
    /// Add the line on which each record starts
    #[arg(long)]
    lines: bool,
}

pub fn run(args: Args, config: &Config) -> Result<ExitCode, CliError> {
    let unreadable = |source| CliError::Unreadable { path: args.file.clone(), source };
    let source: Box<dyn Read + Send> = match args.file.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(&args.file).map_err(unreadable)?),
    };
    let catalog = Catalog::built_in();
    let options = Options { time_zone: config.feed.time_zone.clone(), max_size: None };
    let mut reader = Reader::new(source, Arc::clone(&catalog), &options);

    let mut out = BufWriter::new(io::stdout().lock());
    let mut status = ExitCode::SUCCESS;
    let mut written = Ok(());
    while written.is_ok()
        && let Some(item) = reader.next()
    {
        let fault = match item {
            Ok(Item::Record(record)) => {
                written = write_record(&mut out, &record, &catalog, args.lines);
                continue;
            }
            Ok(Item::Bad(bad)) => bad.fault,
            Err(ReadError::Fault(fault)) => fault,
            Err(ReadError::Io(source)) => return Err(unreadable(source)),
        };
        status = ExitCode::FAILURE;
        // Flushed first, so that a terminal shows the fault in its place among the records.
        written = out.flush().and(writeln!(io::stderr(), "fault: {fault}"));
    }
    let written = written.and_then(|()| out.flush());
    match written.and_then(|()| write_drift(&mut io::stderr(), reader.findings())) {
        // Whoever reads the output, such as `head`, has seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(status),
    }
}

fn write_record(
    out: &mut impl Write,
    record: &Record,
    catalog: &Catalog,
    with_line: bool,
) -> io::Result<()> {
    let table = catalog.table(record.table);
    let mut json = serde_json::Serializer::new(Vec::new());
    let mut object = json.serialize_map(None)?;
    object.serialize_entry("table", &table.name)?;
    if with_line {
        object.serialize_entry("line", &record.line)?;
    }
    for (column, value) in table.columns.iter().zip(&record.values) {
        if let Some(value) = value {
            object.serialize_entry(&column.name, value)?;
        }
    }
    object.end()?;
    writeln!(out, "{}", printable_json(&String::from_utf8_lossy(&json.into_inner())))
}

fn write_drift(out: &mut impl Write, findings: &Findings) -> io::Result<()> {
    for sighting in &findings.drift {
        let table = &sighting.table;
        let what = match sighting.kind {
            DriftKind::Attribute => format!("unknown attribute {table}.{}", sighting.name),
            DriftKind::Record => format!("unknown kind of record {table}"),
            DriftKind::Text => format!("unread content in {table}"),
        };
        let note = format!("{what} (seen {}), such as: {}", sighting.count, sighting.sample);
        writeln!(out, "drift: {}", printable(&note))?;
    }
    if findings.drift_overflow > 0 {
        writeln!(out, "drift: {} more sightings are not listed", findings.drift_overflow)?;
    }
    Ok(())
}
