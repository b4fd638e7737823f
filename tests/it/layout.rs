//! The order of the top-level modules, which `src/lib.rs` declares.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

/// Each module's level: which group of `mod` lines it is in.
fn levels(lib: &str) -> BTreeMap<&str, usize> {
    let groups = lib.split("\n\n").enumerate().flat_map(|(level, group)| {
        let names = group.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
        names.map(move |name| (name, level))
    });
    groups.collect()
}

/// The first segment of every path in `source` that starts with `root`, within braces too.
fn modules_named<'a>(source: &'a str, root: &str) -> Vec<&'a str> {
    let first_word = |path: &'a str| {
        path.trim_start().split(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap()
    };
    let mut named = Vec::new();
    for path in source.split(root).skip(1) {
        let Some(group) = path.strip_prefix('{') else {
            named.push(first_word(path));
            continue;
        };
        let mut depth = 0;
        let items = group.split(';').next().unwrap().split(|it| {
            depth += i32::from(it == '{') - i32::from(it == '}');
            it == ',' && depth == 0
        });
        named.extend(items.map(first_word));
    }
    named
}

#[test]
fn a_module_imports_only_from_lower_levels() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = fs::read_to_string(src.join("lib.rs")).unwrap();
    let (levels, mut wrong, mut checked) = (levels(&lib), Vec::new(), 0);
    for file in WalkDir::new(&src).into_iter().map(|entry| entry.unwrap().into_path()) {
        let relative = file.strip_prefix(&src).unwrap().to_str().unwrap();
        let Some(path) = relative.strip_suffix(".rs").filter(|it| !["lib", "main"].contains(it))
        else {
            continue;
        };
        let segments: Vec<_> = path.split('/').filter(|segment| *segment != "mod").collect();
        let source = fs::read_to_string(&file).unwrap();
        // That many steps up is the crate's root too, outside an inline test module.
        let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let from_root = modules_named(code, &"super::".repeat(segments.len()));
        for name in modules_named(&source, "crate::").into_iter().chain(from_root) {
            checked += 1;
            if name != segments[0] && levels.get(name) >= Some(&levels[segments[0]]) {
                wrong.push(format!("{relative} imports {name}"));
            }
        }
    }
    assert!(checked > 500, "only {checked} imports were found");
    assert!(wrong.is_empty(), "against the order in src/lib.rs: {wrong:#?}");
}

#[test]
fn imports_are_found_in_every_form() {
    let source = "use crate::db::{self, Row}; use crate::{app::{App, x}, cli}; crate::feed::f();";
    assert_eq!(modules_named(source, "crate::"), ["db", "app", "cli", "feed"]);
}
