//! What a connection does differently when its server is a member of a cluster.

use std::collections::HashMap;

use super::Connection;
use crate::db::{Code, DbError, tokens};

const VARIABLES: &str = "SHOW VARIABLES WHERE Variable_name IN ('hostname', 'port', 'server_uuid', \
    'server_uid', 'read_only', 'innodb_read_only', 'wsrep_on', 'wsrep_provider', \
    'wsrep_reject_queries', 'group_replication_group_name', 'group_replication_single_primary_mode')";

/// Reaches the group like any write, but leaves no row behind and waits for no lock.
const PROBE_WRITE: &str = "START TRANSACTION; \
    INSERT INTO feedkeeper_batches (node, batch, files) VALUES ('', CONNECTION_ID(), ''); \
    DELETE FROM feedkeeper_batches WHERE node = '' AND batch = CONNECTION_ID(); COMMIT";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Server {
    /// Identifies the server, whichever address was used to reach it.
    pub identity: String,
    pub cluster: Option<Cluster>,
    pub refuses_writes: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cluster {
    Galera,
    Group { has_one_primary: bool },
}

impl Connection {
    pub fn server(&self) -> &Server {
        &self.server
    }

    pub fn is_clustered(&self) -> bool {
        self.server.cluster.is_some()
    }

    /// How many transactions were lost to a conflict since the last one that committed.
    pub fn conflicts(&self) -> u32 {
        self.conflicts
    }

    /// Fails if the primary has moved, so that new connections go to another host.
    pub(in crate::db) fn ensure_on_primary(&self) -> Result<(), DbError> {
        self.route.as_ref().map_or(Ok(()), |route| route.ensure_current())
    }

    /// Like [`Self::ensure_on_primary`]. From now on, this process's other writers also leave a
    /// former primary.
    pub(in crate::db) fn follow_primary(&self) -> Result<(), DbError> {
        self.route.iter().for_each(|route| route.follow());
        self.ensure_on_primary()
    }

    pub(in crate::db) fn follows_primary(&self) -> bool {
        self.route.as_ref().is_some_and(|route| route.is_followed())
    }

    /// Runs SHOW VARIABLES or SHOW STATUS. Both need no privilege, and omit the names that the
    /// server does not have.
    pub async fn show(&mut self, sql: &str) -> Result<HashMap<String, String>, DbError> {
        let rows = self.all::<(String, Option<String>)>(sql).await?;
        Ok(rows.into_iter().map(|(name, value)| (name, value.unwrap_or_default())).collect())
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
                // An Aurora reader has only this one set.
                || get("innodb_read_only") == "ON"
                || get("wsrep_reject_queries").starts_with("ALL"),
        };
        Ok(())
    }

    /// Makes a cluster member apply what was committed elsewhere before it answers. Otherwise,
    /// after a failover, loaded files would look as if they still waited.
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

    /// Splits `sql` into the requests to send. If Galera aborts a transaction between two
    /// statements of one request, it runs the rest outside the transaction and can even answer
    /// COMMIT with success. A statement that is sent alone always reports the abort.
    pub(super) fn requests<'a>(&self, sql: &'a str) -> Vec<&'a str> {
        if !(self.in_transaction && self.server.cluster == Some(Cluster::Galera)) {
            return vec![sql];
        }
        tokens::statements(sql, self.syntax).into_iter().map(|at| &sql[at]).collect()
    }

    /// Distinguishes the causes that a cluster reports with the same error.
    pub(super) async fn classify_cluster_error(&mut self, error: DbError) -> DbError {
        match error {
            // Either the transaction is over the size limit, or the member has left its group. In
            // the second case a tiny transaction fails too.
            _ if error.has_code(&[Code::RefusedByGroup])
                && error.server_message().contains("before_commit") =>
            {
                if self.send(PROBE_WRITE, self.timeout, 0).await.is_ok() {
                    return DbError::GROUP_LIMIT;
                }
                self.abandon();
                error
            }
            // Members can hand out the same AUTO_INCREMENT value while one joins or leaves, and do
            // not see each other's locks. So retry once: a real duplicate will fail again.
            DbError::Refused(message)
                if message.starts_with("Duplicate entry")
                    && self.in_transaction
                    && !self.has_retried_duplicate =>
            {
                self.has_retried_duplicate = true;
                DbError::Conflict(message)
            }
            other => other,
        }
    }
}
