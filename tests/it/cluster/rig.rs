//! A real cluster from `scripts/db-cluster`, and three receivers on it.

use std::net::{TcpStream, UdpSocket};
use std::process::Command;
use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::support::*;

/// As many as the script takes for Galera.
const PORTS: u16 = 12;
const TABLES: &str = "bettingoffer event event_participants outcome participant result sport venue";

/// Notes how many results there are before and after a pause, which only a feed write can change.
const SCRIPT: &str = "SELECT COUNT(*) INTO @before FROM result;
    DO SLEEP(0.3);
    INSERT INTO runs (moved) SELECT COUNT(*) - @before FROM result;";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Galera,
    Group,
}

pub struct Cluster {
    pub kind: Kind,
    /// The one database, as each member has it.
    pub members: [Arc<Database>; 3],
    port: u16,
    folder: TempDir,
    _claim: UdpSocket,
}

impl Cluster {
    pub fn up(kind: Kind) -> Self {
        // Below the ports of `scripts/test` and of `Port`, and claimed in the same way.
        let is_free = |port| TcpStream::connect(("127.0.0.1", port)).is_err();
        let (port, claim) = (12_000..15_000)
            .step_by(PORTS.into())
            .filter_map(|port| Some((port, UdpSocket::bind(("127.0.0.1", port)).ok()?)))
            .find(|(port, _)| (*port..port + PORTS).all(is_free))
            .unwrap();
        let members = [0, 1, 2].map(|member| {
            let mut db = Database::new(Engine::Sqlite).with_tables(TABLES);
            db.engine = if kind == Kind::Galera { Engine::Mariadb } else { Engine::Mysql };
            db.name = "sports".into();
            db.url = format!("mysql://root@127.0.0.1:{}/sports", port + member);
            Arc::new(db)
        });
        let cluster = Self { kind, members, port, folder: TempDir::new().unwrap(), _claim: claim };
        cluster.script("up", &[&format!("{kind:?}").to_lowercase(), &port.to_string()]);
        let mut first = Session::open(&format!("mysql://root@{}", cluster.address(0))).unwrap();
        first.execute("CREATE DATABASE sports");
        first.execute("CREATE TABLE sports.runs (id SERIAL PRIMARY KEY, moved BIGINT)");
        for member in &cluster.members {
            wait_for("the database on every member", || Session::open(&member.url).is_ok());
        }
        cluster
    }

    pub fn address(&self, member: usize) -> String {
        format!("127.0.0.1:{}", self.port + member as u16)
    }

    /// Lists all members, beginning with `first`.
    pub fn url(&self, first: usize) -> String {
        let hosts = [0, 1, 2].map(|step| self.address((first + step) % 3));
        format!("mysql://root@{}/sports", hosts.join(","))
    }

    pub fn kill(&self, member: usize) {
        self.script("kill", &[&member.to_string()]);
    }

    pub fn start(&self, member: usize) {
        self.script("start", &[&member.to_string()]);
    }

    pub fn freeze(&self, member: usize) {
        let pid = std::fs::read_to_string(self.folder.path().join(format!("{member}/pid")));
        let pid = Pid::from_raw(pid.unwrap().trim().parse().unwrap()).unwrap();
        kill_process(pid, Signal::STOP).unwrap();
    }

    /// The member that the servers themselves put first.
    pub fn primary(&self) -> usize {
        let is_first = |member: &Arc<Database>| match self.kind {
            Kind::Galera => member.rows("SHOW STATUS LIKE 'wsrep_local_index'")[0]["Value"] == "0",
            Kind::Group => member.column("SELECT @@read_only") == ["0"],
        };
        let mut primary = None;
        wait_for("a primary", || {
            primary = self.members.iter().position(is_first);
            primary.is_some()
        });
        primary.unwrap()
    }

    fn command(&self, action: &str) -> Command {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/db-cluster"));
        command.arg(action).arg(self.folder.path());
        command
    }

    /// The script has deadlines of its own.
    fn script(&self, action: &str, arguments: &[&str]) {
        let output = self.command(action).args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.command("down").status();
    }
}

/// Three receivers with every feature on, each listing the hosts in another order.
pub struct Site<'a> {
    pub cluster: &'a Cluster,
    pub nodes: [Daemon; 3],
}

impl<'a> Site<'a> {
    pub fn started_at_once(cluster: &'a Cluster) -> Self {
        let nodes = [0, 1, 2].map(|at| {
            let node = Daemon::on(cluster.members[at].clone()).with_url(&cluster.url(at));
            node.write("statistics.sql", SCRIPT);
            node.with("[backup]\nschema = 'sports_backup'\nhistory = ['result']")
                .with("statistics.track = ['result']\n[changes]")
        });
        start_at_once(&nodes);
        let site = Self { cluster, nodes };
        site.wait_for_agreement();
        site
    }

    pub fn primary(&self) -> &Database {
        &self.cluster.members[self.cluster.primary()]
    }

    /// Until every node has chosen the member that the cluster puts first, and writes there.
    pub fn wait_for_agreement(&self) {
        let has_chosen = |node: &Daemon, address: &str| {
            let log = node.log();
            log.lines().rfind(|it| it.contains("chose the primary")).unwrap_or("").contains(address)
        };
        wait_for("all nodes to choose the primary", || {
            let address = self.cluster.address(self.cluster.primary());
            self.nodes.iter().all(|node| has_chosen(node, &address))
        });
        let primary = self.primary();
        for node in &self.nodes {
            let id = fastrand::i64(1..1 << 31);
            let obstacle = primary.obstruct("sport", id);
            node.push(sport(id));
            // A write on any other member would pass this lock by.
            obstacle.wait_for_writer();
            drop(obstacle);
            node.drain();
        }
    }

    /// Holds at any time, so every stage ends with it.
    pub fn assert_nothing_was_blamed(&self, db: &Database) {
        for node in &self.nodes {
            assert_eq!(node.files("Error"), [] as [std::path::PathBuf; 0]);
            assert!(!node.path("data/gap.json").exists(), "a failover passed for a restore");
            let log = node.log();
            assert!(!log.contains("script was rolled back") && !log.contains("replay"), "{log}");
        }
        assert!(db.count("runs") > 0);
        assert_eq!(db.count("runs WHERE moved <> 0"), 0, "runs that saw a feed write");
    }
}

/// Starts daemons on an empty database in the same instant, and expects none to fail.
pub fn start_at_once(nodes: &[Daemon]) {
    std::thread::scope(|scope| {
        for (id, node) in (1..).zip(nodes) {
            scope.spawn(move || {
                node.start();
                node.load(sport(id));
            });
        }
    });
    for log in nodes.iter().map(Daemon::log) {
        assert!(!log.contains("ERROR"), "{log}");
    }
}
