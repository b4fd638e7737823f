//! feedkeeper receives SpoCoSy pushes, keeps them safe and loads them into a database.
//!
//! The modules are listed in levels, with a blank line between two. A module imports only from
//! the levels before its own, and `tests/it/layout.rs` checks that. See `docs/architecture.md`.

mod util;

mod catalog;
mod health;
mod metrics;

mod config;
mod feed;
mod sender;

mod auth;
mod db;
mod simulator;
mod spool;

mod app;
mod receiver;

mod changes;

mod store;

mod backup;

mod ingest;

mod archive;
mod matches;
mod purge;
mod reports;
mod schema;
mod statistics;
mod takeover;

mod status;
mod verify;
mod worker;

mod check;

mod admin;

mod daemon;

mod cli;

pub use cli::main;
