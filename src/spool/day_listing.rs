//! Merges a day's pack and its folder into one list, which has each file once.
//!
//! A file in the folder may have the name of a packed one. If it also has its arrival time and its
//! content, it is a duplicate: packing has yet to delete it. Otherwise it came later, and is listed
//! under the name that it will have in the pack. So readers see the same list at every step of
//! packing.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::members::Archive;
use super::pace::{Pace, Paced};
use super::{ArchivedFile, names};
use crate::feed::{ReadError, Unpacked};

#[derive(Default)]
pub struct DayListing {
    /// In arrival order.
    pub files: Vec<ArchivedFile>,
    /// Files in the folder that are left out, because `files` has them already.
    pub duplicates: Vec<ArchivedFile>,
    /// Why the pack could not be read to its end. None of its files are listed then.
    pub pack_error: Option<ReadError>,
    /// Its feed files have moved to `files`.
    pub(super) pack: Option<Archive>,
}

impl DayListing {
    /// Of namesakes, the first in `loose` keeps the name.
    pub(super) fn of(loose: Vec<ArchivedFile>, pack: Option<&Path>, pace: Pace) -> Self {
        let (mut listing, mut digests) = (Self::default(), HashMap::new());
        if let Some(pack) = pack {
            let seconds: HashSet<_> = loose.iter().map(second).collect();
            let read = Archive::read(pack, pace, |file, content| {
                if let Some(packed) =
                    file.packed.as_ref().filter(|_| seconds.contains(&second(file)))
                {
                    digests.extend(digest(content).ok().map(|digest| (packed.offset, digest)));
                }
            });
            match read {
                Ok(pack) => listing.pack = Some(pack),
                Err(error) => listing.pack_error = Some(error),
            }
        }
        // What cannot be read equals nothing. Whoever needs its content reports the cause.
        let digest_of = |file: &ArchivedFile| match &file.packed {
            Some(packed) => digests.get(&packed.offset).copied(),
            None => File::open(&file.path).and_then(|file| digest(Paced(file, pace))).ok(),
        };
        let is_duplicate = |file: &ArchivedFile, listed: &ArchivedFile| {
            file.packed.is_none()
                && second(file) == second(listed)
                && digest_of(file).is_some_and(|digest| Some(digest) == digest_of(listed))
        };
        let packed = listing.pack.as_mut().map(|pack| std::mem::take(&mut pack.files));
        let mut positions = HashMap::new();
        for file in packed.into_iter().flatten().chain(loose) {
            listing.add(file, &mut positions, is_duplicate);
        }
        listing.files.sort_by(ArchivedFile::arrival_order);
        listing
    }

    /// `positions` has the place of each name in `files`.
    fn add(
        &mut self,
        file: ArchivedFile,
        positions: &mut HashMap<String, usize>,
        is_duplicate: impl Fn(&ArchivedFile, &ArchivedFile) -> bool,
    ) {
        let (own, arrived) = (file.name.clone(), file.arrived);
        let others = names::candidates(&own, || names::format_time(arrived)).skip(1);
        for name in std::iter::once(own.clone()).chain(others) {
            let Some(&at) = positions.get(&name) else {
                positions.insert(name.clone(), self.files.len());
                return self.files.push(ArchivedFile { name, ..file });
            };
            if is_duplicate(&file, &self.files[at]) {
                return self.duplicates.push(file);
            } else if file.packed.is_none() && !file.path.exists() {
                // Packing deleted it before it could be compared.
                return;
            }
        }
    }
}

/// A pack that was made by hand may have only whole seconds.
fn second(file: &ArchivedFile) -> i64 {
    file.arrived.as_second()
}

/// Of the uncompressed content, which is what a pack stores.
pub(super) fn digest(content: impl Read) -> io::Result<[u8; 32]> {
    let (mut content, mut digest) = (BufReader::new(Unpacked::open(content, None)?), Sha256::new());
    while let bytes @ [_, ..] = content.fill_buf()? {
        let length = bytes.len();
        digest.update(bytes);
        content.consume(length);
    }
    Ok(digest.finalize().into())
}
