//! The files in `Error/` that a request selects, in its query or its form.

use std::collections::HashMap;
use std::pin::Pin;
use std::time::{Duration, Instant};

use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpRequest, web};
use indexmap::IndexSet;
use jiff::Timestamp;
use parking_lot::Mutex;
use url::form_urlencoded;

use super::Console;
use super::refusal::Refusal;
use crate::ingest::errors::{self, Action, Entry, Outcome};
use crate::util::task::blocking;

/// Longer than it takes to list a large `Error/`.
const OVERLAP: Duration = Duration::from_mins(1);

/// The causes that were just retried or discarded. A request that overlaps the one that took their
/// files can find none of them, and must not be mistaken for a typo.
#[derive(Default)]
pub(super) struct TakenCauses(Mutex<HashMap<String, Instant>>);

impl TakenCauses {
    fn add(&self, entries: &[Entry]) {
        let (mut causes, now) = (self.0.lock(), Instant::now());
        causes.retain(|_, at| at.elapsed() < OVERLAP);
        causes.extend(entries.iter().map(|entry| (entry.cause_id.clone(), now)));
    }

    fn contains(&self, id: &str) -> bool {
        self.0.lock().get(id).is_some_and(|at| at.elapsed() < OVERLAP)
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Selection {
    pub names: IndexSet<String>,
    pub cause: Option<String>,
    pub all: bool,
    /// Excludes the files that failed after the operator loaded the page.
    pub until: Option<Timestamp>,
}

impl Selection {
    fn parse(query: &str, form: &[u8]) -> Result<Self, Refusal> {
        let usage = || {
            let usage = "say which files, with one of name=FILE (repeatable), cause=ID and \
                         all=true, and optionally until=2026-03-20T17:00:00Z";
            Refusal::Usage(usage.into())
        };
        let mut selection = Self::default();
        let pairs = form_urlencoded::parse(query.as_bytes()).chain(form_urlencoded::parse(form));
        for (key, value) in pairs {
            match &*key {
                "name" => drop(selection.names.insert(value.into())),
                "cause" if selection.cause.is_none() => selection.cause = Some(value.into()),
                "all" => selection.all = value.parse().map_err(|_| usage())?,
                "until" => selection.until = Some(value.parse().map_err(|_| usage())?),
                "token" => {}
                // Ignoring a mistyped `until` would discard more files than intended.
                _ => return Err(usage()),
            }
        }
        let ways = [!selection.names.is_empty(), selection.cause.is_some(), selection.all];
        if ways.iter().filter(|used| **used).count() == 1 { Ok(selection) } else { Err(usage()) }
    }

    /// Fails if any name does not exist, so that a typo changes nothing.
    pub async fn resolve(&self, console: &Console) -> Result<Vec<Entry>, Refusal> {
        let (selection, spool) = (self.clone(), console.app.spool.clone());
        let mut entries = blocking(move || match selection.cause {
            Some(id) => errors::with_cause(&spool, &id),
            None if selection.all => errors::list(&spool),
            None => selection.names.iter().map(|name| errors::named(&spool, name)).collect(),
        })
        .await?;
        if entries.is_empty() && self.cause.as_ref().is_some_and(|id| !console.taken.contains(id)) {
            return Err(no_such_cause());
        }
        entries.retain(|entry| self.until.is_none_or(|until| entry.rejected_at <= until));
        Ok(entries)
    }

    pub async fn act(&self, console: &Console, action: Action) -> Result<Outcome, Refusal> {
        let entries = self.resolve(console).await?;
        console.taken.add(&entries);
        let names = entries.into_iter().map(|entry| entry.name);
        let spool = console.app.spool.clone();
        let outcome = blocking(move || errors::act(&spool, action, names)).await;
        let (done, failed) = (outcome.done.len(), outcome.failed.len());
        tracing::info!(?action, done, failed, "an operator acted on files in Error/");
        Ok(outcome)
    }
}

pub(super) fn no_such_cause() -> Refusal {
    Refusal::NotFound("no file in Error/ has that cause any more. List the errors again".into())
}

impl FromRequest for Selection {
    type Error = actix_web::Error;
    type Future = Pin<Box<dyn Future<Output = actix_web::Result<Self>>>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let query = request.query_string().to_owned();
        let form = web::Bytes::from_request(request, payload);
        let unreadable =
            |_| Refusal::Usage("the form is too large or was cut short. Select fewer files".into());
        Box::pin(async move { Ok(Self::parse(&query, &form.await.map_err(unreadable)?)?) })
    }
}
