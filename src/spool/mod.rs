//! The spool module.
