//! Parts of a file: chosen records as a feed of their own, and the lines around a fault.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::{self, Read};

use super::decode::{BadBytes, Decoded};
use super::document::{Document, Piece};
use super::{Fault, Options, ReadError};
use crate::util::text::shortened;

const HEADER: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<spocosy version=\"1.0\">\n";
const FOOTER: &str = "</spocosy>\n";
/// The line number of the first record that [`extract`] writes.
pub const EXTRACT_FIRST_LINE: u64 = 3;

/// Shows any usual record whole, but not a file that is all on one line.
const LINE_CHARACTERS: usize = 2000;
/// One character more than is shown, so that a longer line gets its ellipsis.
const LINE_BYTES: usize = (LINE_CHARACTERS + 1) * char::MAX.len_utf8();
/// How much of the faulty line is searched for its record. This covers a push on one line.
const SEARCHED_BYTES: usize = 4 << 20;

/// A UTF-8 feed of the records with these ordinals, one to a line, with their attributes as sent.
pub fn extract(
    source: impl Read,
    options: &Options,
    ordinals: &BTreeSet<u64>,
) -> Result<Vec<u8>, ReadError> {
    let mut document = Document::open(source, options.max_size)?;
    let mut feed = String::from(HEADER);
    let mut missing = ordinals.len();
    while missing > 0 {
        let step = document.next(|piece| match piece {
            Piece::Record { element, ordinal, .. } if ordinals.contains(&ordinal) => {
                feed.extend([&element.to_xml(), "\n"]);
                missing -= 1;
            }
            _ => {}
        })?;
        if step.is_none() {
            let cause = "the file changed while it was being loaded";
            return Err(Fault::new(cause, "Retry the file.").into());
        }
    }
    feed.push_str(FOOTER);
    Ok(feed.into_bytes())
}

/// The numbered lines within `context` of a fault, as far as a damaged file can be read.
/// They are raw feed text, which the caller must escape.
pub fn lines_around(
    source: impl Read,
    fault: &Fault,
    context: usize,
) -> io::Result<Vec<(u64, String)>> {
    let line = fault.line.unwrap_or(1);
    let wanted = line.saturating_sub(context as u64)..=line.saturating_add(context as u64);
    let mut lines: Vec<(u64, Vec<u8>)> = Vec::new();
    let outcome = Decoded::open(source, None, BadBytes::Replace).and_then(|mut text| {
        let mut number = 1;
        while number <= *wanted.end() && !text.fill_buf()?.is_empty() {
            let unread = text.buffered();
            let line_end = memchr::memchr(b'\n', unread);
            let part = &unread[..line_end.unwrap_or(unread.len())];
            if wanted.contains(&number) {
                let mut kept = lines.pop_if(|last| last.0 == number).unwrap_or_default().1;
                let room = if number == line { SEARCHED_BYTES } else { LINE_BYTES } - kept.len();
                kept.extend(part.iter().take(room));
                lines.push((number, kept));
            }
            number += u64::from(line_end.is_some());
            text.consume(part.len() + usize::from(line_end.is_some()));
        }
        Ok(())
    });
    if let Err(ReadError::Io(failure)) = outcome.map_err(ReadError::from) {
        return Err(failure);
    }
    let shown = |(number, bytes): (u64, Vec<u8>)| {
        let text = String::from_utf8_lossy(&bytes);
        let is_cut = number == line && text.chars().nth(LINE_CHARACTERS).is_some();
        match is_cut.then(|| start_of_record(&text, fault)).flatten() {
            Some(start @ 1..) => {
                (number, format!("…{}", shortened(&text[start..], LINE_CHARACTERS)))
            }
            _ => (number, shortened(&text, LINE_CHARACTERS)),
        }
    };
    Ok(lines.into_iter().map(shown).collect())
}

/// Finds the tag in a long line that has the most in common with the fault.
fn start_of_record(line: &str, fault: &Fault) -> Option<usize> {
    let quoted = [&fault.id, &fault.value].into_iter().flatten();
    let quoted = quoted.flat_map(|text| [format!("\"{text}\""), format!("'{text}'")]);
    let search_terms: Vec<_> = quoted.chain(fault.table.clone()).collect();
    let tags = line.match_indices('<').map(|(start, _)| {
        let tag = line[start + 1..].split('<').next().unwrap_or_default();
        (search_terms.iter().filter(|term| tag.contains(*term)).count(), Reverse(start))
    });
    tags.max().filter(|(shared, _)| *shared > 0).map(|(_, Reverse(start))| start)
}
