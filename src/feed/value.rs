//! Types a value by its column, and refuses what the column could not hold unchanged.

use jiff::tz::TimeZone;

use super::{Fault, number, time};
use crate::catalog::{Catalog, Column, DEL, ID, Kind, Limit, Table, Value};

/// `None` means that the attribute counts as absent.
pub fn read(
    table: &Table,
    position: usize,
    text: &str,
    zone: &TimeZone,
) -> Result<Option<Value>, Fault> {
    let column = &table.columns[position];
    let trimmed = text.trim();
    let value = match (position, column.kind) {
        (ID | DEL, _) if trimmed.is_empty() => return Ok(None),
        (ID, _) => Value::Integer(number::integer(trimmed)?),
        (DEL, _) => read_del(trimmed)?,
        (_, Kind::Text) => Value::Text(text.into()),
        _ if trimmed.is_empty() => Value::Null,
        (_, Kind::Integer) => Value::Integer(number::integer(trimmed)?),
        (_, Kind::Decimal) => Value::Decimal(number::decimal(trimmed)?),
        (_, Kind::DateTime) => time::date_time(trimmed, zone)?.map_or(Value::Null, Value::Text),
        (_, Kind::Date) => time::date(trimmed, zone)?.map_or(Value::Null, Value::Text),
    };
    fit(value, &column.limit).map(Some).map_err(|cause| too_narrow(cause, table, column, text))
}

fn read_del(text: &str) -> Result<Value, Fault> {
    match ["no", "yes"].into_iter().find(|answer| answer.eq_ignore_ascii_case(text)) {
        Some(answer) => Ok(Value::Text(answer.into())),
        None => {
            Err(Fault::new("del is neither yes nor no", "Write yes or no, and retry the file."))
        }
    }
}

/// The value as the column would hold it, or the reason why it cannot.
fn fit(value: Value, limit: &Limit) -> Result<Value, String> {
    match (limit, &value) {
        (Limit::Characters(max), Value::Text(text))
            if text.len() > *max && text.chars().count() > *max =>
        {
            Err(format!("the text is too long for the column's {max} characters"))
        }
        (Limit::DecimalPlaces(max), Value::Decimal(number))
            if number::decimal_places(*number) > *max =>
        {
            Err(format!("the number has more than the column's {max} decimal places"))
        }
        (Limit::Choices(members), Value::Text(text)) => enum_member(members, text.trim()),
        _ => Ok(value),
    }
}

fn enum_member(members: &[String], text: &str) -> Result<Value, String> {
    fn folded(text: &str) -> impl Iterator<Item = char> {
        text.chars().flat_map(char::to_lowercase)
    }
    let exact = members.iter().find(|member| *member == text);
    match exact.or_else(|| members.iter().find(|member| folded(member).eq(folded(text)))) {
        Some(member) => Ok(Value::Text(member.into())),
        None if text.is_empty() => Ok(Value::Null),
        None => Err("the value is not among the members of the column's ENUM".to_owned()),
    }
}

/// `schema widen` goes as far as the built-in catalog. A value beyond that needs its column named,
/// and so gets another cause.
fn too_narrow(cause: String, table: &Table, column: &Column, text: &str) -> Fault {
    if !table.can_be_widened {
        let advice =
            "SQLite cannot widen a column. Correct or shorten the value, and retry the file.";
        return Fault::new(cause, advice);
    }
    let (catalog, table, name) = (Catalog::built_in(), &table.name, &column.name);
    let built_in = catalog.named(table).and_then(|it| it.columns.get(it.position(name)?));
    let widest = built_in.map(|built_in| &built_in.limit);
    if widest.is_some_and(|widest| fit(Value::Text(text.into()), widest).is_ok()) {
        let advice = "Run `feedkeeper schema widen --apply`. It makes room, and retries the files.";
        return Fault::new(cause, advice);
    }
    let cause = match (&column.limit, widest) {
        (Limit::Characters(has), Some(Limit::Characters(widest))) if has < widest => {
            format!("{cause}, and also for the {widest} that widening gives")
        }
        _ => cause,
    };
    let advice = format!(
        "If the value is wrong, correct it and retry the file. If not, run \
         `feedkeeper schema widen --apply {table}.{name}`. It makes room, and retries the files."
    );
    Fault::new(cause, advice)
}
