//! feedkeeper receives SpoCoSy pushes, keeps them safe and loads them into a database.
//!
//! The program is the interface; `docs/architecture.md` is the map of these modules.

mod catalog;
mod config;
mod feed;
mod metrics;
mod receiver;
mod simulator;
mod spool;
mod text;
