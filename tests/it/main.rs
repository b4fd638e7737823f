//! Black-box tests of the real binary on real databases. `docs/testing.md` explains how to add one.

#[macro_use]
mod support;

mod any_order;
mod archive;
mod backup;
mod batches;
mod changes;
mod cluster;
mod console;
mod deploy;
mod faults;
mod first_run;
mod harness;
mod import;
mod inspect;
mod late;
mod layout;
mod matches;
mod monitoring;
mod order;
mod purge;
mod queue;
mod records;
mod reports;
mod senders;
mod servers;
mod set_aside;
mod shutdown;
mod silent_failures;
mod simulate;
mod site;
mod statistics;
mod status;
mod takeover;
mod transports;
mod uploads;
mod versions;
