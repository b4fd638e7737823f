//! Black-box tests of the real binary on real databases. `docs/testing.md` explains how to add one.

#[macro_use]
mod support;

mod archive;
mod backup;
mod cluster;
mod console;
mod deploy;
mod faults;
mod harness;
mod inspect;
mod monitoring;
mod reports;
mod statistics;
mod takeover;
