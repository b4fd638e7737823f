//! Server settings that are allowed, and that would each change a result or stop the feed.

use super::Engine;

const ON_BOTH: &[&str] = &[
    "sql_select_limit = 1",
    "max_join_size = 1",
    "sql_safe_updates = 1",
    "sql_auto_is_null = 1",
    "sql_quote_show_create = 0",
    "autocommit = 0",
    "completion_type = 'RELEASE'",
    "unique_checks = 0",
    "foreign_key_checks = 0",
    "explicit_defaults_for_timestamp = 0",
    "auto_increment_increment = 7",
    "auto_increment_offset = 3",
    "default_storage_engine = 'MyISAM'",
    "character_set_server = 'latin1'",
    "character_set_client = 'latin1'",
    "character_set_results = 'latin1'",
    "collation_connection = 'latin1_bin'",
    "lc_messages = 'de_DE'",
    "div_precision_increment = 7",
    "group_concat_max_len = 4",
    "max_sort_length = 64",
    "wait_timeout = 5",
];

const ON_MARIADB: &[&str] = &[
    "sql_mode = 'ORACLE,EMPTY_STRING_IS_NULL,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,\
     ONLY_FULL_GROUP_BY,HIGH_NOT_PRECEDENCE,NO_ZERO_DATE'",
    "old_mode = 'NO_DUP_KEY_WARNINGS_WITH_IGNORE,ZERO_DATE_TIME_CAST'",
    "tx_isolation = 'SERIALIZABLE'",
    "tx_read_only = 1",
    "idle_transaction_timeout = 1",
    "idle_write_transaction_timeout = 1",
    "innodb_snapshot_isolation = 1",
    "system_versioning_asof = '2001-01-01 00:00:00'",
    "alter_algorithm = 'INSTANT'",
    "check_constraint_checks = 0",
    "sql_if_exists = 1",
    "max_recursive_iterations = 1",
    "tmp_disk_table_size = 1024",
    "max_statement_time = 0.05",
];

const ON_MYSQL: &[&str] = &[
    "sql_mode = 'ANSI,TRADITIONAL,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,HIGH_NOT_PRECEDENCE'",
    "transaction_isolation = 'SERIALIZABLE'",
    "transaction_read_only = 1",
    "cte_max_recursion_depth = 1",
    "max_execution_time = 1",
];

/// Assignments for `SET GLOBAL` or `SET SESSION`.
pub fn awkward_settings(engine: Engine) -> Vec<&'static str> {
    match engine {
        Engine::Sqlite => Vec::new(),
        Engine::Mariadb => [ON_BOTH, ON_MARIADB].concat(),
        Engine::Mysql => [ON_BOTH, ON_MYSQL].concat(),
    }
}

/// A server option that gives those settings, a stopped clock, another database and an open
/// transaction to each session of an account from [`super::Database::user`]. The test's own
/// sessions are spared, since `init_connect` does not apply to root.
pub fn awkward_init_connect(engine: Engine) -> String {
    let settings = awkward_settings(engine).join(", ");
    format!(
        "--init-connect=USE information_schema; SET timestamp = 1000000000, {settings}; \
         START TRANSACTION"
    )
}
