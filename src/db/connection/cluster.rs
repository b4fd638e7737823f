//! What a connection does differently when its server is a member of a cluster.

use std::collections::HashMap;

use super::Connection;
use crate::db::{DbError, tokens};

const VARIABLES: &str = "SHOW VARIABLES WHERE Variable_name IN ('hostname', 'port', 'server_uuid', \
    'server_uid', 'read_only', 'wsrep_on', 'wsrep_provider', 'wsrep_reject_queries', \
    'group_replication_group_name', 'group_replication_single_primary_mode')";

/// Reaches the group like any write, but leaves nothing behind and waits for nobody.
const TRIAL_WRITE: &str = "START TRANSACTION; \
    INSERT INTO feedkeeper_batches (node, batch, files) VALUES ('', CONNECTION_ID(), ''); \
    DELETE FROM feedkeeper_batches WHERE node = '' AND batch = CONNECTION_ID(); COMMIT";

#[derive(Debug, Clone, Default, PartialEq)]
pub(in crate::db) struct Server {
    /// The same by whatever address the server is reached.
    pub identity: String,
    pub cluster: Option<Cluster>,
    pub refuses_writes: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(in crate::db) enum Cluster {
    Galera,
    Group { has_one_primary: bool },
}

impl Connection {
    pub(in crate::db) fn server(&self) -> &Server {
        &self.server
    }

    pub fn is_clustered(&self) -> bool {
        self.server.cluster.is_some()
    }

    /// How many transactions were lost to a conflict since the last one that committed.
    pub fn conflicts(&self) -> u32 {
        self.conflicts
    }

    /// Fails if new connections go to another host by now.
    pub(in crate::db) fn ensure_on_primary(&self) -> Result<(), DbError> {
        self.route.as_ref().map_or(Ok(()), |route| route.ensure_current())
    }

    /// The same, and makes this process's other writers leave a former primary too.
    pub(in crate::db) fn follow_primary(&self) -> Result<(), DbError> {
        self.route.iter().for_each(|route| route.follow());
        self.ensure_on_primary()
    }

    pub(in crate::db) fn follows_primary(&self) -> bool {
        self.route.as_ref().is_some_and(|route| route.is_followed())
    }

    /// The answer to SHOW VARIABLES or SHOW STATUS, which need no privilege and omit what the
    /// server does not have.
    pub(in crate::db) async fn show(
        &mut self,
        sql: &str,
    ) -> Result<HashMap<String, String>, DbError> {
        let rows = self.query(sql).await?;
        Ok(rows.iter().map(|row| (row.text(0).to_owned(), row.text(1).to_owned())).collect())
    }

    pub(in crate::db) async fn read_server(&mut self) -> Result<(), DbError> {
        let variables = self.show(VARIABLES).await?;
        let get = |name: &str| variables.get(name).map_or("", String::as_str);
        let cluster = if get("wsrep_on") == "ON" && get("wsrep_provider") != "none" {
            Some(Cluster::Galera)
        } else {
            let has_one_primary = get("group_replication_single_primary_mode") == "ON";
            (!get("group_replication_group_name").is_empty())
                .then_some(Cluster::Group { has_one_primary })
        };
        self.server = Server {
            identity: ["hostname", "port", "server_uuid", "server_uid"].map(get).join(" "),
            cluster,
            refuses_writes: get("read_only") != "OFF"
                || get("wsrep_reject_queries").starts_with("ALL"),
        };
        Ok(())
    }

    /// Makes a member apply what was committed elsewhere before it answers. After a failover,
    /// files that are done would otherwise look as if they still waited.
    pub(in crate::db) async fn forbid_stale_reads(&mut self) -> Result<(), DbError> {
        let setting = match self.server.cluster {
            None => return Ok(()),
            Some(Cluster::Galera) => "wsrep_sync_wait = @@wsrep_sync_wait | 1",
            Some(Cluster::Group { has_one_primary: true }) => {
                "group_replication_consistency = IF(@@group_replication_consistency = 'EVENTUAL', \
                 'BEFORE_ON_PRIMARY_FAILOVER', @@group_replication_consistency)"
            }
            Some(Cluster::Group { has_one_primary: false }) => {
                "group_replication_consistency = IF(@@group_replication_consistency LIKE '%AFTER', \
                 'BEFORE_AND_AFTER', 'BEFORE')"
            }
        };
        self.execute(&format!("SET SESSION {setting}")).await.map(drop)
    }

    /// How `sql` is sent. If Galera aborts a transaction between two statements of one request, it
    /// runs the rest outside the transaction and can answer even COMMIT with success. A statement
    /// that comes alone is always told of the abort.
    pub(super) fn requests<'a>(&self, sql: &'a str) -> Vec<&'a str> {
        if !(self.in_transaction && self.server.cluster == Some(Cluster::Galera)) {
            return vec![sql];
        }
        tokens::statements(sql, self.syntax).into_iter().map(|at| &sql[at]).collect()
    }

    /// Tells apart the causes that a cluster reports in the same words.
    pub(super) async fn look_behind(&mut self, error: DbError) -> DbError {
        match error {
            // The transaction is over the size limit, or the member is out of its group. In the
            // second case a tiny one fails too.
            DbError::Server { code: 3100, ref message } if message.contains("before_commit") => {
                if self.exchange(TRIAL_WRITE, self.timeout, 0).await.is_ok() {
                    return DbError::GROUP_LIMIT;
                }
                self.broken = true;
                error
            }
            // Members can hand out the same AUTO_INCREMENT value while one joins or leaves, and
            // do not see each other's locks. A key that is really taken is so the next time too.
            DbError::Refused(message)
                if message.starts_with("Duplicate entry")
                    && self.in_transaction
                    && !self.has_doubted_duplicate =>
            {
                self.has_doubted_duplicate = true;
                DbError::Contended(message)
            }
            other => other,
        }
    }
}
