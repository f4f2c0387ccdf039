//! What grading finds about how an experiment was run.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::list;

/// An experiment among some runs, with the question that its plan fixed before the first run.
#[derive(Debug, Clone)]
pub(crate) struct Sealed {
    /// The name that the user gave to its path.
    pub label: Option<String>,
    /// By its name in the plan. A plan with one arm compares nothing, and so fixes none.
    pub baseline: Option<String>,
    pub margin: Option<f64>,
    pub audit: Audit,
    /// What a reader should know, beside the audit's doubts.
    pub notes: Vec<String>,
}

/// One experiment of `proofrail run`, over all its shards.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Audit {
    /// The digest of its plan, fixtures, rubrics and model's name, from before the first run.
    pub digest: String,
    /// The model's name.
    pub model: String,
    /// The runs that its plan has.
    pub planned: usize,
    /// Those of them that are not in the logs.
    pub missing: usize,
    /// What has changed since; absent if the plan could not be found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<Vec<String>>,
    /// The finished runs whose record was later deleted, changed or made again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub altered: Vec<String>,
    /// One of its folders has lost its list of finished runs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lacks_ledger: bool,
    /// It was graded with another baseline, margin or scale than it had before the first run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub asks_another_question: bool,
    /// The runs that do not count.
    pub invalid: Vec<Flagged>,
    /// The runs that count, though they ended early or their treatment did not act.
    pub flagged: Vec<Flagged>,
}

/// A run, and one thing that is amiss with it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Flagged {
    /// Its arm, as the plan names it.
    pub arm: String,
    /// Its task.
    pub task: String,
    /// Its trial, from 1.
    pub trial: u32,
    /// What is amiss.
    pub cause: Cause,
    /// The error's own words.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

/// Why a run is not a plain finished one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// The endpoint failed through every retry, hung, or refused a request.
    Provider,
    /// The rubric gave no score.
    Rubric,
    /// The agent crashed, or gave up with an error.
    Agent,
    /// It used up its seconds.
    Time,
    /// It used up its requests.
    Requests,
    /// It used up its tokens.
    Tokens,
    /// Its arm's treatment did not act.
    Untreated,
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Provider => "lost to the provider",
            Self::Rubric => "the rubric failed",
            Self::Agent => "the agent failed",
            Self::Time => "out of time",
            Self::Requests => "out of requests",
            Self::Tokens => "out of tokens",
            Self::Untreated => "the treatment did not act",
        })
    }
}

/// How often an arm's treatment acted, in the runs that were not lost to the provider.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Treated {
    /// The runs in which it did.
    pub acted: usize,
    /// The runs in which it should have.
    pub runs: usize,
}

impl Audit {
    /// Why no gate may pass on it.
    pub(crate) fn doubts(&self) -> Vec<String> {
        let changes = self.changed.iter().flatten();
        let changes = changes.map(|what| {
            format!(
                "Since the first run, {what} has changed. The runs are graded as they were fixed."
            )
        });
        let verb = if self.missing == 1 { "is" } else { "are" };
        let missing =
            format!("{} of the {} planned runs {verb} missing.", self.missing, self.planned);
        let altered = format!(
            "The records of finished runs were deleted, changed or made again: {}.",
            list(&self.altered)
        );
        let others = [
            (
                self.changed.is_none(),
                "The plan is no longer where the run found it, so it was not checked for changes. \
                 Put it back, or repeat `proofrail run` with the plan and the folder where they \
                 are now.",
            ),
            (
                self.asks_another_question,
                "The question has changed: the baseline, the margin or the scale of the score is \
                 not the one that was fixed before the first run.",
            ),
            (self.missing > 0, &missing),
            (!self.altered.is_empty(), &altered),
            (
                self.lacks_ledger,
                "The folder's finished.txt is missing, so a run that was made again would not show.",
            ),
        ];
        let others = others.into_iter().filter(|(is_so, _)| *is_so);
        changes.chain(others.map(|(_, doubt)| doubt.to_owned())).collect()
    }
}

impl Treated {
    pub(crate) fn merge(&mut self, other: Self) {
        self.acted += other.acted;
        self.runs += other.runs;
    }

    /// Why the arm can have no verdict.
    pub(crate) fn shortfall(self, arm: &str) -> Option<String> {
        let Self { acted, runs } = self;
        (acted * 2 < runs)
            .then(|| format!("the treatment of {arm} acted in only {acted} of its {runs} runs"))
    }
}
