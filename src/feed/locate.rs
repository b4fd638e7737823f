//! Finds a reason's faults in the file as it is now.
//!
//! The offset in a reason is not enough. The server's refusals and older reasons have none, and the
//! file may have been edited since. So the file is parsed again, and only what still is as the
//! reason describes it is marked.

use std::io::{self, Read};
use std::ops::Range;

use super::document::{Document, Piece};
use super::element::{Attribute, Element};
use super::fault::quoted;
use super::{Fault, ReadError};
use crate::catalog::Catalog;

/// How many lines an edit may have moved a fault. This ends the search early in a large file.
const MAX_SHIFT: u64 = 1000;

pub struct Place {
    pub line: Option<u64>,
    /// Offsets in the file's text. `None` if the fault was not found.
    bytes: Option<Range<u64>>,
    evidence: Evidence,
}

/// A file can hold several versions of a record, so the best match wins.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Evidence {
    None,
    SameRecord,
    SameLine,
    Certain,
}

impl Place {
    pub fn bytes_on(&self, line: u64) -> Option<&Range<u64>> {
        self.bytes.as_ref().filter(|_| self.line == Some(line))
    }
}

/// A place for each fault.
pub fn locate(source: impl Read, faults: &[&Fault]) -> io::Result<Vec<Place>> {
    let unknown =
        |fault: &&Fault| Place { line: fault.line, bytes: None, evidence: Evidence::None };
    let mut places: Vec<_> = faults.iter().map(unknown).collect();
    match search(source, faults, &mut places) {
        Err(ReadError::Io(failure)) => Err(failure),
        _ => Ok(places),
    }
}

fn search(source: impl Read, faults: &[&Fault], places: &mut [Place]) -> Result<(), ReadError> {
    // A file that crashed the parser has no line, and must not be parsed again.
    let Some(last) = faults.iter().filter_map(|fault| fault.line).max() else { return Ok(()) };
    let (mut document, catalog) = (Document::open(source, None)?, Catalog::built_in());
    while places.iter().any(|place| place.evidence < Evidence::Certain)
        && document.line() <= last.saturating_add(MAX_SHIFT)
    {
        let step = document.next(|piece| {
            let Piece::Record { element, .. } = piece else { return Vec::new() };
            let found =
                |(at, fault): (usize, &&Fault)| Some((at, in_record(fault, &element, &catalog)?));
            faults.iter().enumerate().filter_map(found).collect()
        });
        let (found, is_last) = match step {
            Ok(Some(found)) => (found, false),
            Ok(None) => break,
            Err(ReadError::Fault(damage)) => {
                let found = |(at, fault): (usize, &&Fault)| Some((at, in_damage(fault, &damage)?));
                (faults.iter().enumerate().filter_map(found).collect(), true)
            }
            Err(failure) => return Err(failure),
        };
        for (at, (evidence, bytes)) in found {
            if evidence > places[at].evidence {
                let line = Some(document.line_at(bytes.start));
                places[at] = Place { line, bytes: Some(bytes), evidence };
            }
        }
        if is_last {
            break;
        }
    }
    Ok(())
}

fn in_record(
    fault: &Fault,
    element: &Element<'_>,
    catalog: &Catalog,
) -> Option<(Evidence, Range<u64>)> {
    let is_same_id = match (&fault.id, element.id()) {
        (Some(id), Some(sent)) => is_same_value(id, sent),
        (id, sent) => id.is_none() && sent.is_none(),
    };
    let table = || catalog.named(element.name).map_or(element.name, |table| &table.name);
    if !is_same_id || !fault.table.as_ref()?.eq_ignore_ascii_case(table()) {
        return None;
    }
    let bytes = match (&fault.column, &fault.value) {
        // That is how a record without an id is quoted.
        (Some(_), Some(value)) if quoted(value) == quoted(&element.to_xml()) => element.bytes(),
        (Some(column), Some(value)) => {
            let has_value = |it: &Attribute<'_>| {
                is_same_value(value, &it.raw)
                    || it.value().is_ok_and(|it| is_same_value(value, &it))
            };
            let mut named =
                element.attributes.iter().filter(|it| it.name.eq_ignore_ascii_case(column));
            element.bytes_of(named.rfind(|it| has_value(it))?)
        }
        (_, None) if fault.offset.is_none() => element.bytes(),
        _ => return None,
    };
    let evidence = match fault.offset {
        Some(offset) if offset == bytes.start => Evidence::Certain,
        _ if fault.line != Some(element.line) => Evidence::SameRecord,
        None if fault.value.is_some() => Evidence::Certain,
        _ => Evidence::SameLine,
    };
    Some((evidence, bytes))
}

/// `damage` is what ends the reading of the file now.
fn in_damage(fault: &Fault, damage: &Fault) -> Option<(Evidence, Range<u64>)> {
    let start = damage.offset?;
    // The wording of a cause may differ from that of an older reason.
    let is_same = fault.cause == damage.cause || fault.location() == damage.location();
    is_same.then_some((Evidence::Certain, start..start + damage.length))
}

/// The server's refusals quote a number as it was stored, and not as it was sent.
fn is_same_value(quote: &str, sent: &str) -> bool {
    match (quote.parse::<i64>(), sent.trim().parse::<i64>()) {
        (Ok(quote), Ok(sent)) => quote == sent,
        _ => {
            quoted(quote) == quoted(sent)
                || quote.parse::<f64>().is_ok_and(|it| sent.trim().parse() == Ok(it))
        }
    }
}
