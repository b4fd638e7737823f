//! The lines around a file's faults, with each fault marked.

use std::io::{self, Read};
use std::ops::Range;

use serde::Serialize;

use super::decode::{BadBytes, Decoded};
use super::locate::{Place, locate};
use super::{Fault, ReadError};
use crate::util::text::shortened;

/// Shows any usual record whole, but not a file that is all on one line.
const LINE_CHARACTERS: usize = 2000;
/// One character more than is shown, so that a longer line gets its ellipsis.
const LINE_BYTES: u64 = ((LINE_CHARACTERS + 1) * char::MAX.len_utf8()) as u64;
/// How much of a longer line is shown of the mark, and on each side of it: about one record.
const WINDOW_CHARACTERS: usize = 200;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Line {
    pub number: u64,
    /// Raw feed text, which the caller must escape.
    pub text: String,
    pub faulty: bool,
    /// The bytes of `text` that are at fault. It is empty where something is missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mark: Option<Range<usize>>,
}

/// The part of a line that may be shown.
struct Kept {
    number: u64,
    /// The offsets in the file's text of the bytes to keep.
    wanted: Range<u64>,
    bytes: Vec<u8>,
}

/// For each of a fault's [`Fault::all`], the lines within `context` of it, as far as a damaged file
/// can be read. `open` reads the file from its start.
pub fn excerpts<R: Read>(
    open: impl Fn() -> io::Result<R>,
    fault: &Fault,
    context: usize,
) -> io::Result<Vec<Vec<Line>>> {
    let places = locate(open()?, &fault.all().collect::<Vec<_>>())?;
    let mut kept: Vec<Vec<Kept>> = places.iter().map(|_| Vec::new()).collect();
    let last = places.iter().map(|place| place.line.unwrap_or(1)).max().unwrap_or(1);
    for_each_part(open()?, last.saturating_add(context as u64), |number, offset, part| {
        for (place, lines) in places.iter().zip(&mut kept) {
            if number.abs_diff(place.line.unwrap_or(1)) <= context as u64 {
                let line = lines.pop_if(|last| last.number == number);
                let mut line = line.unwrap_or_else(|| Kept::new(number, offset, place));
                line.bytes.extend(&part[within(&line.wanted, offset, part.len())]);
                lines.push(line);
            }
        }
    })?;
    let excerpt = |(place, lines): (&Place, Vec<Kept>)| {
        // A file that is cut short after a line break has its fault on a line that is not there.
        let faulty = place.line.min(lines.last().map(|last| last.number));
        lines.iter().map(|line| line.shown(place, faulty == Some(line.number))).collect()
    };
    Ok(places.iter().zip(kept).map(excerpt).collect())
}

/// Visits the lines up to `last` in parts, each with its line's number and its own offset.
fn for_each_part(
    source: impl Read,
    last: u64,
    mut visit: impl FnMut(u64, u64, &[u8]),
) -> io::Result<()> {
    let outcome = Decoded::open(source, None, BadBytes::Replace).and_then(|mut text| {
        let (mut number, mut offset) = (1, 0);
        while number <= last && !text.fill_buf()?.is_empty() {
            let unread = text.buffered();
            let line_end = memchr::memchr(b'\n', unread);
            visit(number, offset, &unread[..line_end.unwrap_or(unread.len())]);
            let length = line_end.map_or(unread.len(), |end| end + 1);
            number += u64::from(line_end.is_some());
            offset += length as u64;
            text.consume(length);
        }
        Ok(())
    });
    match outcome.map_err(ReadError::from) {
        Err(ReadError::Io(failure)) => Err(failure),
        _ => Ok(()),
    }
}

/// The part of `range` that falls within the `length` bytes at `offset`, counted from there.
fn within(range: &Range<u64>, offset: u64, length: usize) -> Range<usize> {
    let relative = |at: u64| at.saturating_sub(offset).min(length as u64) as usize;
    relative(range.start)..relative(range.end)
}

impl Kept {
    fn new(number: u64, offset: u64, place: &Place) -> Self {
        let middle = place.bytes_on(number).map_or(offset, |bytes| bytes.start);
        let wanted = middle.saturating_sub(LINE_BYTES).max(offset)..middle + LINE_BYTES;
        Self { number, wanted, bytes: Vec::new() }
    }

    fn shown(&self, place: &Place, faulty: bool) -> Line {
        let Self { number, ref wanted, ref bytes } = *self;
        let whole = String::from_utf8_lossy(bytes);
        let Some(marked) = place.bytes_on(number) else {
            return Line { number, text: shortened(&whole, LINE_CHARACTERS), faulty, mark: None };
        };
        let Range { start, end } = within(marked, wanted.start, bytes.len());
        let [mut before, mut marked, mut after] =
            [&bytes[..start], &bytes[start..end], &bytes[end..]]
                .map(|part| String::from_utf8_lossy(part).into_owned());
        if whole.chars().nth(LINE_CHARACTERS).is_some() {
            if let Some((cut @ 1.., _)) = before.char_indices().nth_back(WINDOW_CHARACTERS) {
                before.replace_range(..cut, "…");
            }
            [marked, after] = [marked, after].map(|part| shortened(&part, WINDOW_CHARACTERS));
        }
        let mark = Some(before.len()..before.len() + marked.len());
        Line { number, text: [before, marked, after].concat(), faulty, mark }
    }
}
