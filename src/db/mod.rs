//! What every feature needs of the database: connections, transactions, the writer lock, SQL
//! dialects and the schema. A feature's own SQL is in its folder.

mod connection;
pub mod ddl;
mod decode;
pub mod dialect;
mod error;
pub mod foreign_keys;
pub mod grants;
pub mod live_schema;
pub mod losses;
pub mod migrations;
pub mod nodes;
pub mod overdue_run;
mod row;
pub mod saved_xml;
pub mod scratch;
pub mod script;
pub mod setup;
mod shared;
mod target;
pub mod throttle;
mod tokens;
mod transaction;
pub mod triggers;
pub mod writer_lock;

pub use connection::{Connection, Reply};
pub use dialect::Engine;
pub use error::{Code, DbError};
pub use row::Row;
pub use shared::SharedConnection;
pub use target::Database;
pub use tokens::Syntax;
