//! One thing that the doctor found.

use std::fmt::{self, Display};

use proofrail_render::text::printable;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Ok,
    /// There was nothing to check.
    Skip,
    Warning,
    Problem,
}

#[derive(Serialize)]
pub(super) struct Finding {
    check: &'static str,
    pub status: Status,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    advice: Option<String>,
}

/// What is being checked, by name.
#[derive(Clone, Copy)]
pub(super) struct Check(pub &'static str);

impl Check {
    pub(super) fn ok(self, detail: impl Display) -> Finding {
        Finding { check: self.0, status: Status::Ok, detail: detail.to_string(), advice: None }
    }

    pub(super) fn skip(self, why: impl Display) -> Finding {
        Finding { status: Status::Skip, ..self.ok(why) }
    }

    pub(super) fn warning(self, detail: impl Display, advice: impl Display) -> Finding {
        Finding { status: Status::Warning, ..self.problem(detail, advice) }
    }

    pub(super) fn problem(self, detail: impl Display, advice: impl Display) -> Finding {
        Finding { status: Status::Problem, advice: Some(advice.to_string()), ..self.ok(detail) }
    }
}

impl Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let status = match self.status {
            Status::Ok => "ok",
            Status::Skip => "skip",
            Status::Warning => "WARNING",
            Status::Problem => "PROBLEM",
        };
        let mut label = format!("{status:<8} {:<9}", self.check);
        let advice = self.advice.as_ref().map(|advice| format!("To do: {advice}"));
        for line in self.detail.lines().chain(advice.as_deref()) {
            writeln!(out, "{:<18} {}", std::mem::take(&mut label), printable(line))?;
        }
        Ok(())
    }
}
