//! Opens a file that is to be loaded, which is on disk or a member of an archive.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::{LoadError, Source};
use crate::feed::Arrival;
use crate::spool::{ArchivedFile, FileRange, Fingerprint, member_label};
use crate::util::text::shortened;

/// A file system allows no longer name, but an archive does.
const NAME_CHARACTERS: usize = 255;

#[derive(Debug, Clone)]
pub struct Extracted {
    /// Its path in the archive, used only in messages.
    member: String,
    bytes: FileRange,
}

impl Source {
    pub fn file(position: u64, path: &Path, arrival: Arrival) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { position, name, path: path.to_owned(), extracted: None, arrival, must_stream: false }
    }

    /// `bytes` is what was extracted, if the file is packed.
    pub fn archived(position: u64, file: ArchivedFile, bytes: Option<FileRange>) -> Self {
        let Some((packed, bytes)) = file.packed.zip(bytes) else {
            return Self::file(position, &file.path, file.arrival);
        };
        let name = shortened(packed.member.rsplit('/').next().unwrap_or_default(), NAME_CHARACTERS);
        let extracted = Some(Extracted { member: packed.member, bytes });
        Self {
            position,
            name,
            path: file.path,
            extracted,
            arrival: file.arrival,
            must_stream: false,
        }
    }

    pub fn open(&self) -> Result<(Box<dyn Read + Send>, Fingerprint), LoadError> {
        if let Some(Extracted { bytes, .. }) = &self.extracted {
            // Nothing can change the copy.
            let fingerprint = Fingerprint { size: bytes.size(), mtime: 0, inode: 0 };
            return Ok((Box::new(bytes.clone()), fingerprint));
        }
        let opened = File::open(&self.path).and_then(|file| Ok((file.metadata()?, file)));
        let (metadata, file) = opened.map_err(|error| LoadError::unreadable(&self.path, error))?;
        Ok((Box::new(file), Fingerprint::of(&metadata)))
    }

    /// For a progress bar.
    pub fn size(&self) -> u64 {
        match &self.extracted {
            Some(extracted) => extracted.bytes.size(),
            None => self.path.metadata().map_or(0, |metadata| metadata.len()),
        }
    }

    /// How messages name the file.
    pub fn label(&self) -> String {
        match &self.extracted {
            Some(extracted) => member_label(&self.path, &extracted.member),
            None => self.path.display().to_string(),
        }
    }
}
