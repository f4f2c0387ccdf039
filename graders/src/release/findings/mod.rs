//! The rules that give a claim its status. Nothing that is unknown counts in its favour.

mod cases;
mod experiment;
mod figures;

use std::fmt::{self, Display};

use proofrail_scenarios::CaseResult;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Judged;
use super::claims::{Claim, Declared};
use super::stored::Stored;
use crate::error::list;

/// In order of weight: a claim has the heaviest status among its findings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum Status {
    Measured,
    Hypothesis,
    Refuted,
    Open,
    #[serde(rename = "NOT IMPLEMENTED")]
    NotImplemented,
}

/// What one piece of evidence shows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Finding {
    pub status: Status,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub figure: Option<Figure>,
    /// The command that made stored evidence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

/// A figure and the limit that it is held to.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Figure {
    pub value: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ci: Option<[f64; 2]>,
    pub limit: f64,
}

impl Finding {
    fn new(status: Status, text: impl Display) -> Self {
        Self { status, text: text.to_string(), figure: None, command: None }
    }

    fn unsettled(text: impl Display) -> Self {
        Self::new(Status::Hypothesis, text)
    }

    fn with(self, value: f64, ci: Option<[f64; 2]>, limit: f64) -> Self {
        Self { figure: Some(Figure { value, ci, limit }), ..self }
    }
}

impl Status {
    fn of(is_met: bool, is_refuted: bool) -> Self {
        match (is_met, is_refuted) {
            (_, true) => Self::Refuted,
            (true, false) => Self::Measured,
            (false, false) => Self::Hypothesis,
        }
    }
}

impl Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Measured => "MEASURED",
            Self::Hypothesis => "HYPOTHESIS",
            Self::Refuted => "REFUTED",
            Self::Open => "OPEN",
            Self::NotImplemented => "NOT IMPLEMENTED",
        })
    }
}

pub(super) fn judge(
    claim: &Claim,
    results: &[CaseResult],
    only: &[String],
    stored: &Stored,
) -> Judged {
    let mut findings = cases::find(&claim.cases, results, only);
    findings.extend(of_stored(claim, stored));
    let earned = findings.iter().map(|finding| finding.status).max();
    let status = claim.status.map(|Declared(status)| status).or(earned);
    let status = status.unwrap_or(Status::Hypothesis);
    findings.extend(claim.reason.iter().map(|reason| Finding::new(status, reason)));
    Judged {
        id: claim.id.clone(),
        text: claim.text.clone(),
        required: claim.required,
        terms_digest: Some(claim.terms_digest.clone()),
        status,
        findings,
    }
}

/// Evidence whose sources have changed is still shown, and counts neither way.
fn of_stored(claim: &Claim, stored: &Stored) -> Vec<Finding> {
    let Some(file) = &claim.stored else { return Vec::new() };
    let Some(record) = stored.records.get(file) else {
        return vec![Finding::unsettled(format_args!("No evidence yet in {}.", file.display()))];
    };
    let mut findings =
        of_result(claim, &record.result, record.exit_status).unwrap_or_else(|cause| {
            vec![Finding::unsettled(format_args!(
                "{} does not settle it: {cause}.",
                file.display()
            ))]
        });
    let has_changed = |path: &&std::path::PathBuf| {
        record.sources.get(*path).is_none_or(|then| stored.sources.get(*path) != Some(then))
    };
    let changed = list(claim.sources.iter().filter(has_changed).map(|path| path.display()));
    if !changed.is_empty() {
        findings.iter_mut().for_each(|finding| finding.status = Status::Hypothesis);
        let text = format!("This no longer counts: {} changed since.", changed.replace('`', ""));
        findings.push(Finding::unsettled(text));
    }
    if let Some(first) = findings.first_mut() {
        first.command = Some(record.command.clone());
    }
    findings
}

/// An error if the result is not of the claim's kind. A command that failed may have stopped short,
/// so its result can refute a claim and cannot support one.
pub(super) fn of_result(
    claim: &Claim,
    result: &Value,
    failure: Option<i32>,
) -> Result<Vec<Finding>, String> {
    let mut findings = match (&claim.mutation, &claim.benchmark, &claim.experiment) {
        (Some(mutation), ..) => vec![figures::of_mutation(mutation, &typed(result)?)],
        (_, Some(benchmark), _) => figures::of_benchmark(benchmark, &typed(result)?),
        (.., Some(experiment)) => experiment::find(experiment, &typed(result)?),
        (None, None, None) => Vec::new(),
    };
    // cargo-mutants fails for any survivor, and says itself that it ran to its end.
    let has_ended = claim.mutation.is_some() && result["end_time"].is_string();
    let is_supported = findings.iter().all(|finding| finding.status == Status::Measured);
    if let Some(code) = failure.filter(|_| is_supported && !has_ended) {
        let text = format_args!("This does not count: its command exited with status {code}.");
        findings.push(Finding::unsettled(text));
    }
    Ok(findings)
}

fn typed<'a, T: Deserialize<'a>>(result: &'a Value) -> Result<T, String> {
    serde_path_to_error::deserialize(result).map_err(|error| error.to_string())
}
