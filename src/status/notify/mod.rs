//! Tells the operator when an alert starts and ends, in the log and through the webhook.

pub mod announcer;
mod news;
pub mod webhook;
