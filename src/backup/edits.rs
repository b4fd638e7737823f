//! Decides from a row's versions what undoing its edits means. An edit is a change to the feed's
//! columns that something other than the feed made since a given time.

use serde::Serialize;

use super::sql::Source;
use crate::catalog::Value;

/// One row of history.
pub struct Version {
    pub history_id: i64,
    pub op: String,
    pub source: Source,
    /// Recorded at or after the given time.
    pub is_recent: bool,
    pub n: Option<i64>,
    pub ut: String,
    /// The feed's columns.
    pub values: Vec<Value>,
}

/// Why an edit, or what may be one, is not undone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Left {
    WrittenByFeed,
    Unmarked,
    /// The edit raised `n`, or made the row refuse a newer record.
    NewerVersion,
    Pruned,
    Refused,
}

#[derive(Debug, Default, PartialEq)]
pub struct Verdict {
    /// The `history_id` of the version to put back, and that of the row's present version.
    pub put_back: Option<(i64, i64)>,
    /// A row can have both: an edit before the feed's last write, and another after it.
    pub left: Option<Left>,
}

/// Takes one row's versions in the order of recording.
pub fn judge(versions: &[Version]) -> Verdict {
    let (late, held): (Vec<_>, Vec<_>) = versions.iter().partition(|it| it.op == "late");
    // The last version that is no edit, and the last of all.
    let (mut base, mut last, mut left) = (None::<&Version>, None::<&Version>, None);
    let mut edits = Vec::new();
    for version in held {
        let is_edited = base.zip(last).is_some_and(|(base, last)| base.values != last.values);
        let is_same = last.is_some_and(|last| last.values == version.values);
        let as_base = (version.op != "delete").then_some(version);
        match version.source {
            _ if !version.is_recent => base = as_base,
            Source::Other if base.is_none() => {
                left = (version.op == "update").then_some(Left::Pruned).or(left);
                base = as_base;
            }
            Source::Other => edits.push(&version.values),
            // An undelete, or an undo from a later time, has put an edit back.
            Source::Restore if is_edited && edits.contains(&&version.values) => {}
            Source::Restore => base = as_base,
            // As when a column of the customer's is added.
            Source::Unmarked if is_same && version.op == "update" => {}
            Source::Unmarked => (base, left) = (as_base, Some(Left::Unmarked)),
            Source::Feed => {
                let is_update = version.op == "update";
                (base, left) =
                    (as_base, (is_edited && is_update).then_some(Left::WrittenByFeed).or(left));
            }
        }
        last = Some(version);
    }
    let Some((base, last)) = base.zip(last).filter(|(_, last)| last.op != "delete") else {
        return Verdict::default();
    };
    let was_refused = |late: &&Version| {
        late.history_id > base.history_id && (late.n, &late.ut) > (base.n, &base.ut)
    };
    if base.values == last.values {
        Verdict { put_back: None, left }
    } else if last.n > base.n || late.iter().any(was_refused) {
        Verdict { put_back: None, left: Some(Left::NewerVersion) }
    } else {
        Verdict { put_back: Some((base.history_id, last.history_id)), left }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Versions as `source op n value`. Those after the bar are recent.
    fn judged(history: &str) -> (Option<i64>, Option<Left>) {
        let parts = history.split('|').zip([false, true]);
        let versions = parts.flat_map(|(part, is_recent)| {
            part.split(',').filter(|it| !it.trim().is_empty()).map(move |it| (it, is_recent))
        });
        let versions = (1..).zip(versions).map(|(history_id, (text, is_recent))| {
            let words: Vec<_> = text.split_whitespace().collect();
            Version {
                history_id,
                source: Source::from_stored(words[0]),
                op: words[1].into(),
                is_recent,
                n: words[2].parse().ok(),
                ut: String::new(),
                values: words[2..].iter().map(|it| Value::Text((*it).into())).collect(),
            }
        });
        let Verdict { put_back, left } = judge(&Vec::from_iter(versions));
        (put_back.map(|(base, _)| base), left)
    }

    #[test]
    fn edits_go_back_to_the_last_version_that_is_none() {
        for (history, base) in [
            ("feed insert 0 a, other update 0 b | other update 0 c, other update 0 d", Some(2)),
            ("- insert 0 a | other update 0 b", Some(1)),
            ("feed insert 0 a | feed update 1 b, other update 0 c", Some(2)),
            ("feed insert 0 a | other delete 0 a, other insert 0 b", Some(1)),
            ("feed insert 0 a | other update 0 b, - update 0 b", Some(1)),
            ("feed insert 0 a | other update 0 b, other update 0 c, restore update 0 b", Some(1)),
            ("feed insert 0 a, other update 0 b | restore update 0 a", None),
            ("feed insert 0 a, other update 0 b | other update 0 c, restore update 0 a", None),
            ("feed insert 0 a | other update 0 b, other delete 0 b, restore insert 0 b", Some(1)),
            ("feed insert 0 a | other update 0 b, restore update 0 a, feed update 1 c", None),
            ("feed insert 0 a | other update 0 b, other delete 0 b", None),
            ("feed insert 0 a, other delete 0 a | other insert 0 b", None),
        ] {
            assert_eq!(judged(history), (base, None), "{history}");
        }
    }

    #[test]
    fn what_cannot_be_undone_is_left_with_its_reason() {
        use Left::*;
        for (history, base, left) in [
            ("feed insert 0 a | other update 0 b, feed update 0 c", None, WrittenByFeed),
            (
                "feed insert 0 a | other update 0 b, feed update 1 b, other update 1 c",
                Some(3),
                WrittenByFeed,
            ),
            ("- insert 0 a | - update 0 b", None, Unmarked),
            ("feed insert 0 a | other update 5 b", None, NewerVersion),
            (
                "feed insert 0 a | other update 5 b, feed late 1 c, other update 0 b",
                None,
                NewerVersion,
            ),
            ("| other update 0 b", None, Pruned),
        ] {
            assert_eq!(judged(history), (base, Some(left)), "{history}");
        }
    }
}
