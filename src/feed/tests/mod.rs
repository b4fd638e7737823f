//! The parser's promises, tested through what the rest of the program calls.

mod drift;
mod excerpts;
mod faults;
mod forms;
mod fuzz;
mod limits;
mod samples;
mod values;

use std::io::{self, Cursor, Read, Write};
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::{Fault, FileMetadata, Item, Options, ReadError, Reader, Record};
use crate::catalog::{Catalog, Value};

const OPTIONS: Options = Options { time_zone: TimeZone::UTC, max_size: None };

/// Everything that reading a file yields.
#[derive(Debug, PartialEq)]
struct Outcome {
    items: Vec<Item>,
    fault: Option<Fault>,
    metadata: FileMetadata,
}

impl Outcome {
    fn of(mut reader: Reader) -> Self {
        let (mut items, mut fault) = (Vec::new(), None);
        for item in reader.by_ref() {
            assert_eq!(fault, None, "nothing follows an error");
            match item {
                Ok(item) => items.push(item),
                Err(ReadError::Fault(found)) => fault = Some(found),
                Err(ReadError::Io(error)) => panic!("the source is blamed: {error}"),
            }
        }
        Self { items, fault, metadata: reader.take_metadata() }
    }

    /// The records of a file that must have no fault.
    fn records(self) -> Vec<Record> {
        assert_eq!(self.first_fault(), None);
        let good = |item| if let Item::Record(record) = item { Some(record) } else { None };
        self.items.into_iter().filter_map(good).collect()
    }

    fn first_fault(&self) -> Option<Fault> {
        let bad = self.items.iter().find_map(|item| match item {
            Item::Bad(bad) => Some(&bad.fault),
            Item::Record(_) => None,
        });
        bad.or(self.fault.as_ref()).cloned()
    }
}

fn read(bytes: impl AsRef<[u8]>) -> Outcome {
    read_with(bytes, Catalog::built_in(), &OPTIONS)
}

fn read_with(bytes: impl AsRef<[u8]>, catalog: Arc<Catalog>, options: &Options) -> Outcome {
    Outcome::of(Reader::new(Cursor::new(bytes.as_ref().to_vec()), catalog, options))
}

/// A feed whose body starts on line 3.
fn feed(body: &str) -> String {
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<spocosy>\n{body}\n</spocosy>\n")
}

/// The lines around the first fault.
fn lines_around(bytes: &[u8], fault: &Fault, context: usize) -> Vec<super::Line> {
    super::excerpts(|| Ok(bytes), fault, context).unwrap().remove(0)
}

fn cell(record: &Record, column: &str) -> Option<Value> {
    record.values[Catalog::built_in().table(record.table).position(column).unwrap()].clone()
}

fn text(text: &str) -> Value {
    Value::Text(text.into())
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes.as_ref()).unwrap();
    packer.finish().unwrap()
}

fn latin1(text: &str) -> Vec<u8> {
    encoding_rs::WINDOWS_1252.encode(text).0.into_owned()
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

/// Hands out at most `step` bytes a call, as a pipe may.
struct Trickle {
    bytes: Cursor<Vec<u8>>,
    step: usize,
}

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.step.min(buffer.len());
        self.bytes.read(&mut buffer[..count])
    }
}

fn read_in_steps(bytes: &[u8], step: usize) -> Outcome {
    let source = Trickle { bytes: Cursor::new(bytes.to_vec()), step };
    Outcome::of(Reader::new(source, Catalog::built_in(), &OPTIONS))
}
