//! Deletes the oldest files that pass the deletion check.

use std::fs;
use std::io::ErrorKind;

use jiff::civil::Date;
use jiff::tz::Offset;

use super::Delay;
use super::deletion_check::{DeletionCheck, KeptFile};
use super::index::{ArchiveIndex, DaySummary, KeptFiles, date_of, list, space_of};
use super::slice::{Pacer, run_paced, run_slice, slices};
use crate::app::App;
use crate::db::Connection;
use crate::ingest::recovery;
use crate::spool::{ArchivedFile, Day, IoContext, SpoolError};

/// For each day in the log. One new attribute in the feed puts drift into every file.
const FILES_NAMED: usize = 20;

#[derive(Clone, Copy)]
pub struct Deletion {
    /// Files of this day and later are kept.
    before: Date,
    /// Bytes still to free.
    pub bytes_to_free: u64,
    pub deleted: u64,
}

impl Deletion {
    pub fn new(before: Date, bytes_to_free: u64) -> Self {
        Self { before, bytes_to_free, deleted: 0 }
    }

    pub async fn run(&mut self, app: &App, index: &mut ArchiveIndex) -> Result<(), Delay> {
        if self.bytes_to_free == 0
            || !index.days.values().any(|day| day.has_files_before(self.before))
        {
            return Ok(());
        }
        let mut connection = app.database.connect().await?;
        let check = DeletionCheck::read(&mut connection).await?;
        index.set_check(&check);
        for (day, summary) in &mut index.days {
            if self.bytes_to_free > 0
                && summary.unchecked_since.is_some_and(|date| date < self.before)
            {
                self.delete_from_day(app, (*day, summary), &check, &mut connection).await?;
            }
        }
        Ok(())
    }

    async fn delete_from_day(
        &mut self,
        app: &App,
        (day, summary): (Day, &mut DaySummary),
        check: &DeletionCheck,
        connection: &mut Connection,
    ) -> Result<(), Delay> {
        self.delete_pack(app, (day, summary), check, connection).await?;
        let files = list(app, day).await?.into_iter();
        let (files, younger): (Vec<_>, Vec<_>) =
            files.partition(|file| date_of(day, file) < self.before);
        summary.kept = summary.kept.if_prefix_of(&files);
        let kept_before = summary.kept.count;
        for slice in slices(&files[kept_before..]) {
            let newest = slice.iter().map(|file| date_of(day, file)).max().unwrap_or(Date::MIN);
            ensure_no_replay_needs(app, newest, connection).await?;
            let (mut this, mut kept, deleted) = (*self, summary.kept.clone(), self.deleted);
            let (slice, own_check) = (slice.to_vec(), check.clone());
            let work = move |app: &App| {
                this.delete(app, &slice, &own_check, &mut kept).map(|new| (this, kept, new))
            };
            let (this, kept, newly_kept) = run_slice(app, work).await?;
            *self = this;
            if self.deleted > deleted {
                summary.invalidate();
            }
            // Before they count as kept, so that they are read again if this fails.
            check.list_drift(connection, &newly_kept).await?;
            let unnamed = FILES_NAMED.saturating_sub(summary.kept.count);
            newly_kept.iter().take(unnamed).for_each(KeptFile::log);
            summary.kept = kept;
            if self.bytes_to_free == 0 {
                break;
            }
        }
        if self.bytes_to_free > 0 {
            summary.unchecked_since = younger.iter().map(|file| date_of(day, file)).min();
        }
        let (folder, files) = (app.spool.day_folder(day), summary.kept.count);
        if files > kept_before {
            let why = "hold drift or cannot be read. `feedkeeper schema drift` lists the drift, and \
                       `schema accept` releases what can have a column; remove the others by hand";
            tracing::info!(files, ?folder, "retention keeps files that {why}");
        }
        app.spool.remove_day_folder(day);
        Ok(())
    }

    async fn delete_pack(
        &mut self,
        app: &App,
        (day, summary): (Day, &mut DaySummary),
        check: &DeletionCheck,
        connection: &mut Connection,
    ) -> Result<(), Delay> {
        let pack =
            app.spool.pack_fingerprint(day).filter(|it| summary.kept_pack.as_ref() != Some(it));
        let (Day::On(date), Some(path), Some(pack)) = (day, app.spool.pack_path(day), pack) else {
            return Ok(());
        };
        if !app.spool.has_own_pack(date) {
            tracing::info!(pack = ?path, "retention keeps a pack that it did not make. Remove it by hand");
            summary.kept_pack = Some(pack);
            return Ok(());
        }
        ensure_no_replay_needs(app, date, connection).await?;
        let (own_path, own_check) = (path.clone(), check.clone());
        let read =
            move |app: &App, pacer: &Pacer| own_check.read_pack(&own_path, app, &|| pacer.pace());
        let (files, kept) = run_paced(app, read).await;
        if !kept.is_empty() {
            check.list_drift(connection, &kept).await?;
            kept.iter().take(FILES_NAMED).for_each(KeptFile::log);
            let why = "holds drift, or something that cannot be read as a feed. `schema accept` \
                       releases drift that can have a column; otherwise remove the pack by hand";
            tracing::info!(pack = ?path, "retention keeps a pack that {why}");
            summary.kept_pack = Some(pack);
            return Ok(());
        }
        // Reading the pack may have taken long.
        ensure_no_replay_needs(app, date, connection).await?;
        let space = space_of(pack.size);
        let remove = move |app: &App| match app.spool.pack_fingerprint(day) == Some(pack) {
            true => fs::remove_file(&path).map(|()| true).context("remove", &path),
            false => Ok(false),
        };
        if run_slice(app, remove).await? {
            self.deleted += files;
            self.bytes_to_free = self.bytes_to_free.saturating_sub(space);
        }
        summary.invalidate();
        Ok(())
    }

    fn delete(
        &mut self,
        app: &App,
        files: &[ArchivedFile],
        check: &DeletionCheck,
        kept: &mut KeptFiles,
    ) -> Result<Vec<KeptFile>, SpoolError> {
        let mut newly_kept = Vec::new();
        for file in files {
            if self.bytes_to_free == 0 {
                break;
            } else if let Some(reason) = check.reason_to_keep(file, app) {
                kept.add(file);
                newly_kept.push(reason);
            } else if let Err(error) = fs::remove_file(&file.path)
                && error.kind() != ErrorKind::NotFound
            {
                return Err(error).context("remove", &file.path);
            } else {
                self.deleted += 1;
                self.bytes_to_free = self.bytes_to_free.saturating_sub(space_of(file.size));
            }
        }
        Ok(newly_kept)
    }
}

/// From the day on which a gap starts, `Parsed/` may hold the only copy of the data, so it must be
/// kept.
async fn ensure_no_replay_needs(
    app: &App,
    date: Date,
    connection: &mut Connection,
) -> Result<(), Delay> {
    let reaches = |gap: recovery::Gap| date >= Offset::UTC.to_datetime(gap.from).date();
    if recovery::is_behind(app, connection).await? || recovery::gap(app).is_some_and(reaches) {
        return Err(Delay::Replay);
    }
    Ok(())
}
