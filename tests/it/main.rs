//! Black-box tests of the real binary on real databases. `docs/testing.md` explains how to add one.

#[macro_use]
mod support;

mod harness;
mod inspect;
