//! Builds and parses file names, and sorts files by them.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

const PUSH_PREFIX: &str = "push-";
const ARRIVED_PREFIX: &str = "arrived-";
pub(super) const SKIPPED: &str = ".skipped";
pub(super) const RETRY_PREFIX: &str = "retry-";
pub(super) const REASON_SUFFIX: &str = ".reason.txt";
/// File systems allow 255 bytes, and a name must leave room for that of its reason.
const MAX_NAME_BYTES: usize = 255 - REASON_SUFFIX.len();

/// Whether this is a feed file's name. Dot files are other programs' work in progress.
pub(super) fn is_feed(name: &OsStr) -> bool {
    !name.as_bytes().starts_with(b".") && extension_length(name.as_bytes()) > 0
}

/// Whether `name` can only mean a feed file directly inside a folder.
pub(super) fn is_plain_feed(name: &str) -> bool {
    is_feed(name.as_ref()) && !name.contains(['/', '\0'])
}

fn extension_length(name: &[u8]) -> usize {
    let ends_in = |extension: &&str| {
        name[name.len().saturating_sub(extension.len())..]
            .eq_ignore_ascii_case(extension.as_bytes())
    };
    [".xml", ".xml.gz"].into_iter().find(ends_in).map_or(0, str::len)
}

/// The stem, and the feed extension with its dot.
pub(super) fn split(name: &str) -> (&str, &str) {
    name.split_at(name.len() - extension_length(name.as_bytes()))
}

/// A feed file's name once it is uncompressed.
pub(super) fn without_gz(name: &str) -> &str {
    let (stem, extension) = split(name);
    &name[..stem.len() + extension.len().min(".xml".len())]
}

/// The name as text, with each byte that is not UTF-8 written as `%XX`.
pub(super) fn escaped(name: &OsStr) -> String {
    let mut text = String::with_capacity(name.len());
    for chunk in name.as_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(
            chunk.invalid().iter().map(|byte| percent_encoding::percent_encode_byte(*byte)),
        );
    }
    text
}

/// Fixed in width, so that the order of the text is the order of time.
pub(super) fn format_time(time: Timestamp) -> String {
    let time = Offset::UTC.to_datetime(time);
    format!("{}.{:06}Z", time.strftime("%Y%m%dT%H%M%S"), time.subsec_nanosecond() / 1000)
}

pub(super) fn push_name(arrived: Timestamp, gzip: bool) -> String {
    format!("{PUSH_PREFIX}{}.xml{}", format_time(arrived), if gzip { ".gz" } else { "" })
}

/// When the push of this name arrived; `None` for any other name.
pub(super) fn push_time(name: &str) -> Option<Timestamp> {
    split(name).0.strip_prefix(PUSH_PREFIX)?.parse().ok()
}

/// When a file came to the inbox, if its name says so. That of a retry does not.
pub(super) fn named_time(name: &str) -> Option<Timestamp> {
    push_time(name).or_else(|| Some(time_after(ARRIVED_PREFIX, name)?.0))
}

/// The arrival in a name that we gave. A push that someone has renamed has none.
pub(super) fn arrival(name: &str) -> Option<Timestamp> {
    let own = name.trim_start_matches(RETRY_PREFIX);
    if let Some((time, _)) = time_after(ARRIVED_PREFIX, own) {
        return Some(time);
    }
    let (time, rest) = time_after(PUSH_PREFIX, split(own).0)?;
    let is_namesake =
        || rest.strip_prefix('-').is_some_and(|it| it.starts_with(&format_time(time)));
    (rest.is_empty() || own != name || rest.starts_with(SKIPPED) || is_namesake()).then_some(time)
}

/// The time that follows `prefix`, and the rest of the name.
fn time_after<'a>(prefix: &str, name: &'a str) -> Option<(Timestamp, &'a str)> {
    let rest = name.strip_prefix(prefix)?;
    let (time, rest) = rest.split_at(rest.find('Z')? + 1);
    Some((time.parse().ok()?, rest))
}

