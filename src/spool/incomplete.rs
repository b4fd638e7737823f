//! Holds back a dropped file that is incomplete, since more of it may come.
//!
//! No event says that an upload is over: a client may close the file and append later. So a file
//! that fails to load is checked for its end, and without one it waits until it stops changing.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::time::Duration;

use flate2::read::MultiGzDecoder;
use jiff::Timestamp;
use memchr::memmem;
use parking_lot::Mutex;
use quick_xml::events::Event;
use tokio::time::Instant;

use super::inbox::changed_at;
use crate::feed::GZIP_MAGIC;

/// An upload that has not changed for this long is taken to be abandoned.
pub(super) const ABANDONED_AFTER: Duration = Duration::from_secs(60);
/// How much of each end of a file is searched for the root's tags.
const END_BYTES: usize = 64 << 10;
/// Space that was reserved and not yet written. A gzip header has up to seven zeros in a row.
const UNWRITTEN: [u8; 8] = [0; 8];

/// The inbox files that were found incomplete.
#[derive(Debug, Default)]
pub(super) struct IncompleteFiles(Mutex<HashMap<OsString, (Version, Instant)>>);

/// A file's change time and size.
type Version = (Timestamp, u64);

pub(super) enum Wait {
    Until(Instant),
    /// It has changed since it was found incomplete.
    Changed,
}

impl IncompleteFiles {
    /// Whether the file is incomplete and has changed within the last minute. Reads it, and up to
    /// `max_size` of its unpacked content.
    pub fn hold(&self, path: &Path, metadata: &Metadata, max_size: u64) -> bool {
        let name = path.file_name().unwrap_or_default();
        // Use our own timer, because a network share's clock may be ahead.
        if let Some(Wait::Until(due)) = self.wait(name, metadata) {
            return due > Instant::now();
        }
        let age = Timestamp::now().duration_since(changed_at(metadata));
        let left = ABANDONED_AFTER.saturating_sub(age.try_into().unwrap_or_default());
        // A file that cannot be read is the loader's to report.
        let waits = !left.is_zero() && is_incomplete(path, max_size).unwrap_or(false);
        if waits {
            self.0.lock().insert(name.to_owned(), (version(metadata), Instant::now() + left));
        }
        waits
    }

    /// `None` unless the file was found incomplete.
    pub fn wait(&self, name: &OsStr, metadata: &Metadata) -> Option<Wait> {
        let (held, due) = *self.0.lock().get(name)?;
        Some(if held == version(metadata) { Wait::Until(due) } else { Wait::Changed })
    }

    pub fn forget_removed(&self, inbox: &Path) {
        self.0.lock().retain(|name, _| inbox.join(name).exists());
    }
}

fn version(metadata: &Metadata) -> Version {
    (changed_at(metadata), metadata.len())
}

fn is_incomplete(path: &Path, max_size: u64) -> io::Result<bool> {
    let stored = Ends::read(File::open(path)?)?;
    if !stored.head.starts_with(&GZIP_MAGIC) {
        return Ok(stored.has_unwritten || stored.lacks_end_tag());
    }
    let decoder = MultiGzDecoder::new(File::open(path)?);
    let mut content = PaddedGzip { decoder, has_content: false }.take(max_size);
    Ok(match Ends::read(&mut content) {
        // It is already too large to load, so there is no point in reading on.
        Ok(_) if content.limit() == 0 => false,
        Ok(unpacked) => unpacked.lacks_end_tag(),
        Err(error) => error.kind() == ErrorKind::UnexpectedEof || stored.has_unwritten,
    })
}

/// Ends where no further gzip header follows, because the parser allows padding there. If that was
/// a header cut short, the content lacks its end tag.
struct PaddedGzip {
    decoder: MultiGzDecoder<File>,
    has_content: bool,
}

impl Read for PaddedGzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.decoder.read(buffer) {
            Err(_) if self.has_content && self.decoder.header().is_none() => Ok(0),
            read => read.inspect(|count| self.has_content |= *count > 0),
        }
    }
}

/// The first and the last bytes of a stream.
struct Ends {
    head: Vec<u8>,
    tail: Vec<u8>,
    has_unwritten: bool,
}

