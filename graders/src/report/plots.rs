//! The page's plots, as inline SVG: intervals, and score against cost.

use maud::{Markup, html};
use proofrail_render::plot::{Axis, WIDTH, frame, label};
use proofrail_render::text::printable;

use super::Report;
use super::words::{Digits, amount};
use crate::runs::Direction;

const ROW_HEIGHT: f64 = 30.0;
const LINE_HEIGHT: f64 = 18.0;

struct Interval<'a> {
    name: &'a str,
    class: String,
    estimate: f64,
    ci: [f64; 2],
    /// The figures in words.
    caption: String,
}

impl Report {
    pub(super) fn plots(&self) -> Markup {
        let digits = Digits::of(self.range);
        let differences = self.comparisons.iter().filter_map(|comparison| {
            let (estimate, ci) = comparison.estimate.as_ref().map(|e| (e.difference, e.ci))?;
            let caption = format!("{} ({})", digits.change(estimate), digits.changes(ci));
            Some(Interval {
                name: &comparison.treatment,
                class: comparison.verdict.to_string(),
                estimate,
                ci,
                caption,
            })
        });
        let differences: Vec<Interval> = differences.collect();
        let (mut means, mut priced) = (Vec::new(), Vec::new());
        for arm in &self.arms {
            let Some((estimate, ci)) = arm.mean.zip(arm.ci) else { continue };
            let caption = format!("{} ({})", digits.score(estimate), digits.scores(ci));
            priced.extend(arm.cost_per_run.map(|cost| (means.len(), cost)));
            means.push(Interval {
                name: &arm.name,
                class: "arm".to_owned(),
                estimate,
                ci,
                caption,
            });
        }
        let priced: Vec<(&Interval, f64)> =
            priced.into_iter().map(|(place, cost)| (&means[place], cost)).collect();
        let ends = differences.iter().flat_map(|row| row.ci).chain(self.margin);
        let reach = 1.1 * ends.fold(0.0, |reach, end| end.abs().max(reach));
        let marks: Vec<(&str, f64)> = [("zero", 0.0)]
            .into_iter()
            .chain(self.margin.map(|margin| ("margin", -self.sign() * margin)))
            .collect();
        html! {
            @if !differences.is_empty() {
                h2 { "Difference from " (printable(&self.arms[0].name)) }
                p.hint {
                    "Each bar is a 95% interval. Right of the solid line is a higher score than the baseline's."
                    @if self.margin.is_some() { " The dashed line is the margin." }
                }
                (intervals("differences", &differences, [-reach, reach], &marks))
            }
            @if !means.is_empty() {
                h2 { "Mean score" }
                (intervals("means", &means, self.range.ends(), &[]))
                h2 { "Score against cost" }
                @if priced.is_empty() {
                    p.hint { "No scored arm has a known cost." }
                } @else {
                    p.hint {
                        @match self.direction {
                            Some(Direction::HigherIsBetter) => "Higher and further left is better.",
                            Some(Direction::LowerIsBetter) => "Lower and further left is better.",
                            None => "Further left is cheaper.",
                        }
                        @if priced.len() < means.len() { " Arms whose cost is unknown are not drawn." }
                    }
                    (against_cost(priced, self.range.ends()))
                }
            }
        }
    }
}

fn intervals(id: &str, rows: &[Interval], values: [f64; 2], marks: &[(&str, f64)]) -> Markup {
    let axis = Axis { values, pixels: [220.0, WIDTH - 215.0] };
    let bottom = 12.0 + ROW_HEIGHT * rows.len() as f64;
    let drawing = html! {
        (axis.across(bottom))
        @for (class, value) in marks { line.(class) x1=(axis.at(*value)) x2=(axis.at(*value)) y1="6" y2=(bottom) {} }
        @for (place, row) in rows.iter().enumerate() {
            @let y = 9.0 + ROW_HEIGHT * (place as f64 + 0.5);
            g.(row.class) {
                title { (printable(row.name)) }
                text x="0" y=(y + 4.0) { (label(row.name)) }
                line.interval x1=(axis.at(row.ci[0])) x2=(axis.at(row.ci[1])) y1=(y) y2=(y) {}
                circle cx=(axis.at(row.estimate)) cy=(y) r="5" {}
                text x=(WIDTH) y=(y + 4.0) text-anchor="end" { (row.caption) }
            }
        }
    };
    frame(id, &format!("The {id} with their 95% intervals"), bottom + 24.0, &drawing)
}

/// Points are numbered, and the names stand in a column at the right, so that they never overlap.
fn against_cost(mut arms: Vec<(&Interval, f64)>, range: [f64; 2]) -> Markup {
    arms.sort_by(|a, b| b.0.estimate.total_cmp(&a.0.estimate));
    let bottom = 270_f64.max(LINE_HEIGHT * (arms.len() + 1) as f64);
    let dearest = arms.iter().fold(0.0, |most, (_, cost)| cost.max(most));
    let (left, right) = (60.0, WIDTH - 250.0);
    let costs = Axis {
        values: [0.0, if dearest > 0.0 { dearest * 1.1 } else { 1.0 }],
        pixels: [left, right],
    };
    let scores = Axis { values: range, pixels: [bottom, 12.0] };
    let drawing = html! {
        (costs.across(bottom))
        @for (y, label) in scores.ticks() {
            line.rule x1=(left) x2=(right) y1=(y) y2=(y) {}
            text.tick x=(left - 8.0) y=(y + 4.0) text-anchor="end" { (label) }
        }
        text.tick x=(left.midpoint(right)) y=(bottom + 36.0) text-anchor="middle" { "Mean cost of a run" }
        text.tick transform=(format!("translate(12 {}) rotate(-90)", bottom / 2.0)) text-anchor="middle" { "Mean score" }
        @for ((arm, cost), number) in arms.iter().zip(1_u32..) {
            @let (x, y) = (costs.at(*cost), scores.at(arm.estimate));
            g.arm {
                title { (printable(arm.name)) ": " (arm.caption) " at " (amount(*cost)) }
                line.interval x1=(x) x2=(x) y1=(scores.at(arm.ci[0])) y2=(scores.at(arm.ci[1])) {}
                circle cx=(x) cy=(y) r="9" {}
                text.number x=(x) y=(y + 4.0) text-anchor="middle" { (number) }
                text x=(right + 20.0) y=(LINE_HEIGHT * f64::from(number)) { (number) ". " (label(arm.name)) }
            }
        }
    };
    frame("cost", "Each arm's mean score against its mean cost", bottom + 44.0, &drawing)
}
