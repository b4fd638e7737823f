//! The feed module.
