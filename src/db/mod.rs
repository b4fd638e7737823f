//! All SQL. The engines differ only here.

pub mod accept;
pub mod backup;
pub mod batches;
pub mod changes;
pub mod checks;
pub mod compare;
mod connection;
pub mod ddl;
mod dialect;
pub mod drift;
mod error;
pub mod findings;
mod fold;
pub mod imports;
pub mod live_schema;
pub mod migrations;
pub mod monitoring;
pub mod nodes;
pub mod reports;
mod row;
pub mod saved_xml;
pub mod script;
pub mod setup;
pub mod statistics;
mod target;
pub mod turn;
mod upsert;
pub mod widen;
mod write;

pub use connection::Connection;
pub use dialect::Engine;
pub use error::DbError;
pub use fold::Ties;
pub use row::Row;
pub use target::Database;
pub use write::{WriteRules, Written, try_write, write};
