//! The receiver module.
