//! Loads a large initial dump without blocking the live feed.
//!
//! The dump is validated to its end, and then committed piece by piece. Each piece commits with
//! the progress so far, so a second run resumes there.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

use super::{Import, sql};
use crate::db::DbError;
use crate::feed::Fault;
use crate::ingest::loader::{
    Failure, LoadError, Next, ParseContext, Piece, Pieces, Skipped, Source, Stage, Staged,
};
use crate::spool::Fingerprint;
use crate::util::task::blocking;

struct Dump {
    source: Source,
    /// Its label, with an absolute path.
    origin: String,
    digest: String,
    fingerprint: Fingerprint,
}

impl Import {
    /// Reads the file twice, as far as the progress bar is concerned.
    pub(super) async fn load_in_chunks(&mut self, source: &Source) -> Result<(), LoadError> {
        let outcome = async {
            let Some(dump) = self.validate(source).await? else { return Ok(()) };
            let start = self.progress.position();
            loop {
                match self.commit_remaining(&dump).await {
                    Err(LoadError::CatalogChanged) => self.progress.set_position(start),
                    outcome => return outcome,
                }
            }
        };
        outcome.await.or_else(|error| self.tally.record_failure(&source.label(), error))
    }

    /// `None` if interrupted.
    async fn validate(&mut self, source: &Source) -> Result<Option<Dump>, LoadError> {
        self.progress.set_message("checking");
        let (mut pieces, fingerprint) = Pieces::open(source, &self.loader.context)?;
        let mut skipped = Skipped::default();
        while let Some(piece) = pieces.next().await? {
            piece.bad.iter().try_for_each(|bad| skipped.add(bad, self.loader.on_bad_record()))?;
            skipped.check(self.loader.on_bad_record())?;
            if self.is_interrupted() {
                return Ok(None);
            }
        }
        let (content, _) = source.open()?;
        let digest = blocking(move || digest(content)).await;
        let digest = digest.map_err(|error| LoadError::unreadable(&source.path, error))?;
        let origin = std::path::absolute(&source.path)
            .map_or_else(|_| source.label(), |path| Source { path, ..source.clone() }.label());
        let mut source = source.clone();
        if let Some(first) = sql::arrival(&mut self.loader.connection, &digest).await? {
            source.arrival.microsecond = first;
        }
        self.loader.save_skipped(&source, &skipped).await?;
        self.tally.skipped_records += skipped.count();
        Ok(Some(Dump { source, origin, digest, fingerprint }))
    }

    async fn commit_remaining(&mut self, dump: &Dump) -> Result<(), LoadError> {
        self.progress.set_message("loading");
        let done = sql::records_done(&mut self.loader.connection, &dump.digest).await?;
        if done > 0 {
            tracing::info!("resuming after {done} records");
        }
        let context = self.loader.context.clone();
        let (mut pieces, fingerprint) = Pieces::open(&dump.source, &context)?;
        if fingerprint != dump.fingerprint {
            let fault = Fault::new("the file changed after it was checked", "Import it again.");
            return Err(LoadError::Fault(fault.into()));
        }
        let mut max_records = usize::MAX;
        while let Some(mut piece) = pieces.next().await? {
            if piece.end <= done && !piece.is_last {
                continue;
            }
            piece.records.retain(|record| record.ordinal >= done);
            // `validate` has already saved these to `Error/`.
            piece.bad.clear();
            self.commit_in_parts(dump, piece, &context, &mut max_records).await?;
            if self.tally.interrupted {
                return Ok(());
            }
        }
        self.tally.files += 1;
        Ok(())
    }

    /// Halves `max_records` for as long as the server finds a transaction too large.
    async fn commit_in_parts(
        &mut self,
        dump: &Dump,
        piece: Piece,
        context: &ParseContext,
        max_records: &mut usize,
    ) -> Result<(), LoadError> {
        let mut parts = vec![piece];
        while let Some(mut part) = parts.pop() {
            if self.is_interrupted() {
                break;
            }
            parts.extend(split_off(&mut part, *max_records));
            let Err(failure) = self.commit_piece(dump, &mut part, context).await else {
                self.loader.connection.yield_to_writers().await;
                continue;
            };
            let is_too_large =
                matches!(failure.error, LoadError::Database(DbError::TooLarge { .. }));
            let can_split = is_too_large && part.records.len() > 1;
            match self.loader.wait_out(failure, can_split, &self.stop).await {
                Ok(Next::Split) => *max_records = part.records.len() / 2,
                Ok(_) if Arc::ptr_eq(&context.catalog, &self.loader.context.catalog) => {}
                Ok(_) => return Err(LoadError::CatalogChanged),
                Err(LoadError::Database(DbError::TooLarge { setting })) => {
                    let fault = Fault::new(
                        format!("one record alone is more than the server's {setting} allows"),
                        "Raise that setting, and run the same command again to do the rest.",
                    );
                    let line = part.records.first().map(|record| record.line);
                    return Err(LoadError::Fault(Fault { line, ..fault }.into()));
                }
                Err(error) => return Err(error),
            }
            parts.push(part);
        }
        Ok(())
    }

    async fn commit_piece(
        &mut self,
        dump: &Dump,
        piece: &mut Piece,
        context: &ParseContext,
    ) -> Result<(), Failure> {
        let at_commit = |error: LoadError| Failure::new(Stage::Commit, error);
        loop {
            let mut transaction =
                self.loader.begin(&context.catalog, self.loader.lock_wait()).await?;
            let written = transaction.write_piece(&dump.source.name, piece).await;
            if written.is_ok() && transaction.staged.skipped.count() == 0 {
                let (connection, Dump { digest, origin, source, .. }) =
                    (transaction.connection(), dump);
                let noted = match piece.is_last {
                    true => sql::finish(connection, digest, origin).await,
                    false => {
                        sql::advance(connection, digest, origin, source.arrival, piece.end).await
                    }
                };
                self.tally
                    .add(&transaction.commit(noted.map_err(|it| at_commit(it.into()))).await?);
                return Ok(());
            }
            // Saving them reads the dump up to here, so release the writer lock first.
            let Staged { skipped, .. } = transaction.roll_back(written).await?;
            self.loader.save_skipped(&dump.source, &skipped).await.map_err(at_commit)?;
            self.tally.skipped_records += skipped.count();
            piece.records.retain(|record| !skipped.has(record.ordinal));
        }
    }
}

/// Leaves `piece` with its first `limit` records, and returns the rest, if there is one.
fn split_off(piece: &mut Piece, limit: usize) -> Option<Piece> {
    let first_of_rest = piece.records.get(limit)?.ordinal;
    Some(Piece {
        records: piece.records.split_off(limit),
        end: std::mem::replace(&mut piece.end, first_of_rest),
        is_last: std::mem::take(&mut piece.is_last),
        ..Piece::default()
    })
}

/// Identifies the dump by its bytes, so that it can be moved or copied between two attempts.
fn digest(content: impl Read) -> io::Result<String> {
    let (mut file, mut digest) = (BufReader::with_capacity(1 << 20, content), Sha256::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        digest.update(bytes);
        let read = bytes.len();
        file.consume(read);
    }
    Ok(BASE64_STANDARD.encode(digest.finalize()))
}
