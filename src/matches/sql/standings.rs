//! The provider's tables, as they were sent.

use std::collections::BTreeSet;

use super::Snapshot;
use super::rows::{FeedRow, Rows};
use crate::db::DbError;
use crate::matches::model::{Standing, StandingRow};

const ROW: &str = "standing_participantsFK";

/// The rows of `standing` that belong to a row of the table `owner`.
pub async fn of(snapshot: &mut Snapshot<'_>, owner: &str, id: i64) -> Result<Rows, DbError> {
    let standings = snapshot.owned("standing", owner, [id].into()).await?;
    snapshot.translate("standing", standings).await
}

pub async fn read(snapshot: &mut Snapshot<'_>, standing: &FeedRow) -> Result<Standing, DbError> {
    let kind = standing.reference("standing_typeFK");
    let mut name = standing.name();
    if name.is_none() {
        let types = snapshot.named("standing_type", BTreeSet::from_iter(kind)).await?;
        name = types.name_for(standing, "standing_typeFK");
    }
    let rows = snapshot.rows("standing_participants", "standingFK", [standing.id()].into()).await?;
    let participants = snapshot.parents(&rows, "participant").await?;
    let logos = snapshot.logos(rows.references("participantFK")).await?;
    let data = snapshot.rows("standing_data", ROW, rows.ids()).await?;
    let params = data.references("standing_type_paramFK");
    let params = snapshot.rows("standing_type_param", "id", params).await?;
    let mut values = data.values_by(ROW, |it| {
        let of_param = || params.parent_of(it, "standing_type_paramFK")?.text("code");
        let by_number = || it.text("standing_type_paramFK");
        let code = it.text("code").or_else(of_param).or_else(by_number)?;
        // Its meaning is not known, but such a value must not pass for the plain one.
        Some(match it.text("sub_param").filter(|it| it != "0") {
            Some(variant) => format!("{code}:{variant}"),
            None => code,
        })
    });
    let mut rows = Vec::from_iter(rows.iter().map(|row| StandingRow {
        rank: row.integer("rank").filter(|rank| *rank > 0),
        participant: row.reference("participantFK"),
        name: participants.name_for(row, "participantFK"),
        logo: row.reference("participantFK").and_then(|id| logos.get(&id).copied()),
        values: values.remove(&row.id()).unwrap_or_default(),
    }));
    rows.sort_by_key(|row| row.rank.unwrap_or(i64::MAX));
    Ok(Standing { id: standing.id(), kind, name, rows })
}
