//! The iterator over a file's records.

use std::io::Read;
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::document::{Document, Piece};
use super::element::{Element, SUBSCRIPTION_UPDATE};
use super::limits::SHOWN_CHARACTERS;
use super::metadata::{Collector, DriftKind};
use super::{BadRecord, FileMetadata, Options, ReadError, Record, malformed, record};
use crate::catalog::Catalog;

#[derive(Debug, Clone, PartialEq)]
pub enum Item {
    Record(Record),
    Bad(BadRecord),
}

/// Streams one file, plain or gzip. It ends after the first error.
pub struct Reader<R = Box<dyn Read + Send>> {
    /// Opened by the first call of `next`, so that creating a reader cannot fail or block.
    unopened: Option<R>,
    document: Option<Document<R>>,
    max_size: Option<u64>,
    interpreter: Interpreter,
}

impl Reader {
    pub fn new(
        source: impl Read + Send + 'static,
        catalog: Arc<Catalog>,
        options: &Options,
    ) -> Self {
        Self::unboxed(Box::new(source), catalog, options)
    }
}

impl<R: Read> Reader<R> {
    /// For a source that is borrowed, such as a member of an archive.
    pub fn unboxed(source: R, catalog: Arc<Catalog>, options: &Options) -> Self {
        let interpreter = Interpreter {
            catalog,
            zone: options.time_zone.clone(),
            collector: Collector::default(),
            text: None,
            is_feed: false,
        };
        Self { unopened: Some(source), document: None, max_size: options.max_size, interpreter }
    }

    /// What has been found so far, or since `take_metadata`.
    pub fn metadata(&self) -> &FileMetadata {
        &self.interpreter.collector.metadata
    }

    pub fn take_metadata(&mut self) -> FileMetadata {
        std::mem::take(&mut self.interpreter.collector).metadata
    }

    fn next_item(&mut self) -> Result<Option<Item>, ReadError> {
        if let Some(source) = self.unopened.take() {
            self.document = Some(Document::open(source, self.max_size)?);
        }
        let Some(document) = &mut self.document else { return Ok(None) };
        while let Some(item) = document.next(|piece| self.interpreter.interpret(piece))? {
            if item.is_some() {
                return Ok(item);
            }
        }
        if !self.interpreter.is_feed {
            let fault = malformed::not_a_feed("its root is not <spocosy>, and it has no records");
            let root = format!("<{}>", document.root().unwrap_or_default());
            return Err(fault.with_value(&root).into());
        }
        Ok(None)
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Item, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = match (self.next_item().transpose(), &mut self.document) {
            (Some(Err(ReadError::Fault(fault))), Some(document)) if !self.interpreter.is_feed => {
                Some(Err(document.check_for_wrapped_feed(fault)))
            }
            (next, _) => next,
        };
        if !matches!(next, Some(Ok(_))) {
            self.document = None;
        }
        next
    }
}

impl<R: Read> std::iter::FusedIterator for Reader<R> {}

/// Gives the pieces of a document their meaning under a catalog.
struct Interpreter {
    catalog: Arc<Catalog>,
    zone: TimeZone,
    collector: Collector,
    /// The table or element that the current run of text is in, and how the run begins.
    text: Option<(String, String)>,
    /// Whether the envelope or a record has been seen.
    is_feed: bool,
}

impl Interpreter {
    fn interpret(&mut self, piece: Piece<'_>) -> Option<Item> {
        if !matches!(piece, Piece::Text { .. }) {
            self.end_text();
        }
        match piece {
            Piece::Record { element, ordinal, is_root } => {
                return self.record(&element, ordinal, is_root);
            }
            Piece::Wrapper(element) => {
                self.is_feed |= element.is_envelope();
                if element.name.eq_ignore_ascii_case(SUBSCRIPTION_UPDATE) {
                    self.collector.update(&element, &self.zone);
                }
            }
            Piece::Text { parent, text } => self.add_text(parent, text),
            Piece::Markup => {}
        }
        None
    }

    fn record(&mut self, element: &Element<'_>, ordinal: u64, is_root: bool) -> Option<Item> {
        let bad =
            |fault, table| Item::Bad(BadRecord { ordinal, fault: element.locate(fault, table) });
        let Some(table_id) = self.catalog.find(element.name) else {
            let has = |name| element.attribute(name).is_some();
            // Any XML may have an `id`; a version beside it marks the provider's.
            self.is_feed |= has("id") && (has("n") || has("ut"));
            if is_root && !has("id") {
                return None;
            }
            let fault = record::record_unknown(element, &mut self.collector).err()?;
            return Some(bad(fault, element.name));
        };
        self.is_feed = true;
        let table = self.catalog.table(table_id);
        if record::is_wrapper(element, table) {
            self.collector.drift(DriftKind::Text, &table.name, "", &element.to_xml());
            return None;
        }
        Some(match record::read_known(element, table, &self.zone, &mut self.collector) {
            Ok((id, values)) => Item::Record(Record {
                arrival: super::Arrival::default(),
                table: table_id,
                id,
                line: element.line,
                ordinal,
                values,
                utc_offset: record::utc_offset(element, &self.zone),
            }),
            Err(fault) => bad(fault, &table.name),
        })
    }

    fn add_text(&mut self, parent: &str, text: &str) {
        let (_, sample) = self.text.get_or_insert_with(|| {
            let table = self.catalog.named(parent).map(|table| table.name.clone());
            (table.unwrap_or_else(|| parent.to_lowercase()), String::new())
        });
        let text = if sample.is_empty() { text.trim_start() } else { text };
        let room = (SHOWN_CHARACTERS * char::MAX.len_utf8()).saturating_sub(sample.len());
        sample.extend(text.chars().take(room));
    }

    fn end_text(&mut self) {
        if let Some((table, sample)) = self.text.take().filter(|(_, sample)| !sample.is_empty()) {
            self.collector.drift(DriftKind::Text, &table, "", sample.trim_end());
        }
    }
}
