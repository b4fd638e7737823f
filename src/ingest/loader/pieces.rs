//! Streams one file of any size in pieces, parsing one piece ahead on a thread of its own.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::panics::next_item;
use super::{LoadError, ParseContext, Source};
use crate::catalog::{Catalog, Value};
use crate::feed::{Arrival, BadRecord, Fault, FileMetadata, Item, ReadError, Reader, Record};
use crate::health::Heartbeat;
use crate::spool::Fingerprint;
use crate::util::task::{blocking, joined};

/// Bytes of memory for the records of one piece or one batch: some 9,000 offers. With more the
/// server is hardly faster, and other writers wait longer for the writer lock.
pub(super) const PIECE_WEIGHT: usize = 4 << 20;
/// A fault holds several short texts.
const FAULT_WEIGHT: usize = 1024;

#[derive(Default)]
pub struct Piece {
    pub records: Vec<Record>,
    pub bad: Vec<BadRecord>,
    pub metadata: FileMetadata,
    /// The ordinal after the last record read so far.
    pub end: u64,
    pub is_last: bool,
}

pub struct Pieces {
    /// How long the file may give nothing.
    timeout: Duration,
    path: PathBuf,
    pieces: mpsc::Receiver<Result<Piece, ReadError>>,
    reader: Option<JoinHandle<()>>,
    /// Set by every read from the file.
    has_read: Arc<AtomicBool>,
}

/// Calls its function whenever the parser asks for more bytes, which shows that it is not stuck.
pub struct Reporting<R, F>(pub R, pub F);

impl<R: Read, F: FnMut()> Read for Reporting<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1();
        self.0.read(buffer)
    }
}

pub(super) fn weight(record: &Record) -> usize {
    let text = record.values.iter().flatten().filter_map(Value::as_text).map(str::len);
    let on_heap = text.filter(|bytes| *bytes > size_of::<Value>());
    size_of::<Record>() + size_of_val(&record.values[..]) + on_heap.sum::<usize>()
}

impl Piece {
    /// The bad records of `tables`, or of all if none is named.
    pub fn bad_among(&self, catalog: &Catalog, tables: &[String]) -> Vec<&BadRecord> {
        let table = |bad: &BadRecord| catalog.named(bad.fault.table.as_ref()?);
        let is_wanted = |bad: &&BadRecord| table(bad).is_none_or(|it| it.is_among(tables));
        self.bad.iter().filter(|bad| tables.is_empty() || is_wanted(bad)).collect()
    }
}

impl Pieces {
    pub fn open(source: &Source, context: &ParseContext) -> Result<(Self, Fingerprint), LoadError> {
        Self::open_watched(source, context, Heartbeat::default())
    }

    /// Gives up a file that takes longer than `timeout` to open, or to give more bytes.
    pub(super) async fn open_within(
        timeout: Duration,
        source: &Source,
        context: &ParseContext,
        heartbeat: Heartbeat,
    ) -> Result<(Self, Fingerprint), LoadError> {
        let (file, context) = (source.clone(), context.clone());
        let opening = blocking(move || Self::open_watched(&file, &context, heartbeat));
        let opened = tokio::time::timeout(timeout, opening).await;
        let (pieces, fingerprint) = opened.map_err(|_| stalled(&source.path))??;
        Ok((Self { timeout, ..pieces }, fingerprint))
    }

    fn open_watched(
        source: &Source,
        context: &ParseContext,
        heartbeat: Heartbeat,
    ) -> Result<(Self, Fingerprint), LoadError> {
        let ((content, fingerprint), path) = (source.open()?, source.path.clone());
        let arrival = source.arrival;
        let source: Box<dyn Read + Send> = match &context.progress {
            Some(progress) => Box::new(progress.wrap_read(content)),
            None => content,
        };
        let ((sender, pieces), context) = (mpsc::channel(1), context.clone());
        let has_read = Arc::new(AtomicBool::new(false));
        let reported = Arc::clone(&has_read);
        let reader = tokio::task::spawn_blocking(move || {
            let beating = heartbeat.clone();
            let source = Reporting(source, move || {
                beating.beat();
                reported.store(true, Ordering::Relaxed);
            });
            let mut reader = Reader::new(source, Arc::clone(&context.catalog), &context.options);
            // The slot is reserved first, so that at most one piece waits in memory.
            while let Ok(slot) = tokio::runtime::Handle::current().block_on(sender.reserve()) {
                heartbeat.beat();
                let piece = read_piece(&mut reader, arrival);
                heartbeat.idle();
                let is_last = piece.as_ref().map_or(true, |piece| piece.is_last);
                slot.send(piece);
                if is_last {
                    break;
                }
            }
        });
        Ok((
            Self { timeout: Duration::MAX, path, pieces, reader: Some(reader), has_read },
            fingerprint,
        ))
    }

    pub async fn next(&mut self) -> Result<Option<Piece>, LoadError> {
        let piece = loop {
            if let Ok(piece) = tokio::time::timeout(self.timeout, self.pieces.recv()).await {
                break piece;
            }
            if !self.has_read.swap(false, Ordering::Relaxed) {
                return Err(stalled(&self.path));
            }
        };
        if piece.is_none()
            && let Some(reader) = self.reader.take()
        {
            // A reader that panicked must not be mistaken for the end of the file.
            joined(reader).await;
        }
        piece.transpose().map_err(|error| LoadError::from_reading(&self.path, error))
    }
}

fn stalled(path: &Path) -> LoadError {
    let cause = "it has given nothing for longer than database.timeout";
    LoadError::unreadable(path, io::Error::other(cause))
}

fn read_piece(reader: &mut Reader, arrival: Arrival) -> Result<Piece, ReadError> {
    let (mut piece, mut used) = (Piece::default(), 0);
    while used < PIECE_WEIGHT && !piece.is_last {
        let item = next_item(reader).map_err(|error| match error {
            ReadError::Fault(damage) => damage.and(piece.bad.iter().map(|bad| &bad.fault)).into(),
            failure => failure,
        });
        match item? {
            Some(Item::Record(record)) => {
                (used, piece.end) = (used + weight(&record), record.ordinal + 1);
                piece.records.push(Record { arrival, ..record });
            }
            Some(Item::Bad(bad)) => {
                let weight = |it: &Fault| FAULT_WEIGHT + it.value.as_ref().map_or(0, String::len);
                used += bad.fault.all().map(weight).sum::<usize>();
                piece.end = bad.ordinal + 1;
                piece.bad.push(bad);
            }
            None => piece.is_last = true,
        }
    }
    piece.metadata = reader.take_metadata();
    Ok(piece)
}
