//! Why the listener cannot start.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use crate::config::ConfigError;
use crate::spool::SpoolError;

#[derive(Debug, thiserror::Error)]
pub enum ReceiverError {
    #[error(transparent)]
    Exposed(#[from] ConfigError),
    #[error(transparent)]
    Spool(#[from] SpoolError),
    #[error(
        "cannot listen for pushes on {address}: {source}. Stop what uses it, or change push.listen"
    )]
    Listen { address: SocketAddr, source: io::Error },
    #[error("cannot use {} for TLS: {problem}. Point push.tls_cert and push.tls_key at a readable PEM certificate chain and its unencrypted key", path.display())]
    Tls { path: PathBuf, problem: String },
}
