//! Which host to write to. The choice rests on what the servers say of themselves, never on the
//! order of the list or on what was chosen before, so every process makes it alike.

use std::cmp::Reverse;

use crate::db::DbError;

#[derive(Debug, Clone)]
pub(super) enum Answer {
    Awaited,
    Failed(DbError),
    /// It answers, but cannot take writes, for this reason.
    Unfit(&'static str),
    Writable {
        claim: Claim,
        identity: String,
    },
}

/// Why a server might be the primary. The least claim is the best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    /// Its group has a majority, and has elected it.
    Elected,
    /// All members number each other alike. Of two with one number, the later view is right.
    Galera { is_donor: bool, index: u64, view: Reverse<u64> },
    /// One of a group in which all members take writes.
    Peer,
    /// Only that it is not read-only.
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

/// With `waits`, a host that has not answered yet holds up any choice that it could overturn.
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
    if waits && !is_unbeatable && answers.iter().any(|answer| matches!(answer, Answer::Awaited)) {
        return Choice::NotYet;
    }
    // Nothing says that these replicate each other, and guessing could split the feed in two.
    let has_rival = writable.into_iter().any(|(_, other, _)| other != identity);
    if claim == Claim::Unconfirmed && has_rival { Choice::None } else { Choice::Host(host) }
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
            [galera(1, true, 3), Answer::Unfit("joining"), down()],
            [writable(Claim::Elected, "b"), writable(Claim::Unconfirmed, "a"), down()],
            [writable(Claim::Peer, "a"), writable(Claim::Peer, "b"), writable(Claim::Peer, "c")],
            [writable(Claim::Unconfirmed, "a"), Answer::Unfit("read-only"), down()],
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
        let beside_silence = |answer, waits| choose(&[Answer::Awaited, answer], waits);
        assert_eq!(beside_silence(galera(0, false, 1), true), Choice::Host(1));
        assert_eq!(beside_silence(writable(Claim::Elected, "a"), true), Choice::Host(1));
        assert_eq!(beside_silence(galera(1, false, 1), true), Choice::NotYet);
        assert_eq!(beside_silence(galera(1, false, 1), false), Choice::Host(1));
    }

    #[test]
    fn an_election_is_waited_for_and_unrelated_servers_are_refused() {
        assert_eq!(choose(&[down(), Answer::Unfit("read-only")], true), Choice::NotYet);
        assert_eq!(choose(&[down(), down()], true), Choice::None);
        let lone = |identity| writable(Claim::Unconfirmed, identity);
        assert_eq!(choose(&[lone("a"), lone("b")], true), Choice::None);
        assert_eq!(choose(&[lone("a"), lone("a")], true), Choice::Host(0));
    }
}
