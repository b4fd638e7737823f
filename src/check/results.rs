//! The findings that the checks collect.

use std::fmt::Display;

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Warning,
    Failure,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub topic: &'static str,
    pub status: Status,
    /// The cause and, unless all is well, the fix.
    pub message: String,
    /// Columns, tables or statements.
    pub details: Vec<String>,
}

#[derive(Debug, Default)]
pub struct CheckResults(pub Vec<Finding>);

impl CheckResults {
    pub fn count(&self, status: Status) -> usize {
        self.0.iter().filter(|finding| finding.status == status).count()
    }

    pub(super) fn has_topic(&self, topic: &str) -> bool {
        self.0.iter().any(|finding| finding.topic == topic)
    }

    /// Returns the new finding's details, for the caller to fill.
    pub(super) fn add(
        &mut self,
        topic: &'static str,
        status: Status,
        text: impl Display,
    ) -> &mut Vec<String> {
        let at = self.0.len();
        self.0.push(Finding { topic, status, message: text.to_string(), details: Vec::new() });
        &mut self.0[at].details
    }

    pub(super) fn fail_each(
        &mut self,
        topic: &'static str,
        problems: impl IntoIterator<Item: Display>,
    ) {
        for problem in problems {
            self.add(topic, Status::Failure, problem);
        }
    }

    /// Reports a topic as ok, unless it already has a finding.
    pub(super) fn ok_if_no_findings(&mut self, topic: &'static str, message: impl Display) {
        if !self.has_topic(topic) {
            self.add(topic, Status::Ok, message);
        }
    }
}
