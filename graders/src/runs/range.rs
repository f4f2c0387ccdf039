//! The bounds of a score.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::Serialize;

use crate::Error;

const MAX_SIZE: f64 = 1e12;
const MIN_SPAN: f64 = 1e-6;

/// The lowest and the highest score that a run could get. The default is 0 to 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Range([f64; 2]);

impl Range {
    /// Scores from `low`, a failure, to `high`, a pass.
    pub fn new(low: f64, high: f64) -> Result<Self, Error> {
        if -MAX_SIZE <= low && high - low >= MIN_SPAN && high <= MAX_SIZE {
            return Ok(Self([low, high]));
        }
        Err(Error::Question(format!("a range must rise, and lie within ±{MAX_SIZE:e}")))
    }

    pub(crate) fn ends(self) -> [f64; 2] {
        self.0
    }

    pub(crate) fn low(self) -> f64 {
        self.0[0]
    }

    pub(crate) fn high(self) -> f64 {
        self.0[1]
    }

    pub(crate) fn span(self) -> f64 {
        self.high() - self.low()
    }

    pub(crate) fn is_top(self, score: f64) -> bool {
        self.high() - score <= 1e-6 * self.span()
    }

    /// The score, moved inside if rounding alone put it outside.
    pub(crate) fn admit(self, score: f64) -> Option<f64> {
        let inside = score.clamp(self.low(), self.high());
        ((score - inside).abs() <= 1e-9 * self.span()).then_some(inside + 0.0)
    }
}

impl Default for Range {
    fn default() -> Self {
        Self([0.0, 1.0])
    }
}

impl Display for Range {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} to {}", self.low(), self.high())
    }
}

/// Reads `LOW..HIGH`, `LOW:HIGH` or `LOW,HIGH`.
impl FromStr for Range {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let ends = text.split_once("..").or_else(|| text.split_once([':', ',']));
        match ends.map(|(low, high)| (low.trim().parse(), high.trim().parse())) {
            Some((Ok(low), Ok(high))) => Self::new(low, high),
            _ => Err(Error::Question("write a range as LOW..HIGH, such as 0..100".to_owned())),
        }
    }
}
