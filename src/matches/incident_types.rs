//! What the provider's incident types mean. Their ids are the same in every sport.
//!
//! An incident's code is no guide: missed penalties, cancelled goals and shoot-out kicks all have
//! the code `goal`.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Goal,
    ShootoutKick,
}

const TYPES: [(&[i64], Class); 2] = [
    // A goal, a penalty and an own goal; on a power play and short-handed; and in extra time.
    (&[7, 8, 10, 21, 22, 18, 28, 41], Class::Goal),
    (&[11, 12], Class::ShootoutKick),
];

pub fn class(id: Option<i64>) -> Option<Class> {
    let id = id?;
    TYPES.iter().find(|(ids, _)| ids.contains(&id)).map(|(_, class)| *class)
}
