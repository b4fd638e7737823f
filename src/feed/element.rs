//! One start tag: its name and attributes, without namespaces.

use std::borrow::Cow;
use std::ops::Range;

use quick_xml::XmlVersion;
use quick_xml::events::BytesStart;
use quick_xml::events::attributes::{AttrError, Attribute as XmlAttribute, Attributes};
use quick_xml::name::QName;

use super::Fault;
use super::limits::{MAX_ATTRIBUTES, MAX_NAME_BYTES};
use super::malformed::{self, FIX_ADVICE};

pub const SUBSCRIPTION_UPDATE: &str = "subscription-update";
const ENVELOPE: [&str; 3] = ["spocosy", SUBSCRIPTION_UPDATE, "query-response"];
/// Most tables have no more columns, so the list is allocated once.
const USUAL_ATTRIBUTES: usize = 16;

pub struct Element<'a> {
    /// Without a namespace prefix.
    pub name: &'a str,
    pub attributes: Vec<Attribute<'a>>,
    pub line: u64,
    /// The text after the `<`. Attributes are slices of it, which gives their offsets for free.
    tag: &'a str,
    /// The offset of the `<`.
    offset: u64,
}

pub struct Attribute<'a> {
    pub name: &'a str,
    /// The text between the quotes, with references unresolved.
    pub raw: Cow<'a, str>,
}

impl<'a> Element<'a> {
    pub fn read(tag: &'a BytesStart<'_>, line: u64, offset: u64) -> Result<Self, Fault> {
        let full_name = tag.name().0;
        check_name(full_name)?;
        let (prefix, name) = full_name.split_once(':').unwrap_or(("", full_name));
        let attributes = Vec::with_capacity(USUAL_ATTRIBUTES);
        let mut element = Self { name, attributes, line, tag, offset };
        match element.read_attributes(tag, prefix) {
            Ok(()) => Ok(element),
            Err(fault) => Err(element.locate(fault, name)),
        }
    }

    fn read_attributes(&mut self, tag: &'a BytesStart<'_>, prefix: &str) -> Result<(), Fault> {
        // Where the previous attribute ends.
        let mut end = self.offset_of(tag.name().0) + tag.name().0.len() as u64;
        // Repeated attributes are looked for later, in any letter case.
        for (count, attribute) in tag.attributes().with_checks(false).enumerate() {
            let XmlAttribute { key: QName(name), value: raw } = attribute.map_err(|error| {
                malformed::bad_attribute(&error).with_value(tag).or_at_bytes(self.word_after(end))
            })?;
            end = self.offset_of(&raw) + raw.len() as u64 + 1;
            if count == MAX_ATTRIBUTES {
                let cause = format!("a tag has more than the limit of {MAX_ATTRIBUTES} attributes");
                return Err(malformed::over_limit(cause));
            }
            let in_attribute = |fault: Fault| fault.or_at_bytes(self.offset_of(name)..end);
            if let Some(name) = column_name(name, prefix).map_err(in_attribute)? {
                self.attributes.push(Attribute { name, raw });
            }
        }
        Ok(())
    }

    pub fn is_envelope(&self) -> bool {
        ENVELOPE.iter().any(|name| name.eq_ignore_ascii_case(self.name))
    }

    /// False for a wrapper or the envelope. It ignores the catalog, so that ordinals stay stable.
    pub fn counts_as_record(&self) -> bool {
        !self.attributes.is_empty() && !self.is_envelope()
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute<'a>> {
        self.attributes.iter().find(|attribute| attribute.name.eq_ignore_ascii_case(name))
    }

    /// As sent.
    pub fn id(&self) -> Option<&str> {
        self.attribute("id").map(|id| id.raw.trim()).filter(|id| !id.is_empty())
    }

    /// Adds this element's place, table and id to a fault and its `others`.
    pub fn locate(&self, mut fault: Fault, table: &str) -> Fault {
        fault.others = fault.others.into_iter().map(|other| self.locate(other, table)).collect();
        fault.at_line(self.line).in_record(table, self.id()).or_at_bytes(self.bytes())
    }

    /// The offsets of the tag, without its closing `>` or `/>`.
    pub fn bytes(&self) -> Range<u64> {
        self.offset..self.offset_of(self.tag) + self.tag.len() as u64
    }

    /// The offsets from an attribute's name to its closing quote.
    pub fn bytes_of(&self, Attribute { name, raw }: &Attribute<'_>) -> Range<u64> {
        self.offset_of(name)..self.offset_of(raw) + raw.len() as u64 + 1
    }

    fn offset_of(&self, slice: &str) -> u64 {
        self.offset + 1 + (slice.as_ptr().addr() - self.tag.as_ptr().addr()) as u64
    }

