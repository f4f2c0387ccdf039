//! The ways in which a case can stop short of a pass.

use std::fmt::Display;

/// `Ok` while the subject has done nothing wrong.
pub(crate) type Judged<T = ()> = Result<T, Stop>;

/// Why a case did not pass.
#[derive(Debug, Clone)]
pub(crate) enum Stop {
    /// The subject broke a rule.
    Wrong { message: String, expected: String, actual: String },
    /// It hung, died or spoke nonsense, or the harness could not do its part.
    Error(String),
    /// Its command could not be started.
    Unstartable(String),
    /// The case does not apply, or this machine cannot show it.
    Skip(String),
}

impl Stop {
    pub(crate) fn wrong(
        message: impl Display,
        expected: impl Display,
        actual: impl Display,
    ) -> Self {
        let (expected, actual) = (expected.to_string(), actual.to_string());
        Self::Wrong { message: message.to_string(), expected, actual }
    }

    pub(crate) fn error(message: impl Display) -> Self {
        Self::Error(message.to_string())
    }
}

impl From<std::io::Error> for Stop {
    fn from(error: std::io::Error) -> Self {
        Self::error(format_args!("the harness could not do its part: {error}"))
    }
}

/// Fails the case unless `holds`.
pub(crate) fn require(
    holds: bool,
    message: impl Display,
    expected: impl Display,
    actual: impl Display,
) -> Judged {
    if holds { Ok(()) } else { Err(Stop::wrong(message, expected, actual)) }
}

/// Fails the case unless the two are equal.
pub(crate) fn require_equal<T: PartialEq + Display>(
    message: impl Display,
    expected: T,
    actual: T,
) -> Judged {
    require(expected == actual, message, expected, actual)
}
