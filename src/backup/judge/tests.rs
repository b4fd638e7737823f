//! A history is written as versions `source op n value own`, where `_` is NULL. Those after the bar
//! are recent, and the feed repeated the one that ends in `!`.

use super::*;

const EDITS: (bool, bool) = (false, true);
const DELETIONS: (bool, bool) = (true, false);
const BOTH: (bool, bool) = (true, true);

fn shape() -> Shape {
    let column = |name: &str| LiveColumn {
        name: name.into(),
        sql_type: "text".into(),
        nullable: true,
        default: None,
        extra: String::new(),
        charset: String::new(),
        collation: String::new(),
    };
    let columns = COMMON_COLUMNS.into_iter().chain(["value", "own"]).map(column).collect();
    Shape { columns, feed_width: 5, server_sets_ut: false, zone: TimeZone::UTC }
}

fn version(position: usize, text: &str) -> Version {
    let words: Vec<_> = text.trim_end_matches('!').split_whitespace().collect();
    let cell = |at: usize| match words.get(at).copied() {
        None | Some("_") => Value::Null,
        Some(word) => word.parse().map_or_else(|_| Value::Text(word.into()), Value::Integer),
    };
    let mut values = vec![Value::Null; 4];
    values[N] = cell(2);
    values.extend([cell(3), cell(4)]);
    Version {
        history_id: position as i64,
        source: Source::from_stored(words[0]),
        op: Op::from_stored(words[1]),
        at: format!("{position:02}"),
        values: Row(values),
    }
}

/// The row that is written, as `n value own`, or nothing.
fn judged((deleted, edited): (bool, bool), history: &str) -> (String, Option<Left>) {
    let split = |part| str::split(part, [',', '|']).map(str::trim).filter(|it| !it.is_empty());
    let time = format!("{:02}", split(history.split('|').next().unwrap()).count());
    let since = Since { deleted: deleted.then(|| time.clone()), edited: edited.then_some(time) };
    let versions: Vec<_> = split(history).enumerate().map(|(at, it)| version(at, it)).collect();
    let repeated = split(history).position(|it| it.ends_with('!')).map(|at| &versions[at].at);
    let record = LastRecord { repeated_at: repeated.cloned(), arrived_at: None };
    let Verdict { write, left, .. } = judge(&shape(), &since, &versions, &record);
    let row = write.map(|write| {
        let cells = [N, 4, 5].map(|column| {
            let from = write.cells.iter().find(|it| it.0 == column).map_or(write.last, |it| it.1);
            versions[from as usize].values.value(column).to_string()
        });
        cells.join(" ").trim_end_matches(" NULL").to_owned()
    });
    (row.unwrap_or_default(), left)
}

#[track_caller]
fn assert_rows(undo: (bool, bool), cases: &[(&str, &str)]) {
    for (history, row) in cases {
        assert_eq!(judged(undo, history), (row.to_string(), None), "{history}");
    }
}

#[test]
fn edits_go_back_to_the_last_version_that_is_none() {
    let cases = [
        ("feed insert 0 a, other update 0 b | other update 0 c, other update 0 d", "0 b"),
        ("- insert 0 a | other update 0 b", "0 a"),
        ("feed insert 0 a x | other update 0 b y", "0 a y"),
        ("feed insert 0 a! | other update 0 b", "0 a"),
        ("feed insert 0 a | feed update 1 b, other update 0 c", "1 b"),
        ("feed insert 0 a | other delete 0 a, other insert 0 b", "0 a"),
        ("feed insert 0 a | other update 0 b, - update 0 b", "0 a"),
        ("feed insert 0 a | other update 0 b, other update 0 c, restore update 0 b", "0 a"),
        ("feed insert 0 a, other update 0 b | restore update 0 a", ""),
        ("feed insert 0 a, other update 0 b | other update 0 c, restore update 0 a", ""),
        ("feed insert 0 a | other update 0 b, other delete 0 b, restore insert 0 b", "0 a"),
        ("feed insert 0 a | other update 0 b, restore update 0 a, feed update 1 c", ""),
        ("feed insert 0 a | other update 0 b, other delete 0 b", ""),
        ("feed insert 0 a, other delete 0 a | other insert 0 b", ""),
        ("feed insert 5 a x | other delete 5 a x, feed insert 4 b", ""),
        (
            "feed insert 0 a | other update 0 b, other delete 0 b, feed insert 1, restore update 1 b",
            "1 a",
        ),
    ];
    assert_rows(EDITS, &cases);
}

