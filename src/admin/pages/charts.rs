//! Pushes, records, errors and lag as bars. The labels are HTML, so the bars can stretch.

use std::time::Duration;

use indicatif::HumanCount;
use maud::{Markup, html};

use crate::admin::api::ChartSpan;
use crate::status::Point;
use crate::util::wording::roughly;

/// In SVG units. Each bar is one unit wide.
const HEIGHT: f64 = 100.0;
/// Keeps a single error visible beside a peak of thousands.
const MIN_BAR_HEIGHT: f64 = 3.0;

struct Metric {
    name: &'static str,
    value: fn(&Point) -> f64,
    /// A count is summed. Any other metric is a time in seconds, and its maximum is shown.
    is_count: bool,
}

const METRICS: [Metric; 4] = [
    Metric { name: "Pushes", value: |point| point.pushes as f64, is_count: true },
    Metric { name: "Records", value: |point| point.records as f64, is_count: true },
    Metric { name: "Errors", value: |point| point.errors as f64, is_count: true },
    Metric { name: "Lag", value: |point| point.lag_seconds, is_count: false },
];

pub fn card(points: &[Point], span: ChartSpan) -> Markup {
    let choices = [(ChartSpan::Hour, "./", "Last hour"), (ChartSpan::Day, "?span=day", "Last day")];
    html! {
        section #traffic.card {
            header {
                h2 { "Traffic" }
                nav.switch aria-label="Span of the charts" {
                    @for (choice, address, name) in choices {
                        a href=(address) aria-current=[(choice == span).then_some("true")] { (name) }
                    }
                }
            }
            @if points.iter().any(|point| point.partial) {
                p.aside { "Earlier traffic is unknown until the database answers." }
            }
            div.charts { @for metric in &METRICS { (metric.chart(points, span)) } }
        }
    }
}

impl Metric {
    fn chart(&self, points: &[Point], span: ChartSpan) -> Markup {
        let (start, step) = match span {
            ChartSpan::Hour => ("1h ago", "a minute"),
            ChartSpan::Day => ("24h ago", "a quarter hour"),
        };
        let values = || points.iter().map(self.value);
        let peak = values().fold(0.0, f64::max);
        let (summary, scale) = if self.is_count {
            (self.format(values().sum()), format!("peak {} {step}", self.format(peak)))
        } else {
            (format!("{} at worst", self.format(peak)), "from arrival to commit".into())
        };
        let is_partial = points.iter().any(|point| point.partial);
        let summary = if is_partial { "unknown".into() } else { summary };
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
        let height = (value / peak * HEIGHT).max(MIN_BAR_HEIGHT).round();
        html! {
            @if value > 0.0 {
                rect x={ (at) ".1" } width="0.8" y=(HEIGHT - height) height=(height) {
                    title { (point.at.strftime("%H:%M UTC")) ": " (self.format(value)) }
                }
            }
        }
    }

    fn format(&self, value: f64) -> String {
        match value {
            _ if self.is_count => HumanCount(value as u64).to_string(),
            ..1.0 => format!("{:.0}ms", value * 1000.0),
            ..10.0 => format!("{value:.1}s"),
            _ => roughly(Duration::from_secs(value as u64)),
        }
    }
}
