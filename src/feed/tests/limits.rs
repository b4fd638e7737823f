//! Input past a limit is refused without being read to its end.

use super::*;
use crate::feed::limits::{MAX_ATTRIBUTES, MAX_DEPTH, MAX_PIECE_BYTES};

/// The fault of a file that goes on for ever, so that only a limit can end it.
fn endless(start: &str, filler: u8, max_size: Option<u64>) -> Fault {
    let source = Cursor::new(start.to_owned()).chain(io::repeat(filler));
    let options = Options { max_size, ..OPTIONS };
    Outcome::of(Reader::new(source, Catalog::built_in(), &options)).fault.unwrap()
}

#[test]
fn no_piece_is_buffered_without_end() {
    for start in ["<a b=\"", "<a", "</a", "<!--", "<![CDATA[", "<?a ", "<!DOCTYPE a [", "a", "&"] {
        let fault = endless(&format!("<spocosy>\n{start}"), b'\n', None);
        assert!(fault.cause.contains("limit of 4.0 MiB"), "{start}: {fault}");
        assert_eq!(fault.line, Some(2));
    }
    assert!(endless("", b'x', None).cause.contains("plain text"));
}

#[test]
fn a_tag_may_be_as_large_as_the_limit() {
    let frame = "<image id=\"1\" value=\"\"/>".len();
    let image = |size| feed(&format!("<image id=\"1\" value=\"{}\"/>", "A".repeat(size - frame)));
    assert_eq!(read(image(MAX_PIECE_BYTES)).records().len(), 1);
    assert!(read(image(MAX_PIECE_BYTES + 1)).fault.unwrap().cause.contains("limit"));
}

#[test]
fn blanks_between_tags_count_only_toward_the_files_size() {
    let fault = endless("<spocosy>", b' ', Some(MAX_PIECE_BYTES as u64 + 100_000));
    assert!(fault.cause.contains("push.max_size"), "{fault}");
    assert!(fault.advice.contains("feedkeeper import"));
}

#[test]
fn the_size_limit_applies_after_decompression() {
    let file = feed(&" ".repeat(50_000));
    let within = |max_size: usize| {
        let options = Options { max_size: Some(max_size as u64), ..OPTIONS };
        read_with(gzip(&file), Catalog::built_in(), &options).fault.is_none()
    };
    assert!(within(file.len()) && !within(file.len() - 1));
}

#[test]
fn nesting_attributes_and_names_are_limited() {
    let nested = |depth: usize| feed(&("<a>".repeat(depth - 1) + &"</a>".repeat(depth - 1)));
    let wide = |count: usize| {
        let attributes: String = (1..count).map(|index| format!(" a{index}=\"\"")).collect();
        feed(&format!("<sport id=\"1\"{attributes}/>"))
    };
    assert_eq!([read(nested(MAX_DEPTH)).fault, read(wide(MAX_ATTRIBUTES)).fault], [None, None]);
    for (file, cause) in [
        (nested(MAX_DEPTH + 1), "nested deeper"),
        (wide(MAX_ATTRIBUTES + 1), "512 attributes"),
        (feed(&format!("<{}/>", "a".repeat(5000))), "name is longer"),
    ] {
        assert!(read(file).fault.unwrap().cause.contains(cause));
    }
}
