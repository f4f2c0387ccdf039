//! The page's plots: cases by group, a square for each rule, and a figure against its limit.

use std::collections::BTreeMap;

use maud::{Markup, html};

use crate::coverage::{Coverage, Shown, Tally};
use crate::findings::{Figure, figure};

const GAUGE_WIDTH: f64 = 220.0;
const GAUGE_MARGIN: f64 = 24.0;

/// Each bar is as long as any other, since scenarios have few cases and vectors many.
pub(crate) fn cases(groups: &BTreeMap<&str, Tally>) -> Markup {
    html! {
        p.hint { "Each group's cases as shares: " (key(&[("good", "passed"), ("bad", "failed"), ("partly", "in error"), ("unknown", "skipped")])) }
        div #bars .plot { @for (group, tally) in groups {
            span { (group) }
            div.bar {
                @for (tone, count) in [("good", tally.passed), ("bad", tally.failed), ("partly", tally.erred), ("unknown", tally.skipped)] {
                    @if count > 0 { span.mark.(tone) style=(format!("flex-grow:{count}")) { (count) } }
                }
            }
        } }
    }
}

pub(crate) fn rules<'a>(families: impl Iterator<Item = &'a [Coverage]>) -> Markup {
    let tone = |shown| match shown {
        Shown::Held => "good",
        Shown::Broken => "bad",
        Shown::Partly => "partly",
        Shown::NotJudged => "unknown",
    };
    html! {
        p.hint { "Each square is a rule: " (key(&[("good", "held"), ("bad", "broken"), ("partly", "partly judged"), ("unknown", "not judged")])) }
        div #rules .plot { @for rules in families {
            span { (rules[0].family()) }
            div.squares { @for it in rules {
                @let Tally { passed, failed, erred, skipped } = it.cases;
                span.mark.(tone(it.status))
                    title=(format!("{}: {passed} passed, {failed} failed, {erred} in error, {skipped} skipped", it.rule))
                { (it.rule.rsplit('-').next().unwrap_or_default()) }
            } }
        } }
    }
}

fn key(tones: &[(&str, &str)]) -> Markup {
    html! { @for (tone, meaning) in tones { span.mark.key.(tone) { (meaning) } " " } }
}

/// The axis takes in 0, the limit and the interval.
pub(crate) fn gauge(Figure { value, ci, limit }: Figure) -> Markup {
    let [low, high] = ci.unwrap_or([value; 2]);
    let (least, most) = (low.min(limit).min(0.0), high.max(limit).max(0.0));
    let span = (most - least).max(f64::MIN_POSITIVE);
    let at = |value: f64| {
        (GAUGE_MARGIN + (GAUGE_WIDTH - 2.0 * GAUGE_MARGIN) * (value - least) / span).round()
    };
    html! {
        svg.gauge viewBox=(format!("0 0 {GAUGE_WIDTH} 34")) role="img" aria-label=(format!("{} against a limit of {limit}", figure(value))) {
            line.rule x1=(at(least)) x2=(at(most)) y1="10" y2="10" {}
            line.margin x1=(at(limit)) x2=(at(limit)) y1="0" y2="20" {}
            text.tick x=(at(limit)) y="31" text-anchor="middle" { (figure(limit)) }
            line.interval x1=(at(low)) x2=(at(high)) y1="10" y2="10" {}
            circle cx=(at(value)) cy="10" r="4" {}
        }
    }
}
