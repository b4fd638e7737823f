//! Checks a document's structure: one root, and every element closed in order.

use super::Fault;
use super::limits::MAX_DEPTH;
use super::malformed::{self, FIX_ADVICE, SPLIT_ADVICE};

/// How the error pages of web servers, proxies and PHP begin.
const HTML_ROOTS: [&str; 12] =
    ["html", "head", "body", "title", "meta", "script", "h1", "div", "p", "pre", "br", "b"];

#[derive(Default)]
pub struct Nesting {
    /// The names of the open elements, end to end.
    names: String,
    /// Where each of those names starts, and the line of its tag.
    open: Vec<(usize, u64)>,
    root: Option<String>,
    declared: bool,
}

impl Nesting {
    pub fn root(&self) -> Option<&str> {
        self.root.as_deref()
    }

    pub fn innermost(&self) -> Option<&str> {
        self.open.last().map(|&(start, _)| &self.names[start..])
    }

    pub fn declaration(&mut self) -> Result<(), Fault> {
        if std::mem::replace(&mut self.declared, true) || self.root.is_some() {
            return Err(Fault::new("there is a second or misplaced XML declaration", SPLIT_ADVICE));
        }
        Ok(())
    }

    pub fn doctype(&self, content: &str) -> Result<(), Fault> {
        if self.root.is_some() {
            return Err(Fault::new("there is a DOCTYPE after the feed has begun", SPLIT_ADVICE));
        }
        match content.split_whitespace().next() {
            Some(name) if name.eq_ignore_ascii_case("html") => Err(malformed::web_page()),
            _ => Ok(()),
        }
    }

    pub fn enter(&mut self, name: &str, line: u64) -> Result<(), Fault> {
        if self.open.is_empty() {
            if self.root.is_some() {
                return Err(
                    Fault::new("there is a second root element", SPLIT_ADVICE).with_value(name)
                );
            }
            if HTML_ROOTS.iter().any(|html| html.eq_ignore_ascii_case(name)) {
                return Err(malformed::web_page());
            }
            self.root = Some(name.to_owned());
        }
        if self.open.len() == MAX_DEPTH {
            let cause = format!("elements are nested deeper than the limit of {MAX_DEPTH}");
            return Err(malformed::over_limit(cause));
        }
        self.open.push((self.names.len(), line));
        self.names.push_str(name);
        Ok(())
    }

    pub fn leave(&mut self, name: &str) -> Result<(), Fault> {
        let value = match self.open.pop() {
            Some((start, _)) if self.names[start..].eq_ignore_ascii_case(name) => {
                self.names.truncate(start);
                return Ok(());
            }
            Some((start, line)) => {
                format!("</{name}> after <{}> on line {line}", &self.names[start..])
            }
            None => format!("</{name}>"),
        };
        Err(Fault::new("an end tag does not match the open element", FIX_ADVICE).with_value(&value))
    }

    /// The fault for text that stands outside the root.
    pub fn stray_text(&self, text: &str) -> Fault {
        match self.root {
            Some(_) => {
                Fault::new("there is text after the feed's end", SPLIT_ADVICE).with_value(text)
            }
            None => malformed::not_xml(text),
        }
    }

    pub fn end(&self) -> Result<(), Fault> {
        match (self.innermost(), &self.root) {
            (Some(name), _) => {
                Err(malformed::cut_short("an element").with_value(&format!("<{name}>")))
            }
            (None, None) => Err(Fault::new(
                "the file is empty: it has no XML element",
                malformed::RESEND_ADVICE,
            )),
            (None, Some(_)) => Ok(()),
        }
    }
}
