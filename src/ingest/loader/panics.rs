//! Keeps a panic in the parser to the file that caused it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::feed::{Fault, Item, ReadError, Reader};

pub const CRASH_ADVICE: &str = "This is a bug in feedkeeper. Report it with this file, and run \
                                `feedkeeper errors retry` once it is fixed.";

/// Runs `read`, which must share nothing that it changes with the reading of other files.
pub fn catch_panic<T>(read: impl FnOnce() -> Result<T, ReadError>) -> Result<T, ReadError> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
        let fault = Fault::new("the parser panicked on this file", CRASH_ADVICE);
        Err(fault.with_value(text.unwrap_or_default()).into())
    })
}

/// The next item. After an error the reader must be dropped.
pub fn next_item(reader: &mut Reader) -> Result<Option<Item>, ReadError> {
    catch_panic(|| {
        let item = reader.next().transpose()?;
        #[cfg(debug_assertions)]
        item.iter().for_each(sabotage);
        Ok(item)
    })
}

/// No file is known to crash the parser, so a debug build lets the tests make one.
#[cfg(debug_assertions)]
fn sabotage(item: &Item) {
    static IS_ON: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| std::env::var_os("FEEDKEEPER_TEST_SABOTAGE").is_some());
    let (true, Item::Record(record)) = (*IS_ON, item) else { return };
    for text in record.values.iter().flatten().filter_map(|value| value.as_text()) {
        match text {
            "sabotage: panic" => panic!("sabotaged"),
            "sabotage: abort" => std::process::abort(),
            "sabotage: hoard" => drop(std::hint::black_box(vec![0u8; 4 << 30])),
            "sabotage: spin" => loop {
                std::hint::spin_loop();
            },
            "sabotage: block" => loop {
                std::thread::park();
            },
            _ => {}
        }
    }
}
