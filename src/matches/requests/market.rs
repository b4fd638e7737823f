//! The parameters that narrow odds, on every route that has them.

use serde::Deserialize;
use utoipa::IntoParams;

use crate::matches::model::Selection;
use crate::matches::{List, MatchError};

#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct Market {
    /// Only odds on these bets, such as `1x2`.
    #[serde(rename = "type")]
    #[param(value_type = Vec<String>)]
    pub kind: List<String>,
    /// Only odds on these parts of the match, such as `ord`.
    #[param(value_type = Vec<String>)]
    pub scope: List<String>,
    /// Only these bookmakers' odds.
    #[param(value_type = Vec<i64>)]
    pub providers: List<i64>,
}

impl Market {
    pub fn has(&self, selection: &Selection) -> bool {
        self.kind.admits(selection.kind.as_ref()) && self.scope.admits(selection.scope.as_ref())
    }

    /// Without odds in the reply, the parameters would be ignored.
    pub(super) fn check(&self, has_odds: bool) -> Result<(), MatchError> {
        if has_odds || self.kind.is_empty() && self.scope.is_empty() && self.providers.is_empty() {
            return Ok(());
        }
        let problem = "type, scope and providers narrow the odds. Add include=odds";
        Err(MatchError::Usage(problem.into()))
    }
}
