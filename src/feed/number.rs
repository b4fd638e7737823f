//! Reads numbers. Only a point marks decimals, and nothing groups digits.

use std::num::IntErrorKind::{NegOverflow, PosOverflow};

use super::Fault;

const CORRECT_ADVICE: &str = "Correct the value and retry the file.";

pub fn integer(text: &str) -> Result<i64, Fault> {
    let whole = text.parse().or_else(|error| match text.split_once('.') {
        // `5.0` is 5, but `5.000` is five thousand in half of Europe.
        Some((whole, zeros)) if zeros.len() != 3 && zeros.bytes().all(|byte| byte == b'0') => {
            whole.parse()
        }
        _ => Err(error),
    });
    whole.map_err(|error: std::num::ParseIntError| match error.kind() {
        PosOverflow | NegOverflow => {
            Fault::new("the number is out of range for 64 bits", CORRECT_ADVICE)
        }
        _ => Fault::new(
            "the value is not a whole number",
            "Write it with digits only, as in 1234, and retry the file.",
        ),
    })
}

pub fn decimal(text: &str) -> Result<f64, Fault> {
    // Rust would also read `NaN` and `inf`, which no engine stores.
    let numeric = |byte| matches!(byte, b'0'..=b'9' | b'.' | b'+' | b'-' | b'e' | b'E');
    let Some(number) = text.parse::<f64>().ok().filter(|_| text.bytes().all(numeric)) else {
        let cause = match text.contains(',') {
            true => "the number has a comma, which could mark decimals or thousands",
            false => "the value is not a number",
        };
        let advice = "Write it with digits and a decimal point, as in 1234.5, and retry the file.";
        return Err(Fault::new(cause, advice));
    };
    if number.is_normal() {
        return Ok(number);
    }
    let mut digits = text.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    if digits.any(|digit| matches!(digit, b'1'..=b'9')) {
        return Err(Fault::new("the number is out of range for a double", CORRECT_ADVICE));
    }
    // Engines disagree on whether zero has a sign.
    Ok(0.0)
}

/// The decimals that storing the number needs: `2.50` has one.
pub fn decimal_places(number: f64) -> usize {
    number.to_string().split_once('.').map_or(0, |(_, places)| places.len())
}
