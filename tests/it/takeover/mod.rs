//! Tests of takeover.
