//! The wording of faults in a file's XML, as opposed to its values.

use bytesize::ByteSize;
use quick_xml::errors::{Error, IllFormedError, SyntaxError};
use quick_xml::escape::EscapeError;
use quick_xml::events::attributes::AttrError;

use super::limits::MAX_PIECE_BYTES;
use super::wrapping::starts_with_field;
use super::{Fault, ReadError};

pub const RESEND_ADVICE: &str = "Ask the provider to send this data again. What is missing is not in \
    the file, so a retry cannot help.";
pub const FIX_ADVICE: &str = "Fix the file and retry it, or ask the provider to send it again.";
pub const SPLIT_ADVICE: &str = "If several feeds were joined, save each as a file of its own. \
    Otherwise remove what does not belong, and retry the file.";
const NOT_A_FEED: &str = "the file is not a feed";
const FORM_WITHOUT_FEED: &str = "the file is a web form in which no xml field was found";
const DISCARD_ADVICE: &str = "Find out what sent it and why, then discard the file.";

pub fn cut_short(inside: &str) -> Fault {
    Fault::new(format!("the file is cut short: it ends inside {inside}"), RESEND_ADVICE)
}

pub fn over_limit(cause: String) -> Fault {
    Fault::new(cause, "No real feed comes near this limit. Check the file for damage at this line.")
}

pub fn piece_too_large() -> Fault {
    let limit = ByteSize(MAX_PIECE_BYTES as u64);
    over_limit(format!("a tag, comment or run of text is larger than the limit of {limit}"))
}

pub fn not_a_feed(what: &str) -> Fault {
    Fault::new(format!("{NOT_A_FEED}: {what}"), DISCARD_ADVICE)
}

pub fn web_page() -> Fault {
    not_a_feed("it is an HTML page, probably a server's error page")
}

pub fn is_not_a_feed(fault: &Fault) -> bool {
    fault.cause.starts_with(NOT_A_FEED) || fault.cause == FORM_WITHOUT_FEED
}

/// For a file that has something other than a tag where its root should begin.
pub fn not_xml(start: &str) -> Fault {
    // Not quoted, since a form's fields may hold a token.
    if start.starts_with("--") || starts_with_field(start.as_bytes()) {
        let advice = "If a feed is in it, replace the file by that and retry it. Have the sender \
                      post a well-formed field named xml.";
        return Fault::new(FORM_WITHOUT_FEED, advice);
    }
    if has_control_character(start) || start.starts_with(char::REPLACEMENT_CHARACTER) {
        // Brotli and raw deflate have no signature to tell them from junk.
        let advice = "Find out what sent it. If it is a compressed feed, unpack it and retry it.";
        let fault = not_a_feed("it is binary data, not XML").with_value(start);
        return Fault { advice: advice.to_owned(), ..fault };
    }
    let what = match start.starts_with(['{', '[']) {
        true => "it looks like JSON, not XML",
        false => "it starts with plain text, not with an XML tag",
    };
    not_a_feed(what).with_value(start)
}

/// XML 1.0 allows no character below the space but these three, not even as a reference.
pub fn has_control_character(text: impl AsRef<[u8]>) -> bool {
    text.as_ref().iter().any(|byte| *byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r'))
}

pub fn control_character() -> Fault {
    let advice = "Remove the character and retry the file.";
    Fault::new("there is a NUL or another control character, which XML forbids", advice)
}

pub fn bare_ampersand() -> Fault {
    Fault::new("an & does not begin an entity", "Write it as &amp; and retry the file.")
}

pub fn bad_reference(error: &EscapeError) -> Fault {
    match error {
        EscapeError::UnterminatedEntity(_) => bare_ampersand(),
        EscapeError::InvalidCharRef(_) => {
            Fault::new("a character reference names no valid character", FIX_ADVICE)
        }
        _ => Fault::new(
            "an entity is not one of XML's five, and those of HTML or a DOCTYPE are never expanded",
            "Write the character itself, or its number as in &#246;, and retry the file.",
        ),
    }
}

pub fn bad_attribute(error: &AttrError) -> Fault {
    let cause = match error {
        AttrError::UnquotedValue(_) => "an attribute's value is not in straight quotes",
        AttrError::ExpectedQuote(..) => "an attribute's value has no closing quote",
        _ => "an attribute is not written as name=\"value\", or a quote is missing or unescaped",
    };
    Fault::new(cause, FIX_ADVICE)
}

pub fn from_xml(error: Error) -> ReadError {
    let fault = match error {
        Error::Io(shared) => {
            let error = std::sync::Arc::try_unwrap(shared).unwrap_or_else(std::io::Error::other);
            return error.into();
        }
        Error::Syntax(SyntaxError::InvalidBangMarkup) => {
            Fault::new("<! does not begin a comment, CDATA or a DOCTYPE", FIX_ADVICE)
        }
        Error::Syntax(SyntaxError::UnclosedComment) => cut_short("a comment"),
        Error::Syntax(SyntaxError::UnclosedCData) => cut_short("a CDATA section"),
        Error::Syntax(SyntaxError::UnclosedDoctype) => cut_short("the DOCTYPE"),
        Error::Syntax(
            SyntaxError::UnclosedSingleQuotedAttributeValue
            | SyntaxError::UnclosedDoubleQuotedAttributeValue,
        ) => Fault::new(
            "the file is cut short inside a value, or a quote is missing",
            "If the file's end is missing, ask the provider to send this data again. If only a \
             quote is, add it and retry the file.",
        ),
        Error::Syntax(_) => cut_short("a tag"),
        Error::IllFormed(IllFormedError::UnclosedReference) => bare_ampersand(),
        Error::Escape(error) => bad_reference(&error),
        other => {
            Fault::new("the XML is not well-formed", FIX_ADVICE).with_value(&other.to_string())
        }
    };
    fault.into()
}
