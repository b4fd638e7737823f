//! A set of file names that takes eight bytes for each, because a backlog can have millions.
//!
//! It holds keyed hashes. Among a million names, two collide once in 30 million sets. The second
//! file then waits until the first has left the inbox.

use std::hash::{BuildHasher, RandomState};

use parking_lot::Mutex;

/// Keeps each sorted vector short enough to insert into. A hash table would take twice the memory.
const SHARDS: usize = 256;

#[derive(Debug)]
pub struct NameSet {
    hasher: RandomState,
    shards: Vec<Mutex<Vec<u64>>>,
}

impl Default for NameSet {
    fn default() -> Self {
        Self { hasher: RandomState::new(), shards: (0..SHARDS).map(|_| Mutex::default()).collect() }
    }
}

impl NameSet {
    pub fn contains(&self, name: &str) -> bool {
        self.search(name, |_, _, found| found.is_ok())
    }

    /// False if the set had the name already.
    pub fn insert(&self, name: &str) -> bool {
        self.search(name, |shard, hash, found| found.map_err(|at| shard.insert(at, hash)).is_err())
    }

    pub fn remove(&self, name: &str) {
        self.search(name, |shard, _, found| {
            if let Ok(at) = found {
                shard.remove(at);
            }
            if shard.is_empty() {
                shard.shrink_to_fit();
            }
        });
    }

    fn search<T>(
        &self,
        name: &str,
        then: impl FnOnce(&mut Vec<u64>, u64, Result<usize, usize>) -> T,
    ) -> T {
        let hash = self.hasher.hash_one(name);
        let mut shard = self.shards[hash as usize % SHARDS].lock();
        let found = shard.binary_search(&hash);
        then(&mut shard, hash, found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_what_was_inserted_and_not_removed() {
        let (set, names) = (NameSet::default(), || (0..5000).map(|at| (at, format!("{at}.xml"))));
        assert!(names().all(|(_, name)| set.insert(&name) && !set.insert(&name)));
        names().step_by(3).for_each(|(_, name)| set.remove(&name));
        assert!(names().all(|(at, name)| set.contains(&name) == (at % 3 != 0)));
    }
}
