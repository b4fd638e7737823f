//! Black-box tests of the real binary on real databases. `docs/testing.md` explains how to add one.

#[macro_use]
mod support;

mod any_order;
mod archive;
mod backup;
mod batches;
mod cluster;
mod console;
mod deploy;
mod faults;
mod first_run;
mod harness;
mod import;
mod inspect;
mod monitoring;
mod queue;
mod records;
mod reports;
mod shutdown;
mod simulate;
mod statistics;
mod status;
mod takeover;
mod transports;
mod versions;
