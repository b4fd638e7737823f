//! Loads an initial dump that is too large to hold up the live feed for: checks it to the end,
//! then commits it piece by piece. Each piece commits with how far it got, so a rerun resumes.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

use super::import::{Import, source};
use crate::app::blocking;
use crate::db::{DbError, imports};
use crate::feed::Fault;
use crate::loader::{LoadError, Piece, Pieces, Reading, Skipped, Source, Staged};
use crate::spool::Fingerprint;

struct Dump {
    source: Source,
    digest: String,
    fingerprint: Fingerprint,
}

impl Import {
    /// Reads the file twice, as far as the progress bar is concerned.
    pub async fn load_in_chunks(&mut self, path: &Path) -> Result<(), LoadError> {
        let outcome = async {
            let Some(dump) = self.validate(path).await? else { return Ok(()) };
            let start = self.progress.position();
            loop {
                match self.commit_remaining(&dump).await {
                    Err(LoadError::CatalogChanged) => self.progress.set_position(start),
                    outcome => return outcome,
                }
            }
        };
        outcome.await.or_else(|error| self.tally.blame(path, error))
    }

    /// `None` if interrupted.
    async fn validate(&mut self, path: &Path) -> Result<Option<Dump>, LoadError> {
        self.progress.set_message("checking");
        let (mut pieces, fingerprint) = Pieces::open(path, &self.loader.reading)?;
        let mut skipped = Skipped::default();
        while let Some(piece) = pieces.next(&mut self.loader.connection).await? {
            piece.bad.iter().try_for_each(|bad| skipped.add(bad, self.loader.on_bad_record))?;
            if self.is_interrupted() {
                return Ok(None);
            }
        }
        let whole_path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let source = source(1, &whole_path);
        self.loader.file_skipped(&source, &skipped).await?;
        self.tally.skipped_records += skipped.count();
        let digest =
            self.loader.connection.keep_alive_during(blocking(move || digest(&whole_path))).await;
        let digest = digest.map_err(|error| LoadError::unreadable(path, error))?;
        Ok(Some(Dump { source, digest, fingerprint }))
    }

    async fn commit_remaining(&mut self, dump: &Dump) -> Result<(), LoadError> {
        self.progress.set_message("loading");
        let done = imports::records_done(&mut self.loader.connection, &dump.digest).await?;
        if done > 0 {
            tracing::info!("resuming after {done} records");
        }
        let reading = self.loader.reading.clone();
        let (mut pieces, fingerprint) = Pieces::open(&dump.source.path, &reading)?;
        if fingerprint != dump.fingerprint {
            let fault = Fault::new("the file changed after it was checked", "Import it again.");
            return Err(LoadError::Fault(fault.into()));
        }
        let mut most_records = usize::MAX;
        while let Some(mut piece) = pieces.next(&mut self.loader.connection).await? {
            if piece.end <= done && !piece.is_last {
                continue;
            }
            piece.records.retain(|record| record.ordinal >= done);
            // Filed already, when the file was checked.
            piece.bad.clear();
            self.commit_in_parts(dump, piece, &reading, &mut most_records).await?;
            if self.tally.interrupted {
                return Ok(());
            }
        }
        self.tally.files += 1;
        Ok(())
    }

    /// Halves `most_records` for as long as the server finds a transaction too large.
    async fn commit_in_parts(
        &mut self,
        dump: &Dump,
        piece: Piece,
        reading: &Reading,
        most_records: &mut usize,
    ) -> Result<(), LoadError> {
        let mut parts = vec![piece];
        while let Some(mut part) = parts.pop() {
            if self.is_interrupted() {
                break;
            }
            parts.extend(split_off(&mut part, *most_records));
            match (self.commit_piece(dump, &mut part, reading).await, &part.records[..]) {
                (Ok(()), _) => {
                    self.loader.let_others_in().await;
                    continue;
                }
                (Err(LoadError::Paused), _) => self.loader.wait_for_resume(&self.stop).await?,
                (Err(LoadError::Database(DbError::Contended(_))), _) => {}
                (Err(LoadError::Database(DbError::TooLarge { .. })), [_, _, ..]) => {
                    *most_records = part.records.len() / 2;
                }
                (Err(LoadError::Database(DbError::TooLarge { setting })), only) => {
                    let fault = Fault::new(
                        format!("one record alone is more than the server's {setting} allows"),
                        "Raise that setting, and run the same command again to do the rest.",
                    );
                    let line = only.first().map(|record| record.line);
                    return Err(LoadError::Fault(Fault { line, ..fault }.into()));
                }
                (Err(error), _) => return Err(error),
            }
            parts.push(part);
        }
        Ok(())
    }

    async fn commit_piece(
        &mut self,
        dump: &Dump,
        piece: &mut Piece,
        reading: &Reading,
    ) -> Result<(), LoadError> {
        loop {
            let staged = self.stage_piece(dump, piece, reading).await?;
            if staged.skipped.count() == 0 {
                staged.written.commit(&mut self.loader.connection).await?;
                self.tally.add(&staged);
                return Ok(());
            }
            // Filing them reads the dump up to here, which must not hold up the live feed.
            self.loader.connection.roll_back().await;
            self.loader.file_skipped(&dump.source, &staged.skipped).await?;
            self.tally.skipped_records += staged.skipped.count();
            piece.records.retain(|record| !staged.skipped.has(record.ordinal));
        }
    }

    async fn stage_piece(
        &mut self,
        dump: &Dump,
        piece: &Piece,
        reading: &Reading,
    ) -> Result<Staged, LoadError> {
        let (loader, mut staged) = (&mut self.loader, Staged::default());
        loader.begin(&reading.catalog).await?;
        let written = async {
            loader.write_piece(&dump.source.name, piece, &mut staged).await?;
            let (connection, path) = (&mut loader.connection, dump.source.path.to_string_lossy());
            if piece.is_last {
                return Ok(imports::finish(connection, &dump.digest, &path).await?);
            }
            Ok(imports::advance(connection, &dump.digest, &path, piece.end).await?)
        };
        let written = written.await;
        loader.recover(written).await.map(|()| staged)
    }
}

/// Leaves `piece` with its first `most` records, and returns the rest, if there is one.
fn split_off(piece: &mut Piece, most: usize) -> Option<Piece> {
    let first_of_rest = piece.records.get(most)?.ordinal;
    Some(Piece {
        records: piece.records.split_off(most),
        end: std::mem::replace(&mut piece.end, first_of_rest),
        is_last: std::mem::take(&mut piece.is_last),
        ..Piece::default()
    })
}

/// Identifies the dump by its bytes, so that it can be moved or copied between two attempts.
fn digest(path: &Path) -> io::Result<String> {
    let (mut file, mut digest) =
        (BufReader::with_capacity(1 << 20, File::open(path)?), Sha256::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        digest.update(bytes);
        let read = bytes.len();
        file.consume(read);
    }
    Ok(BASE64_STANDARD.encode(digest.finalize()))
}
