//! Moving from the provider's kit, and back to it.

pub mod compare;
pub mod handback;
