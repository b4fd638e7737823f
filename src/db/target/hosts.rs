//! The hosts of `database.url`. If there are several, a task polls each one, so that a new
//! connection goes straight to the primary and waits for no other host.
//!
//! Agreeing on the primary only saves processes from conflicts. The writer lock ensures
//! correctness.

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use sqlx::ConnectOptions;
use sqlx::mysql::MySqlConnectOptions;
use tokio::sync::watch;
use tokio::time::timeout;

use super::choice::{Answer, Choice, choose};
use super::{login, probe};
use crate::db::connection::{KeptAlive, Link};
use crate::db::dialect::name;
use crate::db::{Connection, DbError};

/// Short compared to the seconds that a cluster takes to notice a lost member, yet no load on a
/// server.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// At start, how long to wait for the other hosts after the first writable one has answered.
const STRAGGLER_TIMEOUT: Duration = Duration::from_secs(1);
/// A TLS login on a busy server must fit in this, however short `database.timeout` is.
const MIN_PROBE_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Hosts {
    options: Vec<MySqlConnectOptions>,
    /// Each file with the URL option that names it.
    tls_files: Vec<(String, PathBuf)>,
    timeout: Duration,
    view: watch::Sender<View>,
    polling: Once,
    /// Set in a daemon, which can reconnect. A command keeps its host for as long as that works.
    is_followed: AtomicBool,
}

struct View {
    answers: Vec<Answer>,
    choice: Choice,
    first_writable_at: Option<Instant>,
    /// Once this is set, a host that is not a member was removed from the cluster, and must get no
    /// writes.
    has_seen_cluster: bool,
}

/// Which of the hosts a connection goes to.
#[derive(Clone)]
pub(in crate::db) struct Route {
    hosts: Arc<Hosts>,
    host: usize,
}

impl Hosts {
    pub fn new(
        options: Vec<MySqlConnectOptions>,
        tls_files: Vec<(String, PathBuf)>,
        timeout: Duration,
    ) -> Arc<Self> {
        let view = watch::Sender::new(View {
            answers: vec![Answer::Pending; options.len()],
            choice: Choice::NotYet,
            first_writable_at: None,
            has_seen_cluster: false,
        });
        Arc::new(Self {
            options,
            tls_files,
            timeout,
            view,
            polling: Once::new(),
            is_followed: false.into(),
        })
    }

    pub async fn connect(self: &Arc<Self>) -> Result<Connection, DbError> {
        if self.options.len() == 1 {
            return self.open(0, None).await;
        }
        self.polling.call_once(|| {
            for host in 0..self.options.len() {
                tokio::spawn(poll_host(Arc::downgrade(self), host));
            }
        });
        let route = Route { hosts: Arc::clone(self), host: self.primary().await? };
        Route::unless_replaced(Some(&route), self.open(route.host, Some(route.clone()))).await?
    }

    async fn open(&self, host: usize, route: Option<Route>) -> Result<Connection, DbError> {
        let options = &self.options[host];
        let link = timeout(self.timeout, options.connect()).await;
        let link = link.map_err(|_| DbError::Timeout(self.timeout))?.map_err(|error| {
            login::ensure_readable(&self.tls_files).err().unwrap_or_else(|| login::classify(error))
        })?;
        let mut connection =
            Connection::start(Link::MySql(KeptAlive::new(link)), self.timeout, route).await?;
        // The server's init_connect may have switched to another database.
        let database = options.get_database().unwrap_or("");
        if connection.one::<Option<String>>("SELECT DATABASE()").await?.unwrap_or_default()
            != database
        {
            connection.execute(&format!("USE {}", name(database))).await?;
        }
        Ok(connection)
    }

    fn probe_timeout(&self) -> Duration {
        (self.timeout / 6).max(MIN_PROBE_TIMEOUT)
    }

    async fn primary(&self) -> Result<usize, DbError> {
        let mut view = self.view.subscribe();
        let settled = async { view.wait_for(|view| view.choice != Choice::NotYet).await.map(drop) };
        let _ = timeout(2 * self.probe_timeout(), settled).await;
        let view = self.view.borrow();
        match view.choice {
            Choice::Host(host) => Ok(host),
            Choice::NotYet | Choice::None => Err(self.no_primary_error(&view.answers)),
        }
    }

