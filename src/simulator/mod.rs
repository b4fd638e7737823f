//! A seeded match day with invented clubs, and a sender that pushes it as the provider would.

mod bets;
mod clock;
mod day;
mod event;
mod fixture;
mod logo;
mod market;
mod names;
mod record;
mod reference;
mod save;
mod script;
mod scripted;
mod send;
mod standings;
mod statistics;
mod team;

#[cfg(test)]
mod tests;

pub use day::{MatchDay, Plan, Push};
pub use save::save;
pub use send::{Pace, Sent, SimulateError, send};
