//! What the provider's incident types mean. Their ids are the same in every sport.
//!
//! An incident's code is no guide: missed penalties, cancelled goals and shoot-out kicks all have
//! the code `goal`.

use Class::{Cancelled, Goal, Other, ShootoutKick};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Goal,
    ShootoutKick,
    Cancelled,
    Other,
}

const OWN_GOALS: [i64; 2] = [10, 41];

/// The name stands in while the type's own row is missing.
const TYPES: [(&[i64], Class, &str); 18] = [
    (&[7, 18], Goal, "Goal"),
    (&[8, 28], Goal, "Penalty goal"),
    (&OWN_GOALS, Goal, "Own goal"),
    (&[21], Goal, "Power-play goal"),
    (&[22], Goal, "Short-handed goal"),
    (&[12], ShootoutKick, "Scored in the shoot-out"),
    (&[11], ShootoutKick, "Missed in the shoot-out"),
    (&[33], Cancelled, "Cancelled goal"),
    (&[61, 62], Cancelled, "Cancelled penalty"),
    (&[60, 70], Cancelled, "Cancelled card"),
    (&[9, 19], Other, "Missed penalty"),
    (&[14], Other, "Yellow card"),
    (&[15], Other, "Second yellow card"),
    (&[16], Other, "Red card"),
    (&[20], Other, "Substitution off"),
    (&[32], Other, "Substitution on"),
    (&[34, 35], Other, "Assist"),
    (&[23, 24, 25, 47, 51, 52], Other, "Suspension"),
];

pub fn class(id: Option<i64>) -> Class {
    find(id).map_or(Other, |(_, class, _)| *class)
}

pub fn is_own_goal(id: Option<i64>) -> bool {
    id.is_some_and(|id| OWN_GOALS.contains(&id))
}

pub fn name(id: Option<i64>) -> Option<&'static str> {
    find(id).map(|(.., name)| *name)
}

fn find(id: Option<i64>) -> Option<&'static (&'static [i64], Class, &'static str)> {
    TYPES.iter().find(|(ids, ..)| id.is_some_and(|id| ids.contains(&id)))
}
