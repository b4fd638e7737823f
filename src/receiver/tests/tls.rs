use std::path::Path;
use std::process::Command;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::*;

/// Makes `<name>.crt` and `<name>.key`.
fn issue(folder: &Path, name: &str) {
    let arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -addext \
         subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE -keyout \
         {name}.key -out {name}.crt"
    );
    let made = Command::new("openssl").args(arguments.split(' ')).current_dir(folder).output();
    assert!(made.expect("this test needs the openssl command").status.success());
}

/// Whether a push is acknowledged when its sender trusts only `certificate`.
fn accepted_trusting(listener: &Listener, certificate: &Path) -> bool {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(certificate).unwrap()).unwrap();
    let config = ClientConfig::builder_with_provider(crate::receiver::tls::crypto())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let session = ClientConnection::new(config.into(), "localhost".try_into().unwrap()).unwrap();
    let mut stream = StreamOwned::new(session, TcpStream::connect(listener.address).unwrap());
    let request = b"POST / HTTP/1.1\r\nHost: x\r\nConnection: close\r\nContent-Length: 1\r\n\r\nx";
    stream.write_all(request).is_ok() && Reply::from(stream).status == 200
}

#[test]
fn a_renewed_certificate_is_served_and_a_half_renewed_one_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let install = |from, to| fs::copy(path(from), path(to)).unwrap();
    issue(folder.path(), "old");
    issue(folder.path(), "new");
    install("old.crt", "crt");
    install("old.key", "key");
    let listener =
        Listener::start(&format!("tls_cert = {:?}\ntls_key = {:?}", path("crt"), path("key")));
    let served = || ["old.crt", "new.crt"].map(|name| accepted_trusting(&listener, &path(name)));
    assert_eq!(served(), [true, false]);

    install("new.crt", "crt");
    assert_eq!(served(), [true, false]);
    let complaint = check_tls(&listener.config.push).unwrap_err().to_string();
    assert!(complaint.contains("not the certificate's key"), "{complaint}");

    install("new.key", "key");
    assert_eq!(served(), [false, true]);
    assert_eq!(listener.take_stored().len(), 3);
}