    fn no_primary_error(&self, answers: &[Answer]) -> DbError {
        let mut states = Vec::new();
        for (host, answer) in answers.iter().enumerate() {
            let state = match answer {
                // A wrong password or database is wrong on every host, and its error has its own
                // advice.
                Answer::Failed(error) if error.is_wrong_login() => {
                    return error.clone();
                }
                Answer::Pending | Answer::Failed(DbError::Timeout(_)) => "silent".into(),
                Answer::Failed(DbError::Unreachable(cause)) => cause.clone(),
                Answer::Failed(error) => error.server_message(),
                Answer::NotWritable(reason) => (*reason).into(),
                Answer::Writable { .. } => "writable, but not known to be of one cluster".into(),
            };
            states.push(format!("{}: {state}", self.address(host)));
        }
        let problem = format!("no host is the one primary ({})", states.join("; "));
        // A login error has its own advice, which `Unreachable` would contradict.
        if answers.iter().any(|answer| matches!(answer, Answer::Failed(DbError::Unusable(_)))) {
            return DbError::Unusable(problem);
        }
        DbError::Unreachable(problem)
    }

    /// Probes a host. The connection is kept for the next probe, unless it failed.
    async fn probe(&self, host: usize, kept: &mut Option<Connection>) -> Result<Answer, DbError> {
        // A failure of an old connection says nothing about the server, so retry with a new one.
        if let Some(mut connection) = kept.take()
            && let Ok(answer) = probe::probe(&mut connection).await
        {
            *kept = Some(connection);
            return Ok(answer);
        }
        let mut connection = self.open(host, None).await?;
        let answer = probe::probe(&mut connection).await?;
        *kept = Some(connection);
        Ok(answer)
    }

    fn record_answer(&self, host: usize, answer: Answer, is_member: bool) {
        self.view.send_modify(|view| {
            view.has_seen_cluster |= is_member;
            view.answers[host] = match answer {
                Answer::Writable { .. } if view.has_seen_cluster && !is_member => {
                    Answer::NotWritable("not a member of the cluster")
                }
                Answer::Writable { .. } => {
                    view.first_writable_at.get_or_insert_with(Instant::now);
                    answer
                }
                _ => answer,
            };
            let waits =
                view.first_writable_at.is_none_or(|first| first.elapsed() < STRAGGLER_TIMEOUT);
            let before = std::mem::replace(&mut view.choice, choose(&view.answers, waits));
            if let Choice::Host(primary) = view.choice
                && view.choice != before
                && self.is_followed.load(Ordering::Relaxed)
            {
                tracing::info!(host = self.address(primary), "chose the primary");
            }
        });
    }

    fn address(&self, host: usize) -> String {
        format!("{}:{}", self.options[host].get_host(), self.options[host].get_port())
    }
}

async fn poll_host(hosts: Weak<Hosts>, host: usize) {
    let mut kept = None;
    while let Some(hosts) = hosts.upgrade() {
        let answer = timeout(hosts.probe_timeout(), hosts.probe(host, &mut kept)).await;
        let answer = answer.unwrap_or(Err(DbError::Timeout(hosts.probe_timeout())));
        let is_member = kept.as_ref().is_some_and(Connection::is_clustered);
        hosts.record_answer(host, answer.unwrap_or_else(Answer::Failed), is_member);
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

impl Route {
    /// Abandons `work` once its host has failed and another has taken over. That happens long
    /// before an unresponsive host would reach the timeout.
    pub async fn unless_replaced<T>(
        route: Option<&Self>,
        work: impl Future<Output = T>,
    ) -> Result<T, DbError> {
        let Some(route) = route else { return Ok(work.await) };
        tokio::select! {
            biased;
            moved = route.replaced() => Err(moved),
            outcome = work => Ok(outcome),
        }
    }

    async fn replaced(&self) -> DbError {
        let mut view = self.hosts.view.subscribe();
        loop {
            let has_failed = !matches!(view.borrow().answers[self.host], Answer::Writable { .. });
            if has_failed && let Err(moved) = self.ensure_current() {
                return moved;
            }
            // Cannot fail, since `self` holds the sender.
            let _ = view.changed().await;
        }
    }

    pub fn ensure_current(&self) -> Result<(), DbError> {
        let view = self.hosts.view.borrow();
        let has_writable = || view.answers.iter().any(|it| matches!(it, Answer::Writable { .. }));
        match view.choice {
            Choice::Host(primary) if primary != self.host => {
                Err(DbError::PrimaryMoved { to: self.hosts.address(primary) })
            }
            Choice::None if has_writable() => Err(self.hosts.no_primary_error(&view.answers)),
            _ => Ok(()),
        }
    }

    pub fn follow(&self) {
        if !self.hosts.is_followed.swap(true, Ordering::Relaxed) {
            tracing::info!(host = self.hosts.address(self.host), "chose the primary");
        }
    }

    pub fn is_followed(&self) -> bool {
        self.hosts.is_followed.load(Ordering::Relaxed)
    }
}

impl fmt::Display for Hosts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let addresses: Vec<_> = (0..self.options.len()).map(|host| self.address(host)).collect();
        let database = self.options[0].get_database().unwrap_or("");
        write!(out, "mysql://{}/{database}", addresses.join(","))
    }
}
