//! Walks a well-formed document, a piece at a time. It knows nothing of the catalog.

use std::io::Read;

use quick_xml::events::Event;

use super::decode::{BadBytes, Decoded};
use super::element::{Element, locate_in_unfinished_tag};
use super::metered::Metered;
use super::nesting::Nesting;
use super::{Fault, ReadError, malformed};

pub enum Piece<'a> {
    /// An element that counts as a record, and how many came before it.
    Record { element: Element<'a>, ordinal: u64, is_root: bool },
    /// The envelope, or an element without attributes.
    Wrapper(Element<'a>),
    /// Part of a run of text: references and CDATA divide a run into several.
    Text { parent: &'a str, text: &'a str },
    /// An end tag, a comment, or other markup that carries no data.
    Markup,
}

pub struct Document<R> {
    xml: quick_xml::Reader<Metered<R>>,
    buffer: Vec<u8>,
    nesting: Nesting,
    records: u64,
    /// The line on which the current piece starts.
    line: u64,
    /// The offset at which it starts.
    offset: u64,
    in_text: bool,
}

impl<R: Read> Document<R> {
    pub fn open(source: R, max_size: Option<u64>) -> Result<Self, ReadError> {
        let text = Decoded::open(source, max_size, BadBytes::Refuse)?;
        let mut xml = quick_xml::Reader::from_reader(Metered::new(text));
        // `Nesting` checks end tags instead, in any letter case.
        xml.config_mut().check_end_names = false;
        xml.config_mut().allow_unmatched_ends = true;
        let nesting = Nesting::default();
        Ok(Self {
            xml,
            buffer: Vec::new(),
            nesting,
            records: 0,
            line: 1,
            offset: 0,
            in_text: false,
        })
    }

    pub fn root(&self) -> Option<&str> {
        self.nesting.root()
    }

    pub fn line(&self) -> u64 {
        self.line
    }

    /// The line of an offset within the current piece.
    pub fn line_at(&self, offset: u64) -> u64 {
        let before = self.buffer.iter().take(offset.saturating_sub(self.offset) as usize);
        self.line + before.filter(|byte| **byte == b'\n').count() as u64
    }

    /// Passes the next piece to `visit`. `None` is the end of a complete document.
    pub fn next<T>(&mut self, visit: impl FnOnce(Piece<'_>) -> T) -> Result<Option<T>, ReadError> {
        self.read_piece(visit).map_err(|error| match error {
            ReadError::Fault(fault) => {
                // Damaged gzip data unpacks to broken XML, long before its checksum gives it away.
                let is_explained =
                    fault.advice == malformed::RESEND_ADVICE || self.nesting.innermost().is_none();
                let damage = (!is_explained).then(|| self.xml.get_mut().text().find_damage());
                let line = fault.line.or(Some(self.line));
                let fault = Fault { line, ..damage.flatten().unwrap_or(fault) };
                fault.or_at_bytes(self.offset..self.xml.get_ref().offset()).into()
            }
            other => other,
        })
    }

    /// Call it when a file fails before any sign of a feed. If a feed is wrapped inside the file,
    /// this returns a fault that says so, and otherwise `fault`.
    pub fn check_for_wrapped_feed(&mut self, fault: Fault) -> ReadError {
        // A feed may still follow a closed root element such as `<font>`.
        let is_past_root = self.root().is_some() && self.nesting.innermost().is_none();
        if !is_past_root && !malformed::is_not_a_feed(&fault) {
            return fault.into();
        }
        match self.xml.get_mut().text().find_wrapped_feed() {
            Ok(Some(wrapped)) => Fault { line: fault.line, ..wrapped }.into(),
            Ok(None) => fault.into(),
            Err(failure) => failure.into(),
        }
    }

    fn read_piece<T>(
        &mut self,
        visit: impl FnOnce(Piece<'_>) -> T,
    ) -> Result<Option<T>, ReadError> {
        self.begin_piece()?;
        let event = match self.xml.read_event_into(&mut self.buffer) {
            Ok(event) => event,
            Err(error) => return Err(self.explain(error)),
        };
        if self.xml.get_ref().piece_is_too_large() {
            return Err(malformed::piece_too_large().into());
        }
        self.in_text = matches!(event, Event::Text(_) | Event::CData(_) | Event::GeneralRef(_));
        match &event {
            Event::Start(tag) | Event::Empty(tag) => {
                let is_root = self.nesting.root().is_none();
                let name = tag.name().0;
                self.nesting.enter(name, self.line)?;
                let element = Element::read(tag, self.line, self.offset)?;
                if matches!(event, Event::Empty(_)) {
                    self.nesting.leave(name)?;
                }
                if !element.counts_as_record() {
                    return Ok(Some(visit(Piece::Wrapper(element))));
                }
                let ordinal = self.records;
                self.records += 1;
                return Ok(Some(visit(Piece::Record { element, ordinal, is_root })));
            }
            Event::Text(text) => return Ok(Some(visit(text_piece(&self.nesting, text)?))),
            Event::CData(text) => return Ok(Some(visit(text_piece(&self.nesting, text)?))),
            Event::GeneralRef(name) => {
                let reference = format!("&{};", &**name);
                let text = quick_xml::escape::unescape(&reference)
                    .map_err(|error| malformed::bad_reference(&error).with_value(&reference))?;
                return Ok(Some(visit(text_piece(&self.nesting, &text)?)));
            }
            Event::End(tag) => self.nesting.leave(tag.name().0)?,
            Event::Decl(_) => self.nesting.declaration()?,
            Event::DocType(content) => self.nesting.doctype(content)?,
            Event::Comment(_) | Event::PI(_) => {}
            Event::Eof => return Ok(self.nesting.end().map(|()| None)?),
        }
        Ok(Some(visit(Piece::Markup)))
    }

    /// Moves to where the next piece starts, so that its line is known and blanks cost no memory.
    fn begin_piece(&mut self) -> Result<(), ReadError> {
        self.buffer.clear();
        let input = self.xml.get_mut();
        let outside_root = self.nesting.innermost().is_none();
        let skipped = if self.in_text { Ok(&[][..]) } else { input.skip_whitespace() };
        // Refuse stray text at once. Otherwise a large non-XML file would fail on the size limit.
        let stray = skipped.map(|next| {
            (outside_root && next.first().is_some_and(|&byte| byte != b'<')).then(|| {
                let text = String::from_utf8_lossy(next);
                let text = text.lines().next().unwrap_or_default();
                (self.nesting.stray_text(text), text.len() as u64)
            })
        });
        (self.line, self.offset) = (input.line(), input.offset());
        input.begin_piece();
        let Some((fault, length)) = stray? else { return Ok(()) };
        Err(fault.or_at_bytes(self.offset..self.offset + length).into())
    }

    fn explain(&self, error: quick_xml::Error) -> ReadError {
        let input = self.xml.get_ref();
        // Report bad bytes where reading stopped, and bad markup where its piece began.
        let in_bytes = matches!(error, quick_xml::Error::Io(_)) && !input.piece_is_too_large();
        match malformed::from_xml(error) {
            ReadError::Fault(fault) => {
                let fault = fault.at_line(if in_bytes { input.line() } else { self.line });
                let unfinished = String::from_utf8_lossy(&self.buffer);
                let fault = locate_in_unfinished_tag(fault, &unfinished, self.offset);
                let last_line = memchr::memrchr(b'\n', &self.buffer).filter(|_| in_bytes);
                let start = self.offset + last_line.map_or(0, |end| end as u64 + 1);
                fault.or_at_bytes(start.min(input.offset())..input.offset()).into()
            }
            failure => failure,
        }
    }
}

fn text_piece<'a>(nesting: &'a Nesting, text: &'a str) -> Result<Piece<'a>, Fault> {
    let parent = nesting.innermost().ok_or_else(|| nesting.stray_text(text))?;
    if malformed::has_control_character(text) {
        return Err(malformed::control_character().with_value(text));
    }
    Ok(Piece::Text { parent: parent.split_once(':').map_or(parent, |(_, local)| local), text })
}