/// `name` with this arrival, in microseconds since 1970.
pub(super) fn with_arrival(name: &str, microsecond: i64) -> String {
    let time = Timestamp::from_microsecond(microsecond).unwrap_or_default();
    if arrival(name) == Some(time) {
        return name.to_owned();
    }
    let own = without_arrival(name);
    let (retry, own) = own.split_at(own.len() - own.trim_start_matches(RETRY_PREFIX).len());
    format!("{retry}{ARRIVED_PREFIX}{}-{own}", format_time(time))
}

/// The name that a dropped file had in the inbox.
pub(super) fn without_arrival(name: &str) -> String {
    let (retry, own) = name.split_at(name.len() - name.trim_start_matches(RETRY_PREFIX).len());
    let rest = time_after(ARRIVED_PREFIX, own).and_then(|(_, rest)| rest.strip_prefix('-'));
    format!("{retry}{}", rest.unwrap_or(own))
}

/// What stays of a name when the file is unpacked or retried.
pub(super) fn lasting_stem(name: &str) -> String {
    /// A long name loses its end to make room for prefixes and tags, but never this much.
    const KEPT_BYTES: usize = 160;
    let stem = split(name).0.trim_start_matches(RETRY_PREFIX);
    let own = without_arrival(stem);
    stem[..stem.len() - own.len() + own.floor_char_boundary(KEPT_BYTES)].to_owned()
}

/// The [`lasting_stem`] of a name, also as it was before it got an arrival or a namesake's time.
pub(super) fn earlier_stems(name: &str) -> Vec<String> {
    let stem = lasting_stem(name);
    let is_time = |at: &usize| time_after("-", &stem[*at..]).is_some();
    let tags = stem.match_indices('-').map(|(at, _)| at).filter(is_time);
    let untagged = tags.map(|at| &stem[..at]).filter(|it| !["push", "arrived"].contains(it));
    let stems = untagged.chain([&*stem]).flat_map(|it| [it.to_owned(), without_arrival(it)]);
    let mut stems: Vec<_> = stems.collect();
    stems.dedup();
    stems
}

pub(super) fn is_skipped(name: &str) -> bool {
    name.contains(SKIPPED)
}

/// The date that a day's folder is named after.
pub(super) fn date(name: &str) -> Option<Date> {
    name.parse::<Date>().ok().filter(|date| date.to_string() == name)
}

/// The id in a name that the provider's kit gave.
pub(super) fn kit_number(name: &str) -> Option<u64> {
    name.starts_with(|first: char| first.is_ascii_digit()).then(|| split(name).0.parse().ok())?
}

/// Names to try for a file, best first: its own, then with `tag`, then numbered as well.
pub(super) fn candidates(name: &str, tag: impl Fn() -> String) -> impl Iterator<Item = String> {
    let (stem, extension) = split(name);
    (0u32..).map(move |attempt| {
        let ending = match attempt {
            0 => extension.to_owned(),
            1 => format!("-{}{extension}", tag()),
            _ => format!("-{}-{attempt}{extension}", tag()),
        };
        format!("{}{ending}", &stem[..stem.floor_char_boundary(MAX_NAME_BYTES - ending.len())])
    })
}

/// The kit's files by id, then everything else by time.
pub fn arrival_order(a: (&str, Timestamp), b: (&str, Timestamp)) -> Ordering {
    let rank = |name| kit_number(name).map_or((true, 0), |number| (false, number));
    rank(a.0).cmp(&rank(b.0)).then(a.1.cmp(&b.1)).then_with(|| natural_order(a.0, b.0))
}

/// Compares runs of digits as numbers, so that `part9` comes before `part10`.
pub(super) fn natural_order(a: &str, b: &str) -> Ordering {
    fn pieces(name: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
        name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|piece| {
            let zeros = piece.iter().take_while(|byte| **byte == b'0').count();
            let class = if piece[0].is_ascii_digit() { b'0' } else { piece[0] };
            (class, piece.len() - zeros, &piece[zeros..])
        })
    }
    pieces(a).cmp(pieces(b)).then_with(|| a.cmp(b))
}
