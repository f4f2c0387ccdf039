//! Holds a report to a required verdict.

use super::{Report, Verdict};
use crate::Error;
use crate::error::quoted;

/// What every treatment must be shown to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Requirement {
    /// Better than the baseline.
    Better,
    /// Non-inferior to it, or better.
    NonInferior,
}

/// Whether a requirement is met.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gate {
    /// Every treatment meets it.
    Passed,
    /// Some do not, for these reasons.
    Failed(Vec<String>),
    /// No two arms have a scored task in common.
    NothingJudged,
}

impl Report {
    /// Whether any run has a score.
    pub fn has_scores(&self) -> bool {
        self.arms.iter().any(|arm| arm.mean.is_some())
    }

    /// Passes only if there is no blocker, and each verdict also stands with unscored runs as
    /// failures: an arm that crashes on the hard tasks must not pass on the easy ones.
    pub fn gate(&self, requirement: Requirement) -> Result<Gate, Error> {
        let open = self.blockers.iter().filter(|blocker| blocker.kind.is_open_question());
        let open: Vec<&str> = open.map(|blocker| blocker.message.as_str()).collect();
        if !open.is_empty() {
            return Err(Error::Question(open.join("; and ")));
        }
        let wanted = match requirement {
            Requirement::Better => Verdict::Better,
            Requirement::NonInferior if self.margin.is_some() => Verdict::NonInferior,
            Requirement::NonInferior => {
                return Err(Error::Question("requiring `non-inferior` needs --margin".to_owned()));
            }
        };
        if self.comparisons.iter().all(|comparison| comparison.estimate.is_none()) {
            return Ok(Gate::NothingJudged);
        }
        let falls_short = |verdict: &Verdict| ![wanted, Verdict::Better].contains(verdict);
        let mut reasons: Vec<_> = self.blockers.iter().map(|it| it.message.clone()).collect();
        for comparison in &self.comparisons {
            let with_failures = comparison.with_failures.as_ref().map(|other| other.verdict);
            let (verdict, view) = match with_failures.filter(falls_short) {
                _ if falls_short(&comparison.verdict) => (comparison.verdict, ""),
                Some(verdict) => (verdict, " once unscored runs count as failures"),
                None => continue,
            };
            let name = quoted(&comparison.treatment);
            reasons.push(format!("{name} must be {wanted}, and the verdict is {verdict}{view}"));
        }
        Ok(if reasons.is_empty() { Gate::Passed } else { Gate::Failed(reasons) })
    }
}
