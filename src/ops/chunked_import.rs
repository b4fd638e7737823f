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
        while let Some(mut piece) = pieces.next(&mut self.loader.connection).await? {
            if piece.end <= done && !piece.is_last {
                continue;
            }
            piece.records.retain(|record| record.ordinal >= done);
            // Filed already, when the file was checked.
            piece.bad.clear();
            loop {
                if self.is_interrupted() {
                    return Ok(());
                }
                match self.commit_piece(dump, &piece, &reading).await {
                    Err(LoadError::Paused) => self.loader.wait_for_resume(&self.stop).await?,
                    Err(LoadError::Database(DbError::Contended(_))) => {}
                    outcome => break outcome?,
                }
            }
            self.loader.let_others_in().await;
        }
        self.tally.files += 1;
        Ok(())
    }

    async fn commit_piece(
        &mut self,
        dump: &Dump,
        piece: &Piece,
        reading: &Reading,
    ) -> Result<(), LoadError> {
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
        loader.recover(written).await?;
        loader.file_skipped(&dump.source, &staged.skipped).await?;
        staged.written.commit(&mut loader.connection).await?;
        self.tally.add(&staged);
        Ok(())
    }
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
