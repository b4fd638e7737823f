//! Seeded mutations of the samples. `FUZZ_CASES=1000000 cargo test feed::tests::fuzz` runs more.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::samples::{GOOD, sample};
use super::*;
use crate::feed::{EXTRACT_FIRST_LINE, extract};
use crate::util::test_hooks;

/// About a second in a debug build.
const QUICK_CASES: u64 = 500;
/// What means something to XML, a decoder or a value, separated by `|`.
const TOKENS: &str = "<|>|/>|</|\"|'|=|&|;|&#|&#x0;|&amp;|<!--|-->|<!|<![CDATA[|]]>|<?|?>|[|]|\
    <?xml version='1.0' encoding='UTF-16'?>|<!DOCTYPE a [|<!ENTITY |<a>|</a>|<a b='c'/>| id='1'|\
    :|a:| xmlns:a='b'| a:b='c'|\r|\n|\t| |\0|\u{feff}|😀|İ|-|+|.|e999|T|Z|+25:59|0000-00-00|9999";

fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let at = rng.usize(..=bytes.len());
    let end = (at + rng.usize(1..40)).min(bytes.len());
    let tokens: Vec<_> = TOKENS.split('|').collect();
    let token = tokens[rng.usize(..tokens.len())].as_bytes();
    let (range, replacement) = match rng.u8(..12) {
        0 => (at..bytes.len(), Vec::new()),
        1 => (at..end, Vec::new()),
        2 => (at..at, bytes[at..end].to_vec()),
        3 => (at..end.min(at + 1), vec![rng.u8(..)]),
        4 => (at..end, token.to_vec()),
        5 | 6 => (at..at, token.to_vec()),
        // Damage at the edge of a tag or a value more often leaves the rest readable.
        _ => {
            let edge = bytes[at..].iter().position(|byte| b"\">".contains(byte));
            let at = edge.map_or(at, |edge| at + edge + rng.usize(..2));
            (at..at, token.to_vec())
        }
    };
    bytes.splice(range, replacement);
}

fn damaged_file(samples: &[Vec<u8>], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = samples[rng.usize(..samples.len())].clone();
    for _ in 0..rng.u8(1..4) {
        mutate(&mut bytes, rng);
    }
    match rng.u8(..10) {
        0 => bytes = gzip(bytes),
        1 => bytes = utf16(&String::from_utf8_lossy(&bytes), u16::to_le_bytes),
        _ => return bytes,
    }
    if rng.bool() {
        mutate(&mut bytes, rng);
    }
    bytes
}

fn ordinal(item: &Item) -> u64 {
    match item {
        Item::Record(record) => record.ordinal,
        Item::Bad(bad) => bad.ordinal,
    }
}

/// The item as it must read from place `index` of an extract.
fn moved(item: &Item, index: u64) -> Item {
    let line = EXTRACT_FIRST_LINE + index;
    let mut item = item.clone();
    match &mut item {
        Item::Record(record) => (record.ordinal, record.line) = (index, line),
        Item::Bad(bad) => {
            // An extract has other offsets, and spaces for the line breaks in a value.
            let moved = |fault: &Fault| {
                let mut fault =
                    Fault { line: Some(line), offset: None, length: 0, ..fault.alone() };
                for text in [&mut fault.value, &mut fault.id].into_iter().flatten() {
                    *text = text.replace('\n', " ");
                }
                fault
            };
            let others = bad.fault.others.iter().map(moved).collect();
            (bad.ordinal, bad.fault) = (index, Fault { others, ..moved(&bad.fault) });
        }
    }
    item
}

fn check(bytes: &[u8], rng: &mut Rng) {
    let outcome = read(bytes);
    let trickled = read_in_steps(bytes, rng.usize(1..200));
    assert_eq!(trickled.fault.is_some(), outcome.fault.is_some());
    if outcome.fault.is_none() {
        assert_eq!(trickled, outcome);
    }
    if let Some(fault) = outcome.first_fault() {
        assert!(!fault.to_string().contains(char::is_control));
        assert_eq!(Fault::from_reason(&fault.reason()).unwrap().cause, fault.cause);
        assert!(lines_around(bytes, &fault, 2).len() <= 5);
    }
    if outcome.fault.is_none() {
        let ordinals: BTreeSet<u64> = outcome.items.iter().map(ordinal).collect();
        let again = read(extract(bytes, &OPTIONS, &ordinals).unwrap());
        let in_place = |items: &[Item]| -> Vec<_> {
            items.iter().zip(0..).map(|(i, at)| moved(i, at)).collect()
        };
        assert!(again.items.iter().map(ordinal).eq(0..ordinals.len() as u64));
        assert_eq!((in_place(&again.items), again.fault), (in_place(&outcome.items), None));
    }
}

#[test]
fn no_mutation_panics_blames_the_source_or_reads_differently_in_an_extract() {
    let samples = GOOD.map(|(name, _)| sample(name));
    for seed in test_hooks::fuzz_seeds(QUICK_CASES) {
        let mut rng = Rng::with_seed(seed);
        let bytes = damaged_file(&samples, &mut rng);
        let passed = std::panic::catch_unwind(|| check(&bytes, &mut Rng::with_seed(seed))).is_ok();
        assert!(passed, "seed {seed}: {}", bytes.escape_ascii());
    }
}