impl Ends {
    fn read(mut source: impl Read) -> io::Result<Self> {
        let mut read_more = |into: &mut _| source.by_ref().take(END_BYTES as u64).read_to_end(into);
        let mut head = Vec::new();
        read_more(&mut head)?;
        let (mut tail, mut has_unwritten) = (head.clone(), false);
        loop {
            has_unwritten |= memmem::find(&tail, &UNWRITTEN).is_some();
            tail.drain(..tail.len().saturating_sub(END_BYTES));
            if read_more(&mut tail)? == 0 {
                return Ok(Self { head, tail, has_unwritten });
            }
        }
    }

    /// Whether this starts as XML, and its root has not been closed.
    fn lacks_end_tag(&self) -> bool {
        let (head, tail) = (markup(&self.head), markup(&self.tail));
        let mut xml = quick_xml::Reader::from_str(&head);
        loop {
            match xml.read_event() {
                Ok(Event::Start(root)) => {
                    let end_tag = format!("</{}", root.name().0);
                    return !tail.rsplit_once(&end_tag).is_some_and(|(_, rest)| rest.contains('>'));
                }
                Ok(Event::Text(text)) if text.trim().is_empty() => {}
                Ok(Event::Decl(_) | Event::Comment(_) | Event::PI(_) | Event::DocType(_)) => {}
                Ok(Event::Eof) | Err(quick_xml::Error::Syntax(_)) => return true,
                Ok(_) | Err(_) => return false,
            }
        }
    }
}

/// Tags are ASCII, so this finds them in every encoding that a feed may have, UTF-16 included.
fn markup(bytes: &[u8]) -> String {
    let printable =
        bytes.iter().filter(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    printable.map(|byte| char::from(byte.to_ascii_lowercase())).collect()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const FEED: &str = "<?xml version=\"1.0\"?>\n<!-- a --><Spocosy>\n\
                        <sport id=\"1\" name=\"Malmö &amp; Co\"/></spocosy >";

    fn seems_incomplete(content: &[u8]) -> bool {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(content).unwrap();
        is_incomplete(file.path(), u64::MAX).unwrap()
    }

    fn gzip(content: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(content).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn a_feed_is_incomplete_wherever_it_is_cut_or_not_yet_written() {
        let utf16 = format!("\u{feff}{FEED}").encode_utf16().flat_map(u16::to_be_bytes).collect();
        for whole in [FEED.as_bytes().to_vec(), gzip(FEED.as_bytes()), utf16] {
            assert!(!seems_incomplete(&whole));
            for cut in 0..whole.len() {
                assert!(seems_incomplete(&whole[..cut]), "cut at {cut}");
            }
            for start in (0..whole.len() - 16).step_by(7) {
                let mut holed = whole.clone();
                holed[start..start + 16].fill(0);
                assert!(seems_incomplete(&holed), "a hole at {start}");
            }
        }
    }

    #[test]
    fn a_long_feed_is_judged_by_its_end_and_by_holes_anywhere() {
        let mut long = FEED.replace("<sport", &format!("{}<sport", "<a/>".repeat(END_BYTES)));
        assert!(!seems_incomplete(long.as_bytes()));
        assert!(seems_incomplete(&gzip(&long.as_bytes()[..long.len() - 20])));
        long.insert_str(2 * END_BYTES - 4, &"\0".repeat(8));
        assert!(seems_incomplete(long.as_bytes()));
    }

    #[test]
    fn padding_after_gzip_neither_hides_nor_fakes_a_missing_end() {
        let (first, second) = FEED.as_bytes().split_at(50);
        let members = [gzip(first), gzip(second)].concat();
        for padding in [&b"\n"[..], b"\r\n", &[0; 4], &[0; 512]] {
            assert!(!seems_incomplete(&[&members, padding].concat()));
            assert!(seems_incomplete(&[&gzip(first), padding].concat()));
        }
        assert!(seems_incomplete(&members[..gzip(first).len() + 4]));
    }

    #[test]
    fn damage_is_not_taken_for_a_missing_end() {
        let mut bad_checksum = gzip(FEED.as_bytes());
        *bad_checksum.iter_mut().nth_back(5).unwrap() ^= 1;
        assert!(!seems_incomplete(&bad_checksum));
        let damaged = [
            FEED.replace("\"/>", "/>"),
            FEED.replace("/>", ">"),
            FEED.replace("Co", "\0"),
            format!("{FEED} and more"),
            "502 Bad Gateway <br>".into(),
            "<other/>".into(),
        ];
        for text in damaged {
            assert!(!seems_incomplete(text.as_bytes()), "{text}");
        }
    }
}
