//! The status of a claim.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// In order of weight: a claim has the heaviest status among its findings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Status {
    Measured,
    Hypothesis,
    Refuted,
    Open,
    #[serde(rename = "NOT IMPLEMENTED")]
    NotImplemented,
}

impl Status {
    pub(crate) fn of(is_met: bool, is_refuted: bool) -> Self {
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
