//! The simulator module.
