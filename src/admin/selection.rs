//! The files in `Error/` that a request selects, in its query or its form.

use std::pin::Pin;

use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpRequest, web};
use indexmap::IndexSet;
use jiff::Timestamp;
use url::form_urlencoded;

use super::Console;
use super::refusal::Refusal;
use crate::ingest::errors::{self, Action, Entry, Outcome};
use crate::util::task::blocking;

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
        if self.cause.is_some() && entries.is_empty() {
            return Err(no_such_cause());
        }
        entries.retain(|entry| self.until.is_none_or(|until| entry.rejected_at <= until));
        Ok(entries)
    }

    pub async fn act(&self, console: &Console, action: Action) -> Result<Outcome, Refusal> {
        let names = self.resolve(console).await?.into_iter().map(|entry| entry.name);
        let spool = console.app.spool.clone();
        let outcome = blocking(move || errors::act(&spool, action, names)).await;
        console.causes.invalidate().await;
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
        Box::pin(async move { Ok(Self::parse(&query, &form.await?)?) })
    }
}
