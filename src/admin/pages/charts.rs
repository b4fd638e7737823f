//! Pushes, records, errors and lag as bars. The labels are HTML, so the bars can stretch.

use std::time::Duration;

use indicatif::HumanCount;
use maud::{Markup, html};

use crate::admin::api::Stretch;
use crate::monitoring::{Point, roughly};

/// In the drawing's own units, of which a point is one wide.
const HEIGHT: f64 = 100.0;
/// A single error must still show beside a storm of them.
const LOWEST_BAR: f64 = 3.0;

struct Measure {
    name: &'static str,
    value: fn(&Point) -> f64,
    /// Otherwise a time in seconds, whose worst is given in place of a sum.
    is_count: bool,
}

const MEASURES: [Measure; 4] = [
    Measure { name: "Pushes", value: |point| point.pushes as f64, is_count: true },
    Measure { name: "Records", value: |point| point.records as f64, is_count: true },
    Measure { name: "Errors", value: |point| point.errors as f64, is_count: true },
    Measure { name: "Lag", value: |point| point.lag_seconds, is_count: false },
];

pub fn card(points: &[Point], stretch: Stretch) -> Markup {
    let choices = [(Stretch::Hour, "./", "Last hour"), (Stretch::Day, "?span=day", "Last day")];
    html! {
        section #traffic.card {
            header {
                h2 { "Traffic" }
                nav.switch aria-label="Span of the charts" {
                    @for (it, address, name) in choices {
                        a href=(address) aria-current=[(it == stretch).then_some("true")] { (name) }
                    }
                }
            }
            div.charts { @for measure in &MEASURES { (measure.chart(points, stretch)) } }
        }
    }
}

impl Measure {
    fn chart(&self, points: &[Point], stretch: Stretch) -> Markup {
        let (start, step) = match stretch {
            Stretch::Hour => ("1h ago", "a minute"),
            Stretch::Day => ("24h ago", "a quarter hour"),
        };
        let values = || points.iter().map(self.value);
        let peak = values().fold(0.0, f64::max);
        let (summary, scale) = if self.is_count {
            (self.shown(values().sum()), format!("peak {} {step}", self.shown(peak)))
        } else {
            (format!("{} at worst", self.shown(peak)), "from arrival to commit".into())
        };
        html! {
            figure.chart.(self.name.to_lowercase()) {
                figcaption { span { (self.name) } " " strong { (summary) } }
                svg viewBox={ "0 0 " (points.len()) " " (HEIGHT) } preserveAspectRatio="none" role="img"
                    aria-label={ (self.name) " from " (start) " to now: " (summary) ", " (scale) } {
                    @for (at, point) in points.iter().enumerate() { (self.bar(at, point, peak)) }
                }
                p.axis aria-hidden="true" {
                    span { (start) } span { @if peak > 0.0 { (scale) } } span { "now" }
                }
            }
        }
    }

    fn bar(&self, at: usize, point: &Point, peak: f64) -> Markup {
        let value = (self.value)(point);
        let height = (value / peak * HEIGHT).max(LOWEST_BAR).round();
        html! {
            @if value > 0.0 {
                rect x={ (at) ".1" } width="0.8" y=(HEIGHT - height) height=(height) {
                    title { (point.at.strftime("%H:%M UTC")) ": " (self.shown(value)) }
                }
            }
        }
    }

    fn shown(&self, value: f64) -> String {
        match value {
            _ if self.is_count => HumanCount(value as u64).to_string(),
            ..1.0 => format!("{:.0}ms", value * 1000.0),
            ..10.0 => format!("{value:.1}s"),
            _ => roughly(Duration::from_secs(value as u64)),
        }
    }
}
