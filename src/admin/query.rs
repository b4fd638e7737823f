//! Reads a query string, and names the parameter that is wrong.

use std::future::{Ready, ready};
use std::ops::Deref;

use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpRequest};
use serde::de::DeserializeOwned;

use super::refusal::Refusal;
use crate::util::text::printable;

/// A handler may take several, each of which ignores the others' parameters.
pub(super) struct Query<T>(pub T);

impl<T> Deref for Query<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: DeserializeOwned> FromRequest for Query<T> {
    type Error = Refusal;
    type Future = Ready<Result<Self, Refusal>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let pairs = url::form_urlencoded::parse(request.query_string().as_bytes());
        let read = serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs));
        ready(read.map(Self).map_err(|error| {
            let cause = printable(&error.inner().to_string()).replace(" field ", " parameter ");
            Refusal::Usage(match error.path().iter().next() {
                Some(name) => format!("cannot read `{name}`: {cause}. Correct the address"),
                None => format!("{cause}. Correct the address"),
            })
        }))
    }
}
