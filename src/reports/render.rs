//! Renders a query's result as RSS 2.0 and as JSON.

use std::io;

use indexmap::IndexMap;
use jiff::civil::DateTime;
use jiff::fmt::rfc2822;
use jiff::{Timestamp, ZonedDateTime};
use quick_xml::Writer;
use quick_xml::escape::partial_escape;
use quick_xml::events::{BytesDecl, BytesText, Event};
use serde::Serialize;

use super::sql::QueryResult;
use crate::catalog::Value;
use crate::config::Report;
use crate::db::Row;

/// Columns that have their own RSS element. Without a description, the others are listed as one.
const ITEM_COLUMNS: [&str; 5] = ["id", "title", "link", "description", "published"];

/// A published file without the line that holds the time of its run.
pub fn without_run_time(content: &[u8]) -> Vec<u8> {
    let is_run_time = |line: &&[u8]| {
        let line = line.trim_ascii_start();
        line.starts_with(b"\"published_at\":") || line.starts_with(b"<lastBuildDate>")
    };
    let mut lines: Vec<_> = content.split_inclusive(|byte| *byte == b'\n').collect();
    // Only the first one, because a query may have a column of that name.
    if let Some(at) = lines.iter().position(is_run_time) {
        lines.remove(at);
    }
    lines.concat()
}

pub(super) fn json(
    report: &Report,
    result: &QueryResult,
    now: &ZonedDateTime,
) -> io::Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Document<'a> {
        name: &'a str,
        title: &'a str,
        published_at: Timestamp,
        rows: Vec<IndexMap<&'a String, &'a Value>>,
    }
    let rows = result.rows.iter().map(|row| result.columns.iter().zip(&row.0).collect()).collect();
    let document =
        Document { name: &report.name, title: title(report), published_at: now.timestamp(), rows };
    let mut json = serde_json::to_vec_pretty(&document)?;
    json.push(b'\n');
    Ok(json)
}

pub(super) fn rss(
    report: &Report,
    link: &str,
    result: &QueryResult,
    now: &ZonedDateTime,
) -> io::Result<Vec<u8>> {
    let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    writer.create_element("rss").with_attribute(("version", "2.0")).write_inner_content(|rss| {
        rss.create_element("channel").write_inner_content(|channel| {
            element(channel, "title", title(report))?;
            element(channel, "link", link)?;
            element(channel, "description", &partial_escape(title(report)))?;
            element(channel, "lastBuildDate", &rfc2822::to_string(now).map_err(io::Error::other)?)?;
            element(channel, "ttl", &report.every.as_secs().div_ceil(60).to_string())?;
            result.rows.iter().try_for_each(|row| {
                let write = |item: &mut _| write_item(item, report, &result.columns, row, now);
                channel.create_element("item").write_inner_content(write).map(drop)
            })
        })?;
        Ok(())
    })?;
    Ok([writer.into_inner(), b"\n".into()].concat())
}

fn write_item(
    item: &mut Writer<Vec<u8>>,
    report: &Report,
    columns: &[String],
    row: &Row,
    now: &ZonedDateTime,
) -> io::Result<()> {
    let cells = || columns.iter().zip(&row.0).filter(|(_, value)| **value != Value::Null);
    let cell = |name: &str| {
        Some(cells().find(|(column, _)| column.eq_ignore_ascii_case(name))?.1.to_string())
    };
    let title = cell("title").or_else(|| cell("name")).unwrap_or_else(|| row.value(0).to_string());
    element(item, "title", &title)?;
    // A reader would follow a `javascript:` link.
    if let Some(link) =
        cell("link").filter(|link| link.starts_with("https://") || link.starts_with("http://"))
    {
        element(item, "link", &link)?;
    }
    let description = cell("description").unwrap_or_else(|| {
        let others = cells()
            .filter(|(column, _)| !ITEM_COLUMNS.iter().any(|it| it.eq_ignore_ascii_case(column)));
        others.map(|(column, value)| format!("{column}: {value}")).collect::<Vec<_>>().join(", ")
    });
    // Readers take a description for HTML, so it is escaped for that as well as for XML.
    element(item, "description", &partial_escape(&description))?;
    if let Some(id) = cell("id") {
        let guid = item.create_element("guid").with_attribute(("isPermaLink", "false"));
        guid.write_text_content(BytesText::new(&legal_in_xml(&format!("{}:{id}", report.name))))?;
    }
    let published = cell("published").and_then(|time| time.parse::<DateTime>().ok());
    let published = published.and_then(|time| time.to_zoned_datetime(now.time_zone().clone()).ok());
    match published.and_then(|time| rfc2822::to_string(&time).ok()) {
        Some(published) => element(item, "pubDate", &published),
        None => Ok(()),
    }
}

fn title(report: &Report) -> &str {
    report.title.as_ref().unwrap_or(&report.name)
}

fn element(writer: &mut Writer<Vec<u8>>, name: &str, text: &str) -> io::Result<()> {
    writer.create_element(name).write_text_content(BytesText::new(&legal_in_xml(text))).map(drop)
}

/// Replaces the characters that XML forbids even when escaped. One would invalidate the file.
fn legal_in_xml(text: &str) -> String {
    let is_illegal = |it| matches!(it, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    text.replace(is_illegal, "\u{fffd}")
}
