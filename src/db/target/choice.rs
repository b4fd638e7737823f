//! Chooses the host to write to. The choice depends only on what the servers report, never on the
//! order of the list or on an earlier choice. So every process chooses the same host.

use std::cmp::Reverse;

use crate::db::DbError;

#[derive(Debug, Clone)]
pub(super) enum Answer {
    Pending,
    Failed(DbError),
    /// The host answers but cannot take writes, for this reason.
    NotWritable(&'static str),
    Writable {
        claim: Claim,
        identity: String,
    },
}

/// Why a server might be the primary. The best claim sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    /// Its group has a majority, and has elected it.
    Elected,
    /// All members agree on each other's index. If two report the same one, the later view wins.
    Galera { is_donor: bool, index: u64, view: Reverse<u64> },
    /// A member of a group in which all members take writes.
    Peer,
    /// The server is writable, and nothing more is known.
    Unconfirmed,
}

#[derive(Debug, PartialEq)]
pub(super) enum Choice {
    Host(usize),
    /// An answer or an election is still to come.
    NotYet,
    /// Waiting will not help.
    None,
}

/// With `waits`, the choice is put off while a host that has not answered yet could still win.
pub(super) fn choose(answers: &[Answer], waits: bool) -> Choice {
    let writable = answers.iter().enumerate().filter_map(|(host, answer)| match answer {
        Answer::Writable { claim, identity } => Some((*claim, identity, host)),
        _ => None,
    });
    let Some((claim, identity, host)) = writable.clone().min() else {
        let all_failed = answers.iter().all(|answer| matches!(answer, Answer::Failed(_)));
        return if all_failed { Choice::None } else { Choice::NotYet };
    };
    let is_unbeatable =
        matches!(claim, Claim::Elected | Claim::Galera { is_donor: false, index: 0, .. });
    if waits && !is_unbeatable && answers.iter().any(|answer| matches!(answer, Answer::Pending)) {
        return Choice::NotYet;
    }
    // Nothing shows that these servers replicate each other. A guess could split the feed in two.
    let has_other_writable = writable.into_iter().any(|(_, other, _)| other != identity);
    if claim == Claim::Unconfirmed && has_other_writable {
        Choice::None
    } else {
        Choice::Host(host)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn writable(claim: Claim, identity: &str) -> Answer {
        Answer::Writable { claim, identity: identity.into() }
    }

    fn galera(index: u64, is_donor: bool, view: u64) -> Answer {
        writable(Claim::Galera { is_donor, index, view: Reverse(view) }, "any")
    }

    fn down() -> Answer {
        Answer::Failed(DbError::Unreachable("refused".into()))
    }

    #[test]
    fn the_order_of_the_list_does_not_matter() {
        let first_is_best = [
            [galera(0, false, 3), galera(1, false, 3), galera(2, false, 3)],
            [galera(1, false, 3), galera(0, true, 3), galera(2, false, 3)],
            [galera(0, false, 4), galera(0, false, 3), galera(1, false, 4)],
            [galera(1, true, 3), Answer::NotWritable("joining"), down()],
            [writable(Claim::Elected, "b"), writable(Claim::Unconfirmed, "a"), down()],
            [writable(Claim::Peer, "a"), writable(Claim::Peer, "b"), writable(Claim::Peer, "c")],
            [writable(Claim::Unconfirmed, "a"), Answer::NotWritable("read-only"), down()],
        ];
        for mut answers in first_is_best {
            for best in 0..answers.len() {
                assert_eq!(choose(&answers, true), Choice::Host(best), "{answers:?}");
                answers.rotate_right(1);
            }
        }
    }

    #[test]
    fn a_silent_host_is_waited_for_only_if_it_could_win() {
        let beside_pending = |answer, waits| choose(&[Answer::Pending, answer], waits);
        assert_eq!(beside_pending(galera(0, false, 1), true), Choice::Host(1));
        assert_eq!(beside_pending(writable(Claim::Elected, "a"), true), Choice::Host(1));
        assert_eq!(beside_pending(galera(1, false, 1), true), Choice::NotYet);
        assert_eq!(beside_pending(galera(1, false, 1), false), Choice::Host(1));
    }

    #[test]
    fn an_election_is_waited_for_and_unrelated_servers_are_refused() {
        assert_eq!(choose(&[down(), Answer::NotWritable("read-only")], true), Choice::NotYet);
        assert_eq!(choose(&[down(), down()], true), Choice::None);
        let lone = |identity| writable(Claim::Unconfirmed, identity);
        assert_eq!(choose(&[lone("a"), lone("b")], true), Choice::None);
        assert_eq!(choose(&[lone("a"), lone("a")], true), Choice::Host(0));
    }
}
