//! `feedkeeper inspect`: what a file holds, without a database.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use serde::ser::{SerializeMap, Serializer};

use super::CliError;
use crate::catalog::Catalog;
use crate::config::Config;
use crate::feed::{
    DriftKind, FileMetadata, Item, Options, ReadError, Reader, Record, peek_for_tar,
};
use crate::spool::for_each_member;
use crate::util::text::{printable, printable_json};

#[derive(clap::Args)]
pub struct Args {
    /// The feed file, plain or gzip, a .tar.gz archive of them, or - for standard input
    file: PathBuf,
    /// Add the line on which each record starts
    #[arg(long)]
    lines: bool,
}

pub fn run(args: Args, config: &Config) -> Result<ExitCode, CliError> {
    let unreadable = |source| CliError::Unreadable { path: args.file.clone(), source };
    let source: Box<dyn Read> = match args.file.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(&args.file).map_err(unreadable)?),
    };
    let (is_tar, source) = peek_for_tar(source).map_err(unreadable)?;
    let mut printer = Printer {
        args: &args,
        options: Options { time_zone: config.feed.time_zone.clone(), max_size: None },
        out: BufWriter::new(io::stdout().lock()),
        status: ExitCode::SUCCESS,
    };
    match if is_tar { printer.archive(source) } else { printer.file(source, "") } {
        // Whoever reads the output, such as `head`, has seen enough.
        Err(CliError::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(printer.status),
        printed => printed.map(|()| printer.status),
    }
}

struct Printer<'a> {
    args: &'a Args,
    options: Options,
    out: BufWriter<io::StdoutLock<'static>>,
    status: ExitCode,
}

impl Printer<'_> {
    fn archive(&mut self, source: impl Read) -> Result<(), CliError> {
        let mut printed = Ok(());
        let read = for_each_member(source, |member, content| {
            let prefix = format!("{}: ", printable(&member.name));
            printed = match member.feed_file {
                Some(_) => self.file(content, &prefix),
                None => writeln!(io::stderr(), "{prefix}left out").map_err(CliError::from),
            };
            if printed.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        printed?;
        read.map(drop).or_else(|error| self.error(error, ""))
    }

    /// `prefix` starts each line about faults and drift.
    fn file(&mut self, source: impl Read, prefix: &str) -> Result<(), CliError> {
        let catalog = Catalog::built_in();
        let mut reader = Reader::unboxed(source, Arc::clone(&catalog), &self.options);
        for item in reader.by_ref() {
            match item {
                Ok(Item::Record(record)) => {
                    write_record(&mut self.out, &record, &catalog, self.args.lines)?;
                }
                Ok(Item::Bad(bad)) => self.error(bad.fault.into(), prefix)?,
                Err(error) => self.error(error, prefix)?,
            }
        }
        self.out.flush()?;
        Ok(write_drift(&mut io::stderr(), reader.metadata(), prefix)?)
    }

    fn error(&mut self, error: ReadError, prefix: &str) -> Result<(), CliError> {
        let fault = match error {
            ReadError::Fault(fault) => fault,
            ReadError::Io(source) => {
                return Err(CliError::Unreadable { path: self.args.file.clone(), source });
            }
        };
        self.status = ExitCode::FAILURE;
        // Flushed first, so that a terminal shows the fault in its place among the records.
        self.out.flush()?;
        Ok(fault.all().try_for_each(|fault| writeln!(io::stderr(), "{prefix}fault: {fault}"))?)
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

fn write_drift(out: &mut impl Write, metadata: &FileMetadata, prefix: &str) -> io::Result<()> {
    for sighting in &metadata.drift {
        let table = &sighting.table;
        let what = match sighting.kind {
            DriftKind::Attribute => format!("unknown attribute {table}.{}", sighting.name),
            DriftKind::Record => format!("unknown kind of record {table}"),
            DriftKind::Text => format!("unread content in {table}"),
        };
        let note = format!("{what} (seen {}), such as: {}", sighting.count, sighting.sample);
        writeln!(out, "{prefix}drift: {}", printable(&note))?;
    }
    if metadata.drift_overflow > 0 {
        writeln!(out, "{prefix}drift: {} more sightings are not listed", metadata.drift_overflow)?;
    }
    Ok(())
}
