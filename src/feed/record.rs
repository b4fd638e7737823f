//! Turns an element into a record. Anything that the catalog lacks is recorded as drift.

use jiff::tz::TimeZone;

use super::element::Element;
use super::metadata::{Collector, DriftKind};
use super::{Fault, time, value};
use crate::catalog::{COMMON_COLUMNS, ID, Table, TableId, Value};

#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub table: TableId,
    pub id: i64,
    /// Where the tag starts, in the file as saved.
    pub line: u64,
    /// How many records precede it, good or bad and of any kind.
    pub ordinal: u64,
    /// Indexed like the table's columns. `None` was not sent; `Value::Null` was sent empty.
    pub values: Vec<Option<Value>>,
    /// Seconds from UTC. Set only if `ut` came with an offset and falls in the hour that repeats
    /// when daylight saving time ends.
    pub utc_offset: Option<i32>,
    /// Its file's. The parser leaves this to whoever opened the file.
    pub arrival: Arrival,
}

/// A file's place among all files, which it keeps for life.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Arrival {
    /// Since 1970.
    pub microsecond: i64,
    /// The file holds the records that were skipped in the file of this arrival.
    pub is_skipped: bool,
    /// The file is being loaded for the first time, and in its turn.
    pub is_new: bool,
}

/// A record with a wrong value or no id. The rest of its file can still be read.
#[derive(Debug, Clone, PartialEq)]
pub struct BadRecord {
    pub ordinal: u64,
    pub fault: Fault,
}

/// Whether an element only shares its name with `table`, as `<event_participants count="2">` does.
pub fn is_wrapper(element: &Element<'_>, table: &Table) -> bool {
    let is_column =
        |name: &str| name.rsplit(':').next().and_then(|it| table.position(it)).is_some();
    !element.attributes.iter().any(|attribute| is_column(attribute.name))
}

/// The id and the values of a record of `table`, or all of its faults.
pub fn read_known(
    element: &Element<'_>,
    table: &Table,
    zone: &TimeZone,
    collector: &mut Collector,
) -> Result<(i64, Vec<Option<Value>>), Fault> {
    check_duplicates(element)?;
    let (mut values, mut faults) = (vec![None; table.columns.len()], Vec::new());
    for attribute in &element.attributes {
        let read = attribute.value().and_then(|text| {
            let Some(position) = table.position(attribute.name) else {
                collector.drift(DriftKind::Attribute, &table.name, attribute.name, &text);
                return Ok(());
            };
            let name = &table.columns[position].name;
            values[position] = value::read(table, position, &text, zone)
                .map_err(|fault| fault.in_column(name).with_value(&text))?;
            Ok(())
        });
        if let Err(fault) = read {
            faults.push(fault.or_at_bytes(element.bytes_of(attribute)));
        }
    }
    match (&values[ID], &faults[..]) {
        (_, [first, others @ ..]) => Err(first.clone().and(others)),
        (&Some(Value::Integer(id)), []) => Ok((id, values)),
        _ => {
            let advice = "Add the id or remove the record, and retry the file.";
            let fault = Fault::new("the record has no id", advice);
            Err(fault.in_column("id").with_value(&element.to_xml()))
        }
    }
}

/// See [`Record::utc_offset`].
pub fn utc_offset(element: &Element<'_>, zone: &TimeZone) -> Option<i32> {
    time::offset_in_repeated_hour(element.attribute("ut")?.value().ok()?.trim(), zone)
}

/// Records an element without a table as drift. It is a fault only if it is not well-formed.
pub fn record_unknown(element: &Element<'_>, collector: &mut Collector) -> Result<(), Fault> {
    check_duplicates(element)?;
    let values = element.attributes.iter().map(|attribute| {
        attribute.value().map_err(|fault| fault.or_at_bytes(element.bytes_of(attribute)))
    });
    let values = values.collect::<Result<Vec<_>, _>>()?;
    let table = element.name.to_lowercase();
    if element.attribute("id").is_none() {
        // Not reported as a record: if it got a table, every such element would fail without an id.
        collector.drift(DriftKind::Text, &table, "", &element.to_xml());
        return Ok(());
    }
    collector.drift(DriftKind::Record, &table, "", &element.to_xml());
    for (attribute, value) in element.attributes.iter().zip(values) {
        if !COMMON_COLUMNS.iter().any(|common| common.eq_ignore_ascii_case(attribute.name)) {
            collector.drift(DriftKind::Attribute, &table, attribute.name, &value);
        }
    }
    Ok(())
}

fn check_duplicates(element: &Element<'_>) -> Result<(), Fault> {
    let attributes = &element.attributes;
    for (index, attribute) in attributes.iter().enumerate() {
        if attributes[..index].iter().any(|other| other.name.eq_ignore_ascii_case(attribute.name)) {
            let advice = "Remove one of the two, and retry the file.";
            let fault = attribute.locate(Fault::new("the record has an attribute twice", advice));
            return Err(fault.or_at_bytes(element.bytes_of(attribute)));
        }
    }
    Ok(())
}
