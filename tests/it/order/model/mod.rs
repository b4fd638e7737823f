//! Random sequences of every route, against a model of the rule. The tables are compared after each
//! step.

mod archive;
mod delivery;
mod rule;
mod run;
mod site;

use fastrand::Rng;

use self::run::Run;
use crate::support::*;

type Step = fn(&mut Run);

/// Each step, and how often it comes in one pass of the deck.
const DECK: &[(Step, usize)] = &[
    (Run::deliver, 18),
    (Run::refuse, 4),
    (Run::retry, 3),
    (Run::set_aside, 2),
    (Run::release, 1),
    (Run::kill_under_load, 1),
    (Run::import_by_hand, 2),
    (Run::import_day, 2),
    (Run::import_pack, 2),
    (Run::pack, 1),
    (Run::move_pack_away, 1),
    (Run::replay, 1),
    (Run::replay_period, 2),
    (Run::interrupt_replay, 1),
    (Run::overwrite, 1),
    (Run::delete_rows, 4),
    (Run::edit_row, 2),
    (Run::touch_rows, 3),
    (Run::restore_backup, 1),
    (Run::dump_or_restore, 2),
    (Run::verify, 2),
];

on_every_engine!(any_sequence_of_routes_leaves_the_greatest_version_and_passes_verify);
fn any_sequence_of_routes_leaves_the_greatest_version_and_passes_verify(engine: Engine) {
    let deck = Vec::from_iter(DECK.iter().flat_map(|(step, times)| vec![*step; *times]));
    let steps = number("FEEDKEEPER_TEST_STEPS", deck.len() as u64);
    // Each engine plays another sequence, unless a seed is given.
    let first = number("FEEDKEEPER_TEST_SEED", engine as u64 + 1);
    for seed in (first..).take(number("FEEDKEEPER_TEST_SEEDS", 1) as usize) {
        // The test runner shows what was printed only if the test fails.
        println!("FEEDKEEPER_TEST_SEED={seed} FEEDKEEPER_TEST_STEPS={steps}");
        let (mut run, mut left) = (Run::start(engine, Rng::with_seed(seed)), Vec::new());
        for _ in 0..steps {
            if left.is_empty() {
                left = deck.clone();
                run.rng.shuffle(&mut left);
            }
            left.pop().unwrap()(&mut run);
            run.assert_tables();
        }
        run.finish();
    }
}
