//! Ends a page early, so that no reply pins much memory.

use serde::Serialize;

use super::sql::Snapshot;

const PAGE_BYTES: usize = 1 << 20;
/// Ends a page that reads much and says little, as that of the leaders of many races does.
const PAGE_ROWS: usize = 100_000;

pub struct Pager<T> {
    pub items: Vec<T>,
    bytes: usize,
}

impl<T: Serialize> Pager<T> {
    pub fn new() -> Self {
        Self { items: Vec::new(), bytes: 0 }
    }

    pub fn push(&mut self, item: T) {
        // An item that cannot be written fails when the page is.
        self.bytes += serde_json::to_vec(&item).map_or(0, |json| json.len());
        self.items.push(item);
    }

    pub fn has_room(&self) -> bool {
        self.bytes < PAGE_BYTES
    }

    /// Whether to read no more. Never true of an empty page, which could not say where the next one begins.
    pub fn is_full(&self, snapshot: &Snapshot) -> bool {
        !self.has_room() || snapshot.rows_read() >= PAGE_ROWS && !self.items.is_empty()
    }
}
