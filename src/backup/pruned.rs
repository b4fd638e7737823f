//! Tells when a question reaches back to a time whose history was pruned or purged.

use jiff::Timestamp;

use super::sql::BackedUpTable;
use super::sql::history::Moment;
use crate::app::App;

/// A warning if the table's history has gaps after `since`.
pub(super) fn warning(app: &App, backed_up: &BackedUpTable, since: Timestamp) -> Option<String> {
    Some(format!(
        "The history of {} has been pruned or purged up to {} (`backup prune`, \
         retention.history_after), so what was changed or deleted before then may not come back.",
        backed_up.table.name,
        cut_after(app, backed_up, since)?
    ))
}

/// The time up to which the table's history has gaps, if that is after `time`.
pub(super) fn cut_after<'a>(
    app: &App,
    backed_up: &'a BackedUpTable,
    time: Timestamp,
) -> Option<&'a str> {
    let time = Moment::of(time, &app.config.feed.time_zone).in_feed_zone;
    backed_up.pruned_before().filter(|cut| time.as_str() < *cut)
}
