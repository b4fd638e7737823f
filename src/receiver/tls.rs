//! TLS, with a certificate that can be renewed while the daemon runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use super::error::ReceiverError;
use crate::config::Push;
use crate::spool::Fingerprint;

/// `None` if the listener is to speak plain HTTP.
pub(super) fn server_config(settings: &Push) -> Result<Option<ServerConfig>, ReceiverError> {
    let (Some(cert), Some(key)) = (&settings.tls_cert, &settings.tls_key) else { return Ok(None) };
    let builder = ServerConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()
        .map_err(|error| unusable(cert, error))?;
    let files = Files { cert: cert.clone(), key: key.clone() };
    let (last_tried, in_use) = (files.version(), files.load()?);
    let resolver =
        ReloadingCert { files, state: Mutex::new(State { last_tried, in_use, last_error: None }) };
    Ok(Some(builder.with_no_client_auth().with_cert_resolver(Arc::new(resolver))))
}

/// The only provider that any dependency may enable: given two, rustls panics rather than choose.
pub(super) fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

type Version = [Option<Fingerprint>; 2];

#[derive(Debug)]
struct Files {
    cert: PathBuf,
    key: PathBuf,
}

/// Checks the files for changes at each handshake, which costs far less than the handshake.
#[derive(Debug)]
struct ReloadingCert {
    files: Files,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    last_tried: Version,
    in_use: Arc<CertifiedKey>,
    /// Why the current files cannot be used. It is kept so that it is logged only once.
    last_error: Option<String>,
}

impl ResolvesServerCert for ReloadingCert {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let (version, mut state) = (self.files.version(), self.state.lock());
        // Retry after a failure, because fixing a file's permissions does not change its version.
        if state.last_tried != version || state.last_error.is_some() {
            state.last_tried = version;
            match self.files.load().map_err(|error| error.to_string()) {
                Ok(renewed) => {
                    tracing::info!("loaded the renewed TLS certificate");
                    (state.in_use, state.last_error) = (renewed, None);
                }
                Err(why) if state.last_error.as_ref() == Some(&why) => {}
                Err(why) => {
                    tracing::warn!("the previous TLS certificate stays in use: {why}");
                    state.last_error = Some(why);
                }
            }
        }
        Some(state.in_use.clone())
    }
}

impl Files {
    fn version(&self) -> Version {
        [&self.cert, &self.key].map(|path| path.metadata().ok().as_ref().map(Fingerprint::of))
    }

    fn load(&self) -> Result<Arc<CertifiedKey>, ReceiverError> {
        let read = |path| std::fs::read(path).map_err(|error| unusable(path, error));
        // The PEM parser's errors quote lines, which may be those of a key.
        let chain =
            CertificateDer::pem_slice_iter(&read(&self.cert)?).collect::<Result<Vec<_>, _>>();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain.ok_or_else(|| unusable(&self.cert, "it holds no valid certificate"))?;
        let key = PrivateKeyDer::from_pem_slice(&read(&self.key)?)
            .map_err(|_| unusable(&self.key, "it holds no valid private key"))?;
        CertifiedKey::from_der(chain, key, &crypto()).map(Arc::new).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                unusable(&self.key, "it is not the certificate's key")
            }
            rustls::Error::InvalidCertificate(_) => unusable(&self.cert, error),
            _ => unusable(&self.key, error),
        })
    }
}

fn unusable(path: &Path, problem: impl ToString) -> ReceiverError {
    ReceiverError::Tls { path: path.to_owned(), problem: problem.to_string() }
}
