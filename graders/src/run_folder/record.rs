//! What is stored of one run.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::seal::Question;
use crate::runs::audit::Cause;

/// One arm's one trial at one task.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RunId {
    /// The arm's name.
    pub arm: String,
    /// The task's name.
    pub task: String,
    /// From 1.
    pub trial: u32,
}

impl fmt::Display for RunId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}+{}+{}", self.arm, self.task, self.trial)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stopped {
    pub cause: Cause,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

impl fmt::Display for Stopped {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let colon = if self.detail.is_empty() { "" } else { ": " };
        write!(out, "{}{colon}{}", self.cause, self.detail)
    }
}

impl From<Cause> for Stopped {
    fn from(cause: Cause) -> Self {
        Self { cause, detail: String::new() }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    #[serde(flatten)]
    pub id: RunId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// Whether each of the rubric's checks passed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub checks: BTreeMap<String, bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Stopped>,
    /// Absent if the arm has no treatment to show.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub treated: Option<bool>,
    #[serde(flatten)]
    pub seen: Seen,
    /// The agent's last words, cut short.
    pub answer: String,
    /// Compactions that events asked for and that the arm did not make.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub missed_compactions: u32,
    /// Earlier attempts at this run that were lost to the provider.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub lost_attempts: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    pub seconds: f64,
    /// The digest of the experiment's manifest.
    pub experiment: String,
}

/// What reached the stage.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Seen {
    pub requests: u32,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub retries: u32,
    /// Sums over the requests whose usage is known.
    pub tokens: Tokens,
    /// Requests that may have used tokens, and whose usage is unknown.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unmetered: u32,
    /// The model's tool calls, by name.
    pub calls: BTreeMap<String, u32>,
    pub folds: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Asked>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// With the cached ones.
    pub input: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached: Option<u64>,
    pub output: u64,
}

impl Default for Tokens {
    fn default() -> Self {
        Self { input: 0, cached: Some(0), output: 0 }
    }
}

impl Tokens {
    pub fn add(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.cached = self.cached.zip(more.cached).map(|(sum, more)| sum.saturating_add(more));
        self.output = self.output.saturating_add(more.output);
    }

    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Asked {
    pub question: String,
    pub answer: String,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

impl Seen {
    /// Unknown unless every request's is known.
    pub fn usage(&self) -> crate::Usage {
        let Tokens { input, cached, output } = self.tokens;
        let known = crate::Usage { input: Some(input), cached, output: Some(output), cost: None };
        if self.unmetered == 0 { known } else { crate::Usage::default() }
    }
}

impl Record {
    pub fn cause(&self) -> Option<Cause> {
        self.stopped.as_ref().map(|stopped| stopped.cause)
    }

    /// All that is amiss with it.
    pub fn causes(&self) -> impl Iterator<Item = Cause> {
        self.cause().into_iter().chain((self.treated == Some(false)).then_some(Cause::Untreated))
    }

    /// Why the run does not count, if it does not.
    pub fn invalidity(&self, question: &Question) -> Option<Cause> {
        self.causes().find(|cause| {
            matches!(cause, Cause::Provider | Cause::Rubric) || question.invalid.contains(cause)
        })
    }
}
