//! Reads ISO 8601 times into the one form that every engine stores alike. `None` is NULL.

use std::ops::RangeInclusive;

use compact_str::{CompactString, ToCompactString};
use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};

use super::Fault;

/// What MySQL's DATETIME promises to hold.
const YEARS: RangeInclusive<i16> = 1000..=9999;
/// Seconds from UTC. Beyond it, `18:30-20:00` is a period and no offset.
const MAX_OFFSET_SECONDS: i32 = 14 * 3600;
/// MySQL's zero date, and the two ways in which PHP prints it.
const ZERO_DATES: [&str; 3] = ["0000-00-00", "-0001-11-30", "-001-11-30"];
const FORMAT_ADVICE: &str = "Write it as YYYY-MM-DD or YYYY-MM-DD HH:MM:SS, and retry the file.";

/// As `YYYY-MM-DD HH:MM:SS` in `zone`. A fraction of a second is dropped.
pub fn date_time(text: &str, zone: &TimeZone) -> Result<Option<CompactString>, Fault> {
    if is_canonical(text) {
        return Ok(Some(text.into()));
    }
    let Some((written, offset)) = parse(text)? else { return Ok(None) };
    Ok(Some(in_zone(written, offset, zone)?.strftime("%Y-%m-%d %H:%M:%S").to_compact_string()))
}

/// The zone's offset in seconds, for a time in the hour that repeats when daylight saving time
/// ends. `None` unless the text has its own offset, which tells the two hours apart.
pub fn offset_in_repeated_hour(text: &str, zone: &TimeZone) -> Option<i32> {
    if is_canonical(text) {
        return None;
    }
    let (written, offset) = parse(text).ok()??;
    let instant = offset?.to_timestamp(written).ok()?;
    let is_repeated = zone.to_ambiguous_timestamp(zone.to_datetime(instant)).is_ambiguous();
    is_repeated.then(|| zone.to_offset(instant).seconds())
}

/// As `YYYY-MM-DD`. Only midnight, as written or in `zone`, can go without its time of day.
pub fn date(text: &str, zone: &TimeZone) -> Result<Option<CompactString>, Fault> {
    let Some((written, offset)) = parse(text)? else { return Ok(None) };
    let moment = in_zone(written, offset.filter(|_| written.time() != Time::midnight()), zone)?;
    if moment.time() != Time::midnight() {
        let advice = "Remove the time of day and retry the file.";
        return Err(Fault::new("the value has a time of day, but the column holds a date", advice));
    }
    Ok(Some(moment.date().to_compact_string()))
}

/// Nearly every record has such a time, so it is worth recognising without parsing and printing.
fn is_canonical(text: &str) -> bool {
    const SHAPE: &[u8] = b"0000-00-00 00:00:00";
    let bytes = text.as_bytes();
    let fits = |(byte, shape): (&u8, &u8)| byte == shape || *shape == b'0' && byte.is_ascii_digit();
    if bytes.len() != SHAPE.len() || !bytes.iter().zip(SHAPE).all(fits) {
        return false;
    }
    let pair = |at: usize| ((bytes[at] - b'0') * 10 + (bytes[at + 1] - b'0')).cast_signed();
    let year = i16::from(pair(0)) * 100 + i16::from(pair(2));
    YEARS.contains(&year)
        && DateTime::new(year, pair(5), pair(8), pair(11), pair(14), pair(17), 0).is_ok()
}

/// Allows any offset, because PHP adds that of its own zone.
fn is_zero_date(text: &str) -> bool {
    ZERO_DATES.iter().find_map(|date| text.strip_prefix(date)).is_some_and(|rest| {
        let rest = rest.trim_end_matches("UTC").trim_end_matches("GMT");
        let (time, offset) = rest.split_once(['+', '-']).unwrap_or((rest, ""));
        time.bytes().all(|byte| b"0:. TZ".contains(&byte))
            && offset.bytes().all(|byte| byte.is_ascii_digit() || byte == b':')
    })
}

fn parse(text: &str) -> Result<Option<(DateTime, Option<Offset>)>, Fault> {
    if text.is_empty() || is_zero_date(text) {
        return Ok(None);
    }
    // Databases print a space before the offset, which ISO 8601 does not have.
    let joined = match text.rsplit_once(' ') {
        Some((time, "UTC" | "GMT" | "Z")) => format!("{time}Z"),
        Some((time, offset)) if offset.starts_with(['+', '-']) => format!("{time}{offset}"),
        _ => text.to_owned(),
    };
    let pieces = Pieces::parse(&joined).map_err(|_| unreadable(text))?;
    let offset = pieces.to_numeric_offset();
    let is_zone = |offset: Offset| offset.seconds().abs() <= MAX_OFFSET_SECONDS;
    if !offset.map_or(pieces.time_zone_annotation().is_none(), is_zone) {
        return Err(unreadable(text));
    }
    Ok(Some((pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight())), offset)))
}

fn in_zone(written: DateTime, offset: Option<Offset>, zone: &TimeZone) -> Result<DateTime, Fault> {
    let moment = match offset {
        Some(offset) => {
            // Timestamps end a day before dates do, and 9999-12-31 is a common "for ever".
            let instant = offset.to_timestamp(written).unwrap_or(Timestamp::MAX);
            written.checked_add(zone.to_offset(instant).duration_since(offset)).ok()
        }
        None => Some(written),
    };
    moment.filter(|moment| YEARS.contains(&moment.year())).ok_or_else(|| {
        let advice = "Correct the value, or leave it empty if it is unknown, and retry the file.";
        Fault::new("the time is out of range: years run from 1000 to 9999", advice)
    })
}

fn unreadable(text: &str) -> Fault {
    let digits = text.split(|next: char| !next.is_ascii_digit()).map(str::len);
    let cause = match digits.take(3).collect::<Vec<_>>()[..] {
        [1 | 2, 1 | 2, 2 | 4] => "the order of day, month and year is ambiguous",
        [4, 2, 2] if text.as_bytes()[4] == b'-' => {
            "there is no such date or time, or it is not written as in ISO 8601"
        }
        _ => "the value is not an ISO 8601 date or time",
    };
    Fault::new(cause, FORMAT_ADVICE)
}
