//! Chosen records of a file, as a feed of their own.

use std::collections::BTreeSet;
use std::io::Read;

use super::document::{Document, Piece};
use super::{Fault, Options, ReadError};

const HEADER: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<spocosy version=\"1.0\">\n";
const FOOTER: &str = "</spocosy>\n";
/// The line number of the first record that [`extract`] writes.
pub const EXTRACT_FIRST_LINE: u64 = 3;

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
