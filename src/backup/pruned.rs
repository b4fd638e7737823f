//! Tells when a question reaches back to a time whose history was pruned or purged.

use jiff::Timestamp;

use super::history::moment;
use super::sql::{BackedUpTable, BackupLayout};
use super::{BackupError, History};
use crate::app::App;

/// A warning for each of `tables`, or of all tables, whose history has gaps after `since`.
pub async fn pruned_since(
    app: &App,
    tables: &[String],
    since: Timestamp,
) -> Result<Vec<String>, BackupError> {
    let layout = BackupLayout::read(&mut app.database.connect().await?, &app.config).await?;
    let named = layout.backed_up_tables.iter();
    let named = named.filter(|it| tables.is_empty() || it.table.is_among(tables));
    let warnings = named.filter_map(|backed_up| {
        Some(format!(
            "The history of {} has been pruned or purged up to {} (`backup prune`, \
             retention.history_after), so what was changed or deleted before then may not come back.",
            backed_up.table.name,
            cut_after(app, backed_up, since)?
        ))
    });
    Ok(warnings.collect())
}

/// The time up to which the table's history has gaps, if that is after `time`.
pub(super) fn cut_after<'a>(
    app: &App,
    backed_up: &'a BackedUpTable,
    time: Timestamp,
) -> Option<&'a str> {
    backed_up.pruned_before().filter(|cut| moment(app, time).in_feed_zone.as_str() < *cut)
}

impl History {
    /// What to tell the reader about versions that may be missing.
    pub fn pruning_note(&self) -> Option<String> {
        let cut = self.pruned_before.as_ref()?;
        let doubt = match self.reaches_pruned {
            true => " The time asked for is earlier, so the version then in force may be gone.",
            false => "",
        };
        Some(format!(
            "Versions that were replaced or deleted before {cut} have been pruned, by \
             `backup prune` or retention.history_after.{doubt}"
        ))
    }
}
