//! feedkeeper receives SpoCoSy pushes, keeps them safe and loads them into a database.
//!
//! The program is the interface; `docs/architecture.md` is the map of these modules.

mod admin;
mod alert_kinds;
mod app;
mod catalog;
mod cli;
mod config;
mod daemon;
mod db;
mod feed;
mod health;
mod loader;
mod metrics;
mod monitoring;
mod ops;
mod queue;
mod receiver;
mod recovery;
mod reports;
mod retention;
mod simulator;
mod spool;
mod statistics;
mod text;
mod tokens;
mod worker;

pub use cli::main;
