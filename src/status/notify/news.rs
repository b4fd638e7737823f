//! A change in an alert that is worth announcing.

use crate::status::model::Alert;

#[derive(Debug, PartialEq)]
pub(super) enum News {
    Raised(Alert),
    Recovered(Alert),
}
