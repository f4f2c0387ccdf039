//! Reasons why no gate may pass on some runs, whatever their scores.

use serde::Serialize;

/// One reason why no verdict may be relied on. A gate and release evidence both refuse it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Blocker {
    /// What kind of reason it is.
    pub kind: BlockerKind,
    /// The treatment that it concerns, unless it concerns them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arm: Option<String>,
    /// The cause, and the flag that settles it if one does.
    pub message: String,
}

/// The kinds of [`Blocker`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum BlockerKind {
    /// Only the alphabet chose the baseline.
    GuessedBaseline,
    /// A column was taken for the score because nothing else could be.
    GuessedScore,
    /// A log reduces its epochs in several ways, and the first was taken.
    GuessedReducer,
    /// Nothing says whether a higher score is better.
    UnknownDirection,
    /// The arms met other versions of a task, other simulated users or other graders.
    DifferentConditions,
    /// The same runs appear twice.
    RepeatedRuns,
    /// Runs that were planned, or that another arm has, are not in the logs.
    MissingRuns,
    /// Scores were left out because it is unclear whether their runs were judged.
    UnknownStatus,
    /// An experiment of `proofrail run` did not go as its sealed plan says.
    SealedPlan,
    /// The arm's treatment seldom acted, or both arms failed every run.
    NoSignal,
}

impl Blocker {
    pub(crate) fn new(kind: BlockerKind, message: impl Into<String>) -> Self {
        Self { kind, arm: None, message: message.into() }
    }

    pub(crate) fn of_arm(self, arm: &str) -> Self {
        Self { arm: Some(arm.to_owned()), ..self }
    }

    /// Whether the comparison of `treatment` means so little that it gets no verdict at all.
    pub(crate) fn withholds_verdict_on(&self, treatment: &str) -> bool {
        use BlockerKind::{DifferentConditions, NoSignal, RepeatedRuns, UnknownDirection};
        matches!(self.kind, UnknownDirection | DifferentConditions | RepeatedRuns | NoSignal)
            && self.arm.as_ref().is_none_or(|arm| arm == treatment)
    }
}

impl BlockerKind {
    /// Whether the question is incomplete, as opposed to the runs being unfit to answer it.
    pub(crate) fn is_open_question(self) -> bool {
        use BlockerKind::{GuessedBaseline, GuessedReducer, GuessedScore, UnknownDirection};
        matches!(self, GuessedBaseline | GuessedScore | GuessedReducer | UnknownDirection)
    }

    /// Whether a user may accept it. A sealed plan is not the grader's to waive.
    pub(crate) fn can_be_allowed(self) -> bool {
        use BlockerKind::{DifferentConditions, MissingRuns, RepeatedRuns, UnknownStatus};
        matches!(self, DifferentConditions | RepeatedRuns | MissingRuns | UnknownStatus)
    }
}
