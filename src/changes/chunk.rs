//! A stored row. Its body is a line of JSON with the names, and then an array for each entry.
//!
//! Naming each column once makes an entry a third as large as the one that readers get. A long body
//! is stored deflated and in base64, since the server spends more on a byte than deflating does.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::bufread::{ZlibDecoder, ZlibEncoder};
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value as Json;

use super::{Change, Cursor, Entry, Filter, Op, PurgedRow};
use crate::catalog::{COMMON_COLUMNS, Column, Limit, Table, Value};

/// Longer values, such as logos, are left out.
const MAX_VALUE_BYTES: usize = 4096;
/// A shorter body, such as a goal's, is not worth setting up a compressor for.
const MIN_DEFLATED_BYTES: usize = 8192;

/// A row without its body.
#[derive(Debug, Default)]
pub(super) struct Header {
    /// The cursor of its last entry.
    pub end: Cursor,
    pub entries: i64,
    pub written_at: Timestamp,
    /// Of the body, before it is deflated.
    pub bytes: usize,
    pub tables: String,
}

impl Header {
    /// The number before its first entry.
    pub fn start(&self) -> i64 {
        self.end.seq - self.entries
    }

    pub fn may_pass(&self, filter: &Filter) -> bool {
        self.tables.split(',').any(|table| filter.admits_table(table))
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Names {
    /// Each table's columns, after the common ones.
    tables: IndexMap<Arc<str>, Vec<Arc<str>>>,
    files: Vec<Arc<str>>,
    /// The entries that are the last of their file, counted from 0.
    last_of_file: BTreeSet<usize>,
    /// The first letter of each entry's [`Op`]. Version 0.2.0 stored none.
    #[serde(default)]
    ops: String,
}

/// Table and file as positions in [`Names`], match, previous match, id, `n`, `ut`, `del`, and a
/// cell for each column. A cell is `false` if it was not sent, and `true` if it is left out.
#[derive(Serialize, Deserialize)]
struct Line<Text, Values>(
    usize,
    Option<usize>,
    Option<i64>,
    Option<i64>,
    i64,
    Option<i64>,
    Option<Text>,
    bool,
    Values,
);

#[derive(Default)]
struct Cells<'a>(&'a [Option<Value>], &'a [Column]);

struct Cell<'a>(Option<&'a Value>, &'a Column);

/// A body that is being built.
#[derive(Default)]
pub(super) struct Chunk {
    names: Names,
    lines: Vec<u8>,
    pub entries: usize,
    pub matches: BTreeSet<i64>,
}

impl Chunk {
    pub fn push(
        &mut self,
        table: &Table,
        change: &Change<'_>,
        file: Option<&str>,
        [current, previous]: [Option<i64>; 2],
    ) -> serde_json::Result<()> {
        let Names { tables, files, .. } = &mut self.names;
        let columns = &table.columns[COMMON_COLUMNS.len()..];
        let table = tables.keys().position(|name| **name == *table.name).unwrap_or_else(|| {
            let names = columns.iter().map(|column| column.name.as_str().into()).collect();
            tables.insert_full(table.name.as_str().into(), names).0
        });
        // A file's entries are consecutive.
        files.extend(
            file.filter(|it| files.last().is_none_or(|last| **last != **it)).map(Arc::from),
        );
        let file = file.map(|_| files.len() - 1);
        let cells = Cells(&change.record.values[COMMON_COLUMNS.len()..], columns);
        let (id, ut) = (change.record.id, change.ut.as_deref());
        let line = Line(table, file, current, previous, id, change.n, ut, change.del, cells);
        self.push_line(change.op, &line)
    }

    /// A chunk holds either these or changes, since its table is named without columns.
    pub fn push_purged(&mut self, table: &str, row: &PurgedRow) -> serde_json::Result<()> {
        let tables = &mut self.names.tables;
        let table = tables
            .get_index_of(table)
            .unwrap_or_else(|| tables.insert_full(table.into(), Vec::new()).0);
        let ut = row.ut.as_deref();
        let line = Line(table, None, row.match_id, None, row.id, row.n, ut, true, Cells::default());
        self.push_line(Op::Purge, &line)
    }

    fn push_line(&mut self, op: Op, line: &Line<&str, Cells>) -> serde_json::Result<()> {
        let Line(_, _, current, previous, ..) = line;
        self.names.ops += &op.as_str()[..1];
        self.lines.push(b'\n');
        serde_json::to_writer(&mut self.lines, line)?;
        self.matches.extend(current.iter().chain(previous));
        self.entries += 1;
        Ok(())
    }

    /// Marks the entry that was pushed last.
    pub fn end_file(&mut self) {
        self.names.last_of_file.extend(self.entries.checked_sub(1));
    }

    pub fn bytes(&self) -> usize {
        self.lines.len()
    }

    pub fn tables(&self) -> impl Iterator<Item = &Arc<str>> {
        self.names.tables.keys()
    }

    /// The body's length, and the body as it is stored.
    pub fn body(&self) -> io::Result<(usize, String)> {
        let names = serde_json::to_vec(&self.names)?;
        let (bytes, body) = (names.len() + self.lines.len(), names.chain(&self.lines[..]));
        if bytes < MIN_DEFLATED_BYTES {
            return Ok((bytes, io::read_to_string(body)?));
        }
        let mut deflated = Vec::with_capacity(bytes);
        ZlibEncoder::new(body, Compression::fast()).read_to_end(&mut deflated)?;
        Ok((bytes, BASE64_STANDARD.encode(deflated)))
    }
}

/// Undoes what [`Chunk::body`] did to a long body. Base64 has no brace.
pub(super) fn inflated(stored: String) -> io::Result<String> {
    if stored.is_empty() || stored.starts_with('{') {
        return Ok(stored);
    }
    let deflated = BASE64_STANDARD.decode(stored).map_err(io::Error::other)?;
    io::read_to_string(ZlibDecoder::new(&deflated[..]))
}

impl Serialize for Cells<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(values, columns) = *self;
        out.collect_seq(values.iter().zip(columns).map(|(it, column)| Cell(it.as_ref(), column)))
    }
}

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(value, column) = *self;
        let Some(value) = value else { return out.serialize_bool(false) };
        match (column.stored(value), &column.limit) {
            (Value::Text(text), _) if text.len() > MAX_VALUE_BYTES => out.serialize_bool(true),
            (Value::Decimal(number), Limit::DecimalPlaces(places)) => {
                out.collect_str(&format_args!("{number:.places$}"))
            }
            (Value::Decimal(number), _) => out.collect_str(number),
            (value, _) => value.serialize(out),
        }
    }
}

