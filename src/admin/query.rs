//! Reads a query string, and names the parameter that is wrong.

use std::future::{Ready, ready};
use std::ops::Deref;

use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpRequest};
use serde::de::DeserializeOwned;

use super::refusal::Refusal;
use crate::util::text::printable;

/// What serde and the standard library say, and what a reader is told.
const PLAIN_WORDS: [(&str, &str); 5] = [
    (" field ", " parameter "),
    ("unknown variant", "unknown value"),
    ("invalid digit found in string", "it is not a whole number"),
    ("cannot parse integer from empty string", "it is empty"),
    (" to fit in target type", ""),
];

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
            let cause = printable(&error.inner().to_string());
            let cause = PLAIN_WORDS.iter().fold(cause, |it, (from, to)| it.replacen(from, to, 1));
            Refusal::Usage(match error.path().iter().next() {
                Some(name) => format!("cannot read `{name}`: {cause}. Correct the address"),
                None => format!("{cause}. Correct the address"),
            })
        }))
    }
}
