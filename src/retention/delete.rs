//! Deletes the oldest files that may go.

use std::fs;
use std::io::ErrorKind;

use jiff::civil::Date;
use jiff::tz::Offset;

use super::compress::clear_drafts;
use super::judge::Judge;
use super::slice::{in_turn, slices};
use super::survey::{Kept, Summary, Survey, date_of, list, space_of};
use super::{Delay, failed};
use crate::app::App;
use crate::db::Connection;
use crate::recovery;
use crate::spool::{ArchivedFile, Day, SpoolError};

#[derive(Clone, Copy)]
pub struct Deletion {
    /// Files of this day and later stay.
    before: Date,
    /// Bytes still to free.
    pub wanted: u64,
    pub deleted: u64,
}

impl Deletion {
    pub fn new(before: Date, wanted: u64) -> Self {
        Self { before, wanted, deleted: 0 }
    }

    pub async fn run(&mut self, app: &App, survey: &mut Survey) -> Result<(), Delay> {
        if self.wanted == 0 || !survey.days.values().any(|day| day.has_files_before(self.before)) {
            return Ok(());
        }
        let mut connection = app.database.connect().await?;
        let judge = Judge::ask(&mut connection).await?;
        survey.judged_by(&judge);
        for (day, summary) in &mut survey.days {
            if self.wanted > 0 && summary.unjudged_since.is_some_and(|date| date < self.before) {
                self.thin_out(app, (*day, summary), &judge, &mut connection).await?;
            }
        }
        Ok(())
    }

    async fn thin_out(
        &mut self,
        app: &App,
        (day, summary): (Day, &mut Summary),
        judge: &Judge,
        connection: &mut Connection,
    ) -> Result<(), Delay> {
        let files = connection.keep_alive_during(list(app, day)).await?.into_iter();
        let (files, younger): (Vec<_>, Vec<_>) =
            files.partition(|file| date_of(day, file) < self.before);
        summary.kept = summary.kept.among(&files);
        let kept_before = summary.kept.count;
        for slice in slices(&files[kept_before..]) {
            check_no_replay_is_owed(app, day, slice, connection).await?;
            let (mut this, mut kept, deleted) = (*self, summary.kept.clone(), self.deleted);
            let (slice, judge) = (slice.to_vec(), judge.clone());
            let work =
                move |app: &App| this.delete(app, &slice, &judge, &mut kept).map(|()| (this, kept));
            (*self, summary.kept) = connection.keep_alive_during(in_turn(app, work)).await?;
            if self.deleted > deleted {
                summary.doubt();
            }
            if self.wanted == 0 {
                break;
            }
        }
        if self.wanted > 0 {
            summary.unjudged_since = younger.iter().map(|file| date_of(day, file)).min();
        }
        let (folder, files) = (app.spool.day_folder(day), summary.kept.count);
        if files > kept_before {
            let why = "hold drift or cannot be read. `feedkeeper schema accept` releases those \
                       whose drift can have a column; remove the others by hand";
            tracing::info!(files, ?folder, "retention keeps files that {why}");
        }
        if day != Day::Undated {
            clear_drafts(&folder);
            // Fails, as it should, while anything is left in it.
            let _ = fs::remove_dir(folder);
        }
        Ok(())
    }

    fn delete(
        &mut self,
        app: &App,
        files: &[ArchivedFile],
        judge: &Judge,
        kept: &mut Kept,
    ) -> Result<(), SpoolError> {
        for file in files {
            if self.wanted == 0 {
                break;
            } else if !judge.releases(&file.path, app) {
                kept.add(file);
            } else if let Err(error) = fs::remove_file(&file.path)
                && error.kind() != ErrorKind::NotFound
            {
                return Err(failed("remove", &file.path)(error));
            } else {
                self.deleted += 1;
                self.wanted = self.wanted.saturating_sub(space_of(file));
            }
        }
        Ok(())
    }
}

/// From the day on which a gap starts, `Parsed/` may hold the only copy of the data.
async fn check_no_replay_is_owed(
    app: &App,
    day: Day,
    files: &[ArchivedFile],
    connection: &mut Connection,
) -> Result<(), Delay> {
    let reaches = |gap: recovery::Gap| {
        files.iter().any(|file| date_of(day, file) >= Offset::UTC.to_datetime(gap.from).date())
    };
    if recovery::is_behind(app, connection).await? || recovery::gap(app).is_some_and(reaches) {
        return Err(Delay::Replay);
    }
    Ok(())
}
