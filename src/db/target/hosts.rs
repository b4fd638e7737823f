//! The hosts of `database.url`. With more than one, a task for each keeps asking how it stands,
//! so that a new connection goes straight to the primary and waits for no other host.
//!
//! Agreement between processes only spares them conflicts. Correctness rests on the turn row.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use sqlx::ConnectOptions;
use sqlx::mysql::MySqlConnectOptions;
use tokio::sync::watch;
use tokio::time::timeout;

use super::choice::{Answer, Choice, choose};
use super::probe;
use crate::db::connection::Link;
use crate::db::{Connection, DbError};

/// A small part of the seconds that a cluster takes to notice a loss, and no load on a server.
const ASK_EVERY: Duration = Duration::from_millis(500);
/// How much later than the first writable host another may answer and still be heard at start.
const STRAGGLERS: Duration = Duration::from_secs(1);
/// However short the timeout, a login with TLS on a busy server must fit.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Hosts {
    options: Vec<MySqlConnectOptions>,
    timeout: Duration,
    view: watch::Sender<View>,
    asking: Once,
    /// Set in a daemon, which can reconnect. A command stays where it is for as long as that works.
    is_followed: AtomicBool,
}

struct View {
    answers: Vec<Answer>,
    choice: Choice,
    first_writable_at: Option<Instant>,
    /// From then on, a host that is no member was taken out of the cluster, and must get no write.
    has_seen_cluster: bool,
}

/// Which of the hosts a connection goes to.
#[derive(Clone)]
pub(in crate::db) struct Route {
    hosts: Arc<Hosts>,
    host: usize,
}

impl Hosts {
    pub fn new(options: Vec<MySqlConnectOptions>, timeout: Duration) -> Arc<Self> {
        let view = watch::Sender::new(View {
            answers: vec![Answer::Awaited; options.len()],
            choice: Choice::NotYet,
            first_writable_at: None,
            has_seen_cluster: false,
        });
        Arc::new(Self { options, timeout, view, asking: Once::new(), is_followed: false.into() })
    }

    pub async fn connect(self: &Arc<Self>) -> Result<Connection, DbError> {
        if self.options.len() == 1 {
            return self.open(0, None).await;
        }
        self.asking.call_once(|| {
            for host in 0..self.options.len() {
                tokio::spawn(keep_asking(Arc::downgrade(self), host));
            }
        });
        let route = Route { hosts: Arc::clone(self), host: self.primary().await? };
        Route::unless_replaced(Some(&route), self.open(route.host, Some(route.clone()))).await?
    }

    async fn open(&self, host: usize, route: Option<Route>) -> Result<Connection, DbError> {
        let link = timeout(self.timeout, self.options[host].connect()).await;
        let link = link.map_err(|_| DbError::Silent(self.timeout))??;
        Connection::start(Link::MySql(link), self.timeout, route).await
    }

    /// How long a host may take to say how it stands.
    fn patience(&self) -> Duration {
        (self.timeout / 6).max(LEAST_PATIENCE)
    }

    async fn primary(&self) -> Result<usize, DbError> {
        let mut view = self.view.subscribe();
        let settled = async { view.wait_for(|view| view.choice != Choice::NotYet).await.map(drop) };
        let _ = timeout(2 * self.patience(), settled).await;
        let view = self.view.borrow();
        match view.choice {
            Choice::Host(host) => Ok(host),
            Choice::NotYet | Choice::None => Err(self.why_none(&view.answers)),
        }
    }

    fn why_none(&self, answers: &[Answer]) -> DbError {
        let mut states = Vec::new();
        for (host, answer) in answers.iter().enumerate() {
            let state = match answer {
                // A wrong password or database is wrong everywhere, and has advice of its own.
                Answer::Failed(error) if error.has_code(&[1044, 1045, 1049, 1698]) => {
                    return error.clone();
                }
                Answer::Awaited | Answer::Failed(DbError::Silent(_)) => "silent".into(),
                Answer::Failed(DbError::Unreachable(cause)) => cause.clone(),
                Answer::Failed(error) => error.server_message(),
                Answer::Unfit(reason) => (*reason).into(),
                Answer::Writable { .. } => "writable, but not known to be of one cluster".into(),
            };
            states.push(format!("{}: {state}", self.address(host)));
        }
        DbError::Unreachable(format!("no host is the one primary ({})", states.join("; ")))
    }

    /// Keeps the connection for the next time, unless it failed.
    async fn ask(&self, host: usize, kept: &mut Option<Connection>) -> Result<Answer, DbError> {
        // An old connection that fails says nothing about the server, so a new one decides.
        if let Some(mut connection) = kept.take()
            && let Ok(answer) = probe::ask(&mut connection).await
        {
            *kept = Some(connection);
            return Ok(answer);
        }
        let mut connection = self.open(host, None).await?;
        let answer = probe::ask(&mut connection).await?;
        *kept = Some(connection);
        Ok(answer)
    }

    fn note(&self, host: usize, answer: Answer, is_member: bool) {
        self.view.send_modify(|view| {
            view.has_seen_cluster |= is_member;
            view.answers[host] = match answer {
                Answer::Writable { .. } if view.has_seen_cluster && !is_member => {
                    Answer::Unfit("not a member of the cluster")
                }
                Answer::Writable { .. } => {
                    view.first_writable_at.get_or_insert_with(Instant::now);
                    answer
                }
                _ => answer,
            };
            let waits = view.first_writable_at.is_none_or(|first| first.elapsed() < STRAGGLERS);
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

async fn keep_asking(hosts: Weak<Hosts>, host: usize) {
    let mut kept = None;
    while let Some(hosts) = hosts.upgrade() {
        let answer = timeout(hosts.patience(), hosts.ask(host, &mut kept)).await;
        let answer = answer.unwrap_or(Err(DbError::Silent(hosts.patience())));
        let is_member = kept.as_ref().is_some_and(Connection::is_clustered);
        hosts.note(host, answer.unwrap_or_else(Answer::Failed), is_member);
        tokio::time::sleep(ASK_EVERY).await;
    }
}

impl Route {
    /// Gives `work` up once its host has failed and another has taken over, which is long before
    /// a silent host would reach the timeout.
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
            Choice::None if has_writable() => Err(self.hosts.why_none(&view.answers)),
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