    fn word_after(&self, offset: u64) -> Range<u64> {
        let rest = self.tag.get((offset - self.offset_of(self.tag)) as usize..);
        let Some(word) = rest.and_then(|rest| rest.split_whitespace().next()) else {
            return self.bytes();
        };
        self.offset_of(word)..self.offset_of(word) + word.len() as u64
    }

    /// The element on one line and without children. It reads as this one does, faults included.
    pub fn to_xml(&self) -> String {
        let attributes = self.attributes.iter().map(|Attribute { name, raw }| {
            let quote = if raw.contains('"') { '\'' } else { '"' };
            format!(" {name}={quote}{}{quote}", raw.replace('\n', " "))
        });
        format!("<{}{}/>", self.name, attributes.collect::<String>())
    }
}

impl Attribute<'_> {
    /// The value as XML defines it: references resolved, and tabs and line breaks as spaces.
    pub fn value(&self) -> Result<Cow<'_, str>, Fault> {
        // A fold has no early exit, so the compiler checks many bytes at a time.
        let special = |byte| (byte < b' ') | (byte == b'&') | (byte == b'<');
        if !self.raw.bytes().fold(false, |found, byte| found | special(byte)) {
            return Ok(Cow::Borrowed(&self.raw));
        }
        let attribute = XmlAttribute { key: QName(self.name), value: Cow::Borrowed(&self.raw) };
        let fault = match attribute.normalized_value(XmlVersion::Implicit1_0) {
            _ if self.raw.contains('<') => Fault::new(
                "a value holds a <, or has lost its closing quote",
                "Write the < as &lt; or add the quote, and retry the file.",
            ),
            Ok(value) if malformed::has_control_character(&*value) => {
                malformed::control_character()
            }
            Ok(value) => return Ok(value),
            Err(quick_xml::Error::Escape(error)) => malformed::bad_reference(&error),
            Err(_) => Fault::new("a value is not well-formed XML", FIX_ADVICE),
        };
        Err(self.locate(fault))
    }

    pub fn locate(&self, fault: Fault) -> Fault {
        fault.in_column(self.name).with_value(&self.raw)
    }
}

/// An attribute's name as a column's, or `None` if it only concerns namespaces and schemas.
/// A foreign prefix stays, so that `xml:id` is not taken for `id`.
fn column_name<'a>(name: &'a str, element_prefix: &str) -> Result<Option<&'a str>, Fault> {
    check_name(name)?;
    let is = |name: &str, reserved| name.eq_ignore_ascii_case(reserved);
    Ok(match name.bytes().position(|byte| byte == b':').map(|at| (&name[..at], &name[at + 1..])) {
        None if is(name, "xmlns") => None,
        Some((prefix, _)) if is(prefix, "xmlns") || is(prefix, "xsi") => None,
        Some((prefix, local)) if prefix == element_prefix => Some(local),
        _ => Some(name),
    })
}

fn check_name(name: &str) -> Result<(), Fault> {
    if name.len() > MAX_NAME_BYTES {
        let cause = format!("a name is longer than the limit of {MAX_NAME_BYTES} bytes");
        return Err(malformed::over_limit(cause).with_value(name));
    }
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && part.chars().all(|next| next.is_alphanumeric() || matches!(next, '_' | '-' | '.'))
    };
    if is_part(name) || name.split_once(':').is_some_and(|(a, b)| is_part(a) && is_part(b)) {
        return Ok(());
    }
    Err(Fault::new("a tag or attribute has no valid name, or a < is not escaped", FIX_ADVICE)
        .with_value(name))
}

/// Adds the record, column and value at which reading stopped, given the tag up to that point
/// and its offset.
pub fn locate_in_unfinished_tag(mut fault: Fault, unfinished: &str, offset: u64) -> Fault {
    let Some(tag) = unfinished.strip_prefix('<') else { return fault };
    let name = tag.split([' ', '\t', '\n']).next().filter(|name| check_name(name).is_ok());
    let Some(name) = name else { return fault };
    fault = fault.in_record(name, None);
    for attribute in Attributes::new(tag, name.len()).with_checks(false).take(MAX_ATTRIBUTES) {
        match attribute {
            Ok(id) if id.key.0.eq_ignore_ascii_case("id") => {
                fault = fault.in_record(name, Some(id.value.trim()));
            }
            Ok(_) => {}
            Err(AttrError::ExpectedQuote(_, quote)) => {
                let Some((before, value)) = tag.rsplit_once(char::from(quote)) else { break };
                let before = before.trim_end().trim_end_matches('=').trim_end();
                let column = before.split_whitespace().next_back().unwrap_or_default();
                let start = offset + 1 + (before.len() - column.len()) as u64;
                let fault = fault.or_at_bytes(start..offset + unfinished.len() as u64);
                return fault.in_column(column).with_value(value);
            }
            Err(_) => break,
        }
    }
    fault
}
