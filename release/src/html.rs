//! The report as one page that loads nothing and runs no script.

use maud::{Markup, html};
use proofrail_render::html::{list, page};
use proofrail_render::text::printable;
use proofrail_scenarios::{CaseResult, Verdict};

use crate::findings::Judged;
use crate::plots;
use crate::report::Release;
use crate::status::Status;
use crate::words::{LEGEND, ending};

impl Release {
    pub(crate) fn to_html(&self) -> String {
        let tone = match self.verdict {
            Verdict::Held => "good",
            Verdict::NothingJudged => "unknown",
            _ => "bad",
        };
        let (failures, skips) = (self.failures(), self.skips());
        let body = html! {
            section #verdict .finding.(tone) { h2 { (self.headline()) } (list(&self.problems)) }
            dl { @for (name, fact) in self.facts() { dt { (name) } dd { (printable(&fact)) } } }
            @if !self.claims.is_empty() {
                h2 { "Claims" }
                @for judged in &self.claims { (claim(judged)) }
            }
            @if !failures.is_empty() {
                h2 { "Failures" }
                @for case in failures { (failure(case)) }
            }
            @if !skips.is_empty() { h2 { "Skipped" } }
            @for (reason, ids) in skips {
                details.skip { summary { (printable(&reason)) } ul { @for id in ids { li { (id) } } } }
            }
            @if self.subject.is_some() {
                (self.case_table().to_html())
                (plots::cases(&self.groups()))
                (self.coverage_table().to_html())
                (plots::rules(self.families()))
            }
            footer { (LEGEND) }
        };
        page(&format!("Proofrail report: {}", self.title()), include_str!("page.css"), &body)
    }
}

pub(crate) fn tone(status: Status) -> &'static str {
    match status {
        Status::Measured => "good",
        Status::Refuted => "bad",
        Status::Hypothesis => "partly",
        Status::Open | Status::NotImplemented => "unknown",
    }
}

fn claim(claim: &Judged) -> Markup {
    html! {
        section.finding.claim.(tone(claim.status)) {
            h3 { span.status { (claim.status) } " " (printable(claim.text.trim())) }
            p.hint { (claim.id) @if claim.required { ", required" } }
            @for finding in &claim.findings {
                div.evidence.(tone(finding.status)) {
                    p { (printable(&finding.text)) }
                    @if let Some(figure) = finding.figure { (plots::gauge(figure)) }
                }
            }
            @for command in claim.findings.iter().flat_map(|finding| &finding.command) {
                p.hint { "Recorded from " code { (printable(command)) } }
            }
        }
    }
}

fn failure(case: &CaseResult) -> Markup {
    let mut fields = vec![("Shows", case.title.as_str())];
    let rules = proofrail_vectors::rules();
    fields.extend(case.rules.iter().flat_map(|id| Some((id.as_str(), rules.get(id)?.as_str()))));
    if let Some(failure) = &case.failure {
        fields.push(("Step", &failure.step));
        let texts = [
            ("Expected", &failure.expected),
            ("Actual", &failure.actual),
            ("Harm", &failure.consequence),
            ("Mend", &failure.remedy),
            ("Rerun", &failure.rerun),
        ];
        fields.extend(texts.into_iter().flat_map(|(name, text)| Some((name, text.as_deref()?))));
    }
    html! {
        details.failure {
            summary { b { (case.id) } " (" (ending(case)) "): " (printable(case.cause())) }
            dl { @for (name, text) in fields { dt { (name) } dd { (printable(text)) } } }
        }
    }
}
