//! Asks one server whether it can be the primary.

use std::cmp::Reverse;

use super::choice::{Answer, Claim};
use crate::db::connection::Cluster;
use crate::db::{Connection, DbError};

const GALERA_STATUS: &str = "SHOW GLOBAL STATUS WHERE Variable_name IN ('wsrep_cluster_status', \
    'wsrep_ready', 'wsrep_local_state', 'wsrep_local_index', 'wsrep_cluster_conf_id')";
/// Values of `wsrep_local_state`. A donor takes writes, if slowly, and may be all that is left.
const DONOR: u64 = 2;
const SYNCED: u64 = 4;

/// A primary that is cut off from its group stays writable, but its commits hang.
const LEADS_A_MAJORITY: &str = "SELECT \
    SUM(member_id = @@server_uuid AND member_state = 'ONLINE' AND member_role = 'PRIMARY') > 0 \
    AND 2 * SUM(member_state = 'UNREACHABLE') < COUNT(*) \
    FROM performance_schema.replication_group_members";

pub(super) async fn probe(connection: &mut Connection) -> Result<Answer, DbError> {
    connection.read_server().await?;
    let server = connection.server().clone();
    let claim = match server.cluster {
        _ if server.refuses_writes => Err("read-only"),
        Some(Cluster::Galera) => galera_claim(connection).await?,
        Some(Cluster::Group { has_one_primary }) => {
            group_claim(connection, has_one_primary).await?
        }
        None => Ok(Claim::Unconfirmed),
    };
    Ok(claim.map_or_else(Answer::NotWritable, |claim| Answer::Writable {
        claim,
        identity: server.identity,
    }))
}

async fn galera_claim(connection: &mut Connection) -> Result<Result<Claim, &'static str>, DbError> {
    let status = connection.show(GALERA_STATUS).await?;
    let get = |name: &str| status.get(name).map_or("", String::as_str);
    let number = |name| get(name).parse().unwrap_or(u64::MAX);
    let state = number("wsrep_local_state");
    Ok(if get("wsrep_cluster_status") != "Primary" {
        Err("not in the primary component")
    } else if get("wsrep_ready") != "ON" || ![DONOR, SYNCED].contains(&state) {
        Err("not synced")
    } else {
        Ok(Claim::Galera {
            is_donor: state == DONOR,
            index: number("wsrep_local_index"),
            view: Reverse(number("wsrep_cluster_conf_id")),
        })
    })
}

async fn group_claim(
    connection: &mut Connection,
    has_one_primary: bool,
) -> Result<Result<Claim, &'static str>, DbError> {
    let is_confirmed = match connection.one::<Option<bool>>(LEADS_A_MAJORITY).await {
        Ok(Some(true)) => true,
        Ok(_) => return Ok(Err("not online in a group with a majority")),
        // Our account may not read that table.
        Err(error) if error.is_denial() => false,
        Err(error) => return Err(error),
    };
    Ok(Ok(match (has_one_primary, is_confirmed) {
        (true, true) => Claim::Elected,
        (true, false) => Claim::Unconfirmed,
        (false, _) => Claim::Peer,
    }))
}
