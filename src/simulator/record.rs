//! Records as the provider keeps them, and the update in which their changes are sent.

use std::fmt::{Display, Write};

use jiff::civil::DateTime;

/// A value for a column.
pub type Field<'a> = (&'static str, &'a dyn Display);

pub fn feed_time(time: DateTime) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub struct Record {
    element: &'static str,
    pub id: u64,
    n: u64,
    deleted: bool,
    values: Vec<(&'static str, String)>,
}

/// The XML of everything that changed at one moment. Every change sends the whole record.
pub struct Update {
    ut: String,
    xml: String,
}

impl Update {
    pub fn at(time: DateTime) -> Self {
        Self { ut: feed_time(time), xml: String::new() }
    }

    pub fn time(&self) -> &str {
        &self.ut
    }

    pub fn create(&mut self, element: &'static str, id: u64, fields: &[Field]) -> Record {
        let values = fields.iter().map(|(column, value)| (*column, value.to_string())).collect();
        let record = Record { element, id, n: 0, deleted: false, values };
        self.write(&record);
        record
    }

    /// Sends a new version if any of the record's values differ.
    pub fn change(&mut self, record: &mut Record, fields: &[Field]) {
        let mut changed = false;
        for (column, value) in fields {
            if let Some((_, stored)) = record.values.iter_mut().find(|(name, _)| name == column) {
                let value = value.to_string();
                changed |= *stored != value;
                *stored = value;
            }
        }
        if changed {
            record.n += 1;
            self.write(record);
        }
    }

    pub fn delete(&mut self, mut record: Record) {
        record.n += 1;
        record.deleted = true;
        self.write(&record);
    }

    pub fn into_xml(self) -> String {
        self.xml
    }

    fn write(&mut self, record: &Record) {
        let Record { element, id, n, deleted, values } = record;
        // Writing to a String cannot fail.
        let _ = write!(self.xml, r#"    <{element} id="{id}""#);
        for (column, value) in values {
            let _ = write!(self.xml, r#" {column}="{}""#, quick_xml::escape::escape(value));
        }
        let del = if *deleted { "yes" } else { "no" };
        let _ = writeln!(self.xml, r#" n="{n}" ut="{}" del="{del}"/>"#, self.ut);
    }
}
