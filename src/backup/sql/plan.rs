//! Decides what one pass of `reconcile` does.

/// What a pass has found.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Found {
    pub is_on: bool,
    pub is_owner_unrecorded: bool,
    pub has_new_settings: bool,
    pub has_retired_tables: bool,
    pub has_outdated_tables: bool,
    pub has_unbuilt_tables: bool,
    pub has_stray_triggers: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Preparation {
    /// Fail if a trigger could not write, and record losses before their traces go.
    Check,
    /// Ends the pass if it succeeds, since another database may have been quicker.
    RecordOwner { is_required: bool },
    /// Does not end the pass: the step after it still needs to know what was stored before.
    StoreSettings,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Step {
    Retire,
    StartGeneration,
    Build,
    DropStrays,
    Finish,
}

/// The preparations that are due, and then the next step. After that the database is read again.
pub(super) fn plan(found: Found) -> (Vec<Preparation>, Step) {
    let has_work = found.has_new_settings || found.has_outdated_tables || found.has_unbuilt_tables;
    let preparations = [
        (found.is_on && has_work).then_some(Preparation::Check),
        found.is_owner_unrecorded.then_some(Preparation::RecordOwner { is_required: has_work }),
        found.has_new_settings.then_some(Preparation::StoreSettings),
    ];
    let next = match found {
        Found { is_on: true, has_retired_tables: true, .. } => Step::Retire,
        Found { has_outdated_tables: true, .. } => Step::StartGeneration,
        Found { has_unbuilt_tables: true, .. } => Step::Build,
        Found { has_stray_triggers: true, .. } => Step::DropStrays,
        _ => Step::Finish,
    };
    (preparations.into_iter().flatten().collect(), next)
}

#[cfg(test)]
mod tests {
    use super::Preparation::*;
    use super::Step::*;
    use super::*;

    #[test]
    fn each_finding_has_its_step() {
        let owner = |is_required| RecordOwner { is_required };
        let cases = [
            ("", vec![], Finish),
            ("on", vec![], Finish),
            ("on owner", vec![owner(false)], Finish),
            (
                "on owner settings outdated",
                vec![Check, owner(true), StoreSettings],
                StartGeneration,
            ),
            ("on retired outdated", vec![Check], Retire),
            ("on outdated unbuilt strays", vec![Check], StartGeneration),
            ("on unbuilt strays", vec![Check], Build),
            ("on strays", vec![], DropStrays),
            ("settings retired strays", vec![StoreSettings], DropStrays),
        ];
        for (words, preparations, next) in cases {
            let has = |word| words.split(' ').any(|it| it == word);
            let found = Found {
                is_on: has("on"),
                is_owner_unrecorded: has("owner"),
                has_new_settings: has("settings"),
                has_retired_tables: has("retired"),
                has_outdated_tables: has("outdated"),
                has_unbuilt_tables: has("unbuilt"),
                has_stray_triggers: has("strays"),
            };
            assert_eq!(plan(found), (preparations, next), "{words}");
        }
    }
}