#[test]
fn a_deleted_row_meets_what_was_sent_since() {
    for (since, row) in [
        ("", "5 a x"),
        ("feed insert 6 b", "6 b x"),
        ("feed insert 6", "6 a x"),
        ("feed insert 5 b", "5 b x"),
        ("feed insert 4 b", "5 a x"),
        ("- insert 4 b", "5 a x"),
        ("feed insert 4 b!", "5 a x"),
        ("feed insert 3 b, feed update 4 c", "5 a x"),
        ("feed insert 3 b, feed update 6 c", "6 c x"),
        ("feed insert 6, feed update 7", "7 a x"),
        ("feed insert 6, feed update 7 b, feed update 8", "8 NULL x"),
        ("feed insert 6, other update 6 _ y", "6 a y"),
        ("feed insert 6 b, other update 6 b y, other update 6 b", ""),
        ("feed insert 4 b, other update 4 c", "5 c x"),
        ("feed insert 6 b, other delete 6 b", "6 b x"),
        ("feed insert 7, other delete 7, feed insert 6 c", "7 a x"),
        ("feed insert 6, restore update 6 a x", ""),
        ("feed insert 4 b, restore update 5 a x, feed update 6 c x", ""),
        ("feed insert 6, other delete 6, restore insert 6", "6 a x"),
        ("restore insert 5 a x", ""),
    ] {
        assert_rows(
            DELETIONS,
            &[(&format!("feed insert 5 a x | other delete 5 a x, {since}"), row)],
        );
    }
    let cases = [
        ("feed insert 5 a x, other delete 5 a x |", ""),
        ("feed insert 5 a x, other delete 5 a x | feed insert 4, other delete 4", "4"),
        ("feed insert 0 a | other update 0 b, other delete 0 b", "0 b"),
        ("| other delete 0 a x", "0 a x"),
    ];
    assert_rows(DELETIONS, &cases);
}

#[test]
fn deletions_and_edits_are_undone_together() {
    let cases = [
        ("feed insert 0 a | other update 0 b x, other delete 0 b x", "0 a x"),
        ("feed insert 5 a | other update 5 b, other delete 5 b, feed insert 4 c", "5 a"),
        ("feed insert 5 a x | other delete 5 a x, feed insert 6, other update 6 b", "6 a x"),
        ("feed insert 0 a x | other delete 0 a x, other insert 0 b", "0 a x"),
    ];
    assert_rows(BOTH, &cases);
}

#[test]
fn what_cannot_be_undone_is_left_with_its_reason() {
    use Left::*;
    for (undo, since, row, left) in [
        (EDITS, "other update 0 b, feed update 0 c", "", WrittenByFeed),
        (EDITS, "other update 0 b, feed update 1 b, other update 1 c", "1 b", WrittenByFeed),
        (EDITS, "other update 0 b!", "", WrittenByFeed),
        (EDITS, "other update 0 b!, other update 0 c", "0 b", WrittenByFeed),
        (EDITS, "- update 0 b, feed update 1 c", "", WrittenByFeed),
        (EDITS, "- update 0 b", "", Unmarked),
        (EDITS, "other update 5 b", "", NewerVersion),
        (EDITS, "other update 5 b, feed late 1 c, other update 0 b", "", NewerVersion),
        (BOTH, "other update 5 b, other delete 5 b", "5 b", NewerVersion),
        (DELETIONS, "other delete 0 a, other insert 0 b", "", InsertedByHand),
    ] {
        let history = format!("feed insert 0 a | {since}");
        assert_eq!(judged(undo, &history), (row.to_owned(), Some(left)), "{history}");
    }
    assert_eq!(judged(EDITS, "| other update 0 b"), (String::new(), Some(Pruned)));
}
