//! Explains why a login failed, so that it is not mistaken for an unreachable server.

use std::path::PathBuf;

use crate::db::{Code, DbError};
use crate::util::text::printable;

const PLUGIN_ADVICE: &str = "As an administrator, run ALTER USER ... IDENTIFIED WITH \
    caching_sha2_password BY '...' on MySQL, or ALTER USER ... IDENTIFIED VIA \
    mysql_native_password USING PASSWORD('...') on MariaDB";

/// sqlx reports a missing TLS file as if the server were unreachable.
pub(super) fn ensure_readable(tls_files: &[(String, PathBuf)]) -> Result<(), DbError> {
    tls_files.iter().try_for_each(|(option, path)| {
        std::fs::read(path).map(drop).map_err(|error| {
            DbError::Unusable(format!(
                "cannot read the file that {option} names in database.url: {error}. Correct the \
                 path, or give the user that runs feedkeeper access to it"
            ))
        })
    })
}

pub(super) fn classify(error: sqlx::Error) -> DbError {
    let explained = match &error {
        sqlx::Error::Io(cause) => cause.get_ref().and_then(|it| it.downcast_ref()).map(tls_message),
        sqlx::Error::Tls(cause) | sqlx::Error::Configuration(cause) => Some(
            cause.downcast_ref().map_or_else(|| tls_setup_message(&cause.to_string()), tls_message),
        ),
        sqlx::Error::Protocol(cause) if cause.contains("plugin") => Some(plugin_message(cause)),
        _ => None,
    };
    if let Some(message) = explained {
        return DbError::Unusable(printable(&message));
    }
    match DbError::from(error) {
        error if error.has_code(&[Code::UnsupportedLoginPlugin, Code::PluginNotLoaded]) => {
            DbError::Unusable(plugin_message(&error.server_message()))
        }
        error if error.has_code(&[Code::TlsRequired]) => DbError::Unusable(format!(
            "{}. Add ssl-mode=required to database.url",
            error.server_message()
        )),
        error => error,
    }
}

fn plugin_message(cause: &str) -> String {
    format!("cannot log in with the account's authentication plugin: {cause}. {PLUGIN_ADVICE}")
}

fn tls_setup_message(cause: &str) -> String {
    if cause.contains("plugin") {
        return plugin_message(cause);
    }
    format!(
        "cannot set up TLS with the database: {cause}. Check the ssl- options in database.url, \
         and that the server has a certificate"
    )
}

fn tls_message(error: &rustls::Error) -> String {
    // rustls passes this one on from its certificate parser, without a variant of its own.
    if format!("{error:?}").contains("UnsupportedCertVersion") {
        return "a TLS certificate for the database is X.509 version 1, and only version 3 is \
                supported. Issue it again with an extension such as subjectAltName; on a trusted \
                network, ssl-mode=disabled in database.url does without TLS"
            .into();
    }
    match error {
        rustls::Error::InvalidCertificate(_) => format!(
            "the database's TLS certificate is not accepted: {error}. Check that ssl-ca in \
             database.url names its authority, and that it is in date and made out to that host"
        ),
        _ => tls_setup_message(&error.to_string()),
    }
}
