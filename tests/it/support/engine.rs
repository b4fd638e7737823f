#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Engine {
    Sqlite,
    Mariadb,
    Mysql,
}

impl Engine {
    /// The URL, without a database, of the server that the tests share.
    pub(super) fn shared_server(self) -> Option<url::Url> {
        let variable = match self {
            Self::Sqlite => return None,
            Self::Mariadb => "FEEDKEEPER_TEST_MARIADB_URL",
            Self::Mysql => "FEEDKEEPER_TEST_MYSQL_URL",
        };
        let url = std::env::var(variable).unwrap_or_else(|_| {
            panic!(
                "{variable} is not set. Run the tests with scripts/test, which starts the servers"
            )
        });
        Some(url.parse().unwrap())
    }
}

/// Turns `fn promise(engine: Engine)` into the tests `promise::sqlite`, `::mariadb` and `::mysql`.
macro_rules! on_every_engine {
    ($promise:ident) => {
        on_engines!($promise: sqlite Sqlite, mariadb Mariadb, mysql Mysql);
    };
}

/// Turns `fn promise(engine: Engine)` into the tests `promise::mariadb` and `::mysql`.
macro_rules! on_both_servers {
    ($promise:ident) => {
        on_engines!($promise: mariadb Mariadb, mysql Mysql);
    };
}

macro_rules! on_engines {
    ($promise:ident: $($test:ident $engine:ident),+) => {
        mod $promise {
            $(#[test]
            fn $test() {
                super::$promise($crate::support::Engine::$engine);
            })+
        }
    };
}
