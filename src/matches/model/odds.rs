//! A match's odds.

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

/// What a bet is on, in the provider's codes.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Selection {
    /// Such as `1x2`, `ou` or `ah`.
    #[serde(rename = "type")]
    #[schema(required)]
    pub kind: Option<String>,
    /// Such as `ord` for ordinary time, or `1h`.
    #[schema(required)]
    pub scope: Option<String>,
    /// Such as `win`, `draw` or `over`.
    #[schema(required)]
    pub subtype: Option<String>,
    #[schema(required)]
    pub iparam: Option<i64>,
    #[schema(required)]
    pub iparam2: Option<i64>,
    /// The line or the handicap.
    #[schema(required)]
    pub dparam: Option<f64>,
    #[schema(required)]
    pub dparam2: Option<f64>,
    #[schema(required)]
    pub sparam: Option<String>,
    /// The number of the side that a `win` or a `win_draw` backs.
    #[schema(required)]
    pub side: Option<i64>,
    /// Present only while the row that names the type is missing.
    #[serde(rename = "outcome_typeFK", skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub unnamed_type: Option<i64>,
    #[serde(rename = "outcome_scopeFK", skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub unnamed_scope: Option<i64>,
    #[serde(rename = "outcome_subtypeFK", skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub unnamed_subtype: Option<i64>,
}

/// The best price that can be had now on one selection.
#[derive(Debug, Serialize, ToSchema)]
pub struct Odds {
    pub outcome: i64,
    #[serde(flatten)]
    pub selection: Selection,
    pub best: f64,
    /// The same offer's price before its last change.
    #[schema(required)]
    pub previous: Option<f64>,
    pub offer: i64,
    pub is_live: bool,
    pub exchange: bool,
    #[schema(required)]
    pub provider: Option<i64>,
    #[schema(required)]
    pub provider_name: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct OddsPage {
    pub selections: Vec<SelectionOffers>,
    /// The `after` of the next page. Null on the last page.
    #[schema(required)]
    pub next: Option<i64>,
    /// Set if `at` is before this time, up to which history was pruned. Offers may be missing.
    #[schema(required)]
    pub pruned_before: Option<Timestamp>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct SelectionOffers {
    /// The lowest id, where several outcomes are the same selection.
    pub outcome: i64,
    #[serde(flatten)]
    pub selection: Selection,
    pub offers: Vec<Offer>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Offer {
    pub id: i64,
    #[serde(skip)]
    pub outcome: i64,
    #[schema(required)]
    pub provider: Option<i64>,
    #[schema(required)]
    pub provider_name: Option<String>,
    #[schema(required)]
    pub odds: Option<f64>,
    /// The price before its last change.
    #[schema(required)]
    pub previous: Option<f64>,
    pub active: bool,
    pub is_live: bool,
    /// False for an exchange's lay price.
    pub is_back: bool,
    /// False if it can only be part of a combination.
    pub is_single: bool,
    pub exchange: bool,
    /// Whether it is an active back price for a single bet, of a provider that is not withdrawn.
    pub usable: bool,
    /// Whether it would be usable if it were active.
    #[serde(skip)]
    pub is_eligible: bool,
    #[schema(required)]
    pub updated: Option<Timestamp>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PricePage {
    pub offers: Vec<OfferPrices>,
    /// The `after` of the next page, which may go on with the same offer. Null on the last page.
    #[schema(required)]
    pub next: Option<String>,
    /// Prices that were replaced before this time have been pruned.
    #[schema(required)]
    pub pruned_before: Option<Timestamp>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct OfferPrices {
    pub id: i64,
    /// The selection's id, as the match's odds give it.
    pub outcome: i64,
    #[schema(required)]
    pub provider: Option<i64>,
    #[schema(required)]
    pub provider_name: Option<String>,
    pub is_live: bool,
    pub is_back: bool,
    /// Oldest first.
    pub prices: Vec<Price>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Price {
    #[schema(required)]
    pub at: Option<Timestamp>,
    #[schema(required)]
    pub odds: Option<f64>,
    pub active: bool,
}
