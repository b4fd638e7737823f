//! Builders of records and pushes.

use std::fmt::{self, Display};
use std::fs;
use std::io::{Read, Write};
use std::path::Path;

use indexmap::IndexMap;

use super::{Process, feedkeeper};

#[derive(Debug, Clone)]
pub struct Record {
    element: String,
    attributes: IndexMap<String, String>,
}

/// A record in its first version: `record("result", 7).n(2).set("value", 1)`.
pub fn record(element: &str, id: i64) -> Record {
    let record = Record { element: element.into(), attributes: IndexMap::new() };
    record.set("id", id).n(0).ut("2026-03-20 17:00:00").set("del", "no")
}

impl Record {
    pub fn set(mut self, attribute: &str, value: impl Display) -> Self {
        self.attributes.insert(attribute.into(), value.to_string());
        self
    }

    pub fn without(mut self, attribute: &str) -> Self {
        self.attributes.shift_remove(attribute);
        self
    }

    pub fn n(self, n: i64) -> Self {
        self.set("n", n)
    }

    pub fn ut(self, time: &str) -> Self {
        self.set("ut", time)
    }
}

impl Display for Record {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "<{}", self.element)?;
        for (name, value) in &self.attributes {
            write!(out, r#" {name}="{}""#, quick_xml::escape::escape(value))?;
        }
        write!(out, "/>")
    }
}

/// A push of records or of raw XML, one a line, the first on line 4.
pub fn feed(records: impl IntoIterator<Item: Display>) -> String {
    let records: String = records.into_iter().map(|record| format!("{record}\n")).collect();
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<spocosy version="1.0">
<subscription-update subscriptionid="1" requestid="1">
{records}</subscription-update>
</spocosy>
"#
    )
}

/// A push of one `sport`, for tests in which the content does not matter.
pub fn sport(id: i64) -> String {
    feed([record("sport", id).set("name", format!("Sport {id}"))])
}

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// A stored file's content, unpacked if its name says that it is packed.
pub fn read_feed(path: &Path) -> Vec<u8> {
    let stored = fs::read(path).unwrap();
    if path.extension().is_none_or(|extension| extension != "gz") {
        return stored;
    }
    let mut content = Vec::new();
    flate2::read::MultiGzDecoder::new(&stored[..]).read_to_end(&mut content).unwrap();
    content
}

/// The pushes of a match day, from options of `simulate` such as `["--pushes", "200"]`.
pub fn simulated(options: &[&str]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let mut command = feedkeeper();
    command.args(["simulate", "--output"]).arg(folder.path()).args(options);
    Process::spawn(&mut command).finish().succeeds();
    let mut files: Vec<_> =
        fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files.iter().map(|file| fs::read_to_string(file).unwrap()).collect()
}
