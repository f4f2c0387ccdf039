//! The scripted person, to whom an agent puts an intake.

use crate::journal::AskKind;

/// By default the person wants to be asked, and approves.
#[derive(Debug, Clone, Copy, Default)]
pub struct Person {
    /// Leaves an intake to the model.
    pub picks_autonomous: bool,
    /// Says no to an intake.
    pub declines: bool,
}

impl Person {
    /// The answer, if the `number`th ask, from 1, is a question.
    pub fn answer(number: usize) -> String {
        format!("ANSWER{number}QZ")
    }

    pub(super) fn reply(self, kind: AskKind, number: usize) -> String {
        match kind {
            AskKind::Policy => if self.picks_autonomous { "autonomous" } else { "guided" }.into(),
            AskKind::Question => Self::answer(number),
            AskKind::Approval => if self.declines { "no" } else { "yes" }.into(),
        }
    }
}