/// The entries that come after number `after` and pass `filter`. Each is decoded only when it is
/// asked for.
pub(super) fn entries<'a>(
    header: &'a Header,
    body: &'a str,
    after: i64,
    filter: &'a Filter,
) -> serde_json::Result<impl Iterator<Item = serde_json::Result<Entry>> + 'a> {
    let mut lines = body.split('\n');
    let names: Names = serde_json::from_str(lines.next().unwrap_or_default())?;
    let is_wanted = Vec::from_iter(names.tables.keys().map(|table| filter.admits_table(table)));
    // A line begins with its table, its matches and its id, so most lines need not be decoded.
    let passes = move |line: &str| {
        let mut cells = line.trim_start_matches('[').split(',');
        let table = cells.next().and_then(|at| is_wanted.get(at.parse::<usize>().ok()?));
        let [_file, current, previous, id] = [(); 4].map(|()| cells.next()?.parse().ok());
        table != Some(&false) && id.is_none_or(|id| filter.admits_row([current, previous], id))
    };
    let numbered = (header.start() + 1..).zip(lines.enumerate());
    Ok(numbered.filter(move |(seq, (_, line))| *seq > after && passes(line)).map(
        move |(seq, (at, line))| {
            let Line::<String, Vec<Json>>(
                table,
                file,
                match_id,
                previous_match,
                id,
                n,
                ut,
                del,
                cells,
            ) = serde_json::from_str(line)?;
            let (table, columns) = names
                .tables
                .get_index(table)
                .ok_or_else(|| <serde_json::Error as serde::de::Error>::custom("no such table"))?;
            let (mut values, mut omitted) = (Vec::with_capacity(cells.len()), Vec::new());
            for (column, cell) in columns.iter().cloned().zip(cells) {
                match cell {
                    Json::Bool(false) => {}
                    Json::Bool(true) => omitted.push(column),
                    Json::Null => values.push((column, None)),
                    Json::String(text) => values.push((column, Some(text))),
                    number => values.push((column, Some(number.to_string()))),
                }
            }
            Ok(Entry {
                cursor: Cursor { seq, ..header.end },
                at: header.written_at,
                op: match names.ops.as_bytes().get(at) {
                    Some(b'i') => Op::Insert,
                    Some(b'p') => Op::Purge,
                    _ => Op::Update,
                },
                table: Arc::clone(table),
                id,
                match_id,
                previous_match,
                n,
                ut,
                del,
                last_of_file: names.last_of_file.contains(&at),
                values,
                omitted,
                file: file.and_then(|at| names.files.get(at)).cloned(),
            })
        },
    ))
}
