//! Gets files into the feed tables: `queue` lists what waits in the inbox, and `loader` turns
//! files into transactions. The rest deals with what they find on the way.

pub mod drift;
pub mod errors;
pub mod import;
pub mod loader;
pub mod pause;
pub mod queue;
pub mod recovery;
pub mod subscriptions;
