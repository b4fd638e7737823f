//! Reads `mysql://user:password@host,host/database`.
//!
//! No message may quote the URL or a part of it: a stray character moves the password anywhere.

use std::path::PathBuf;

use sqlx::ConnectOptions;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use url::Url;

use crate::config::ConfigError;

/// sqlx ignores any other option, which would turn a misspelt `ssl-mode` into no TLS at all.
const URL_OPTIONS: [&str; 12] = [
    "ssl-mode",
    "sslmode",
    "ssl-ca",
    "sslca",
    "ssl-cert",
    "sslcert",
    "ssl-key",
    "sslkey",
    "tls-sni-servername",
    "socket",
    "timezone",
    "time-zone",
];

/// How to reach each host. There is at least one.
pub(super) fn hosts(url: &str) -> Result<Vec<MySqlConnectOptions>, ConfigError> {
    let (scheme, rest) = url.split_once("://").ok_or_else(malformed)?;
    let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    // A comma before the last @ belongs to the password.
    let (account, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    let hosts: Vec<_> = hosts.split(',').map(str::trim).collect();
    let options = hosts.iter().map(|host| one_host(&format!("{scheme}://{account}{host}{tail}")));
    let options: Vec<_> = options.collect::<Result<_, _>>()?;
    if hosts.len() > 1 && hosts.contains(&"") {
        return Err(malformed());
    }
    if hosts.len() > 1 && options.iter().any(|host| host.get_socket().is_some()) {
        return Err(invalid("has both a socket and several hosts. Remove one or the other"));
    }
    Ok(options)
}

/// The certificates and keys that the URL names, each with its option.
pub(super) fn tls_files(url: &str) -> Vec<(String, PathBuf)> {
    let query = url.split_once('?').map_or("", |(_, query)| query);
    let options = url::form_urlencoded::parse(query.as_bytes());
    let files = options.filter(|(key, _)| key.starts_with("ssl") && !key.ends_with("mode"));
    files.map(|(key, path)| (key.into_owned(), PathBuf::from(&*path))).collect()
}

fn invalid(problem: &str) -> ConfigError {
    ConfigError::invalid("database.url", problem)
}

fn malformed() -> ConfigError {
    invalid(
        "is not a database URL. Write mysql://user:password@host:port/database or sqlite://path, \
         with commas between several hosts, an IPv6 address in brackets, and any of @ : / ? # % \
         in the password percent-encoded",
    )
}

fn one_host(url: &str) -> Result<MySqlConnectOptions, ConfigError> {
    let url = Url::parse(url).map_err(|_| malformed())?;
    if !["mysql", "mariadb"].contains(&url.scheme())
        || url.fragment().is_some()
        || url.path().contains('@')
    {
        return Err(malformed());
    }
    if url.query_pairs().any(|(key, _)| !URL_OPTIONS.contains(&&*key)) {
        return Err(invalid(&format!("has an unknown option. Use {}", URL_OPTIONS.join(", "))));
    }
    let mut options = MySqlConnectOptions::from_url(&url).map_err(|_| {
        invalid("has a wrong option. ssl-mode is disabled, preferred, required, verify_ca or verify_identity")
    })?;
    if options.get_database().is_none() {
        return Err(invalid("names no database. Add it after the host, as in mysql://host/sports"));
    }
    let has = |option: &str| url.query_pairs().any(|(key, _)| key.replace('-', "") == option);
    if has("sslca") && !has("sslmode") {
        // As in the mysql client. sqlx would not even open the file.
        options = options.ssl_mode(MySqlSslMode::VerifyCa);
    }
    if !has("timezone") {
        // The server's own zone, so that a TIMESTAMP column reads back as the feed sent it.
        options = options.timezone(None);
    }
    Ok(options.pipes_as_concat(false).no_engine_substitution(false).disable_statement_logging())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_host_gets_the_account_the_database_and_the_options() {
        let hosts = hosts("mysql://me:a,b@c@one:3307, two,[::1]:3308/sports?ssl-mode=required");
        let urls: Vec<_> = hosts.unwrap().iter().map(ConnectOptions::to_url_lossy).collect();
        for (url, address) in urls.iter().zip(["one:3307", "two:3306", "[::1]:3308"]) {
            let start = format!("mysql://me:a%2Cb%40c@{address}/sports?ssl-mode=REQUIRED");
            assert!(url.as_str().starts_with(&start), "{url}");
        }
        assert_eq!(urls.len(), 3);
    }

    #[test]
    fn a_wrong_url_is_refused_without_being_quoted() {
        let urls = [
            "postgres://me:hunter2@db/sports",
            "mysql://me:hunter2@db",
            "mysql://me:1/hunter2@db/sports",
            "mysql://me:1,hunter2/@db/sports",
            "mysql://me:hunter2#@db/sports",
            "mysql://me:hunter2@db/sports?ssl_mode=required",
            "mysql://me:hunter2@db/sports?ssl-mode=hunter2",
            "mysql://me:hunter2@a,,b/sports",
            "mysql://a,/sports",
            "mysql://me:hunter2@a,::1/sports",
            "mysql://me:hunter2@a,b:hunter2/sports",
            "mysql://me:hunter2@a/sports,mysql://me:hunter2@b/sports",
            "mysql://me:hunter2@a,b/sports?socket=/run/mysqld.sock",
        ];
        for url in urls {
            let error = hosts(url).err().unwrap().to_string();
            assert!(error.contains("database.url") && !error.contains("hunter2"), "{error}");
        }
    }
}
