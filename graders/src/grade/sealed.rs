//! Holds a question to what the plans of the experiments among the runs fixed.

use super::Question;
use crate::Runs;
use crate::error::list;
use crate::report::{Blocker, BlockerKind, Report};
use crate::runs::audit::{Audit, Sealed};

/// The experiment, if the logs hold one, under its own names.
fn sole(runs: &Runs) -> Option<&Sealed> {
    runs.experiments.first().filter(|first| runs.experiments.len() == 1 && first.label.is_none())
}

/// Fills what the question leaves open from the experiment's own.
pub(super) fn complete(asked: &Question, runs: &Runs) -> Question {
    let mut question = asked.clone();
    if let Some(fixed) = sole(runs) {
        question.baseline.get_or_insert(fixed.baseline.clone());
        question.margin = question.margin.or(fixed.margin);
    }
    question
}

/// Says so if folders that may be meant as shards are not of one experiment.
fn unjoined(runs: &Runs) -> Option<String> {
    let unnamed = runs.experiments.iter().filter(|sealed| sealed.label.is_none());
    let models: Vec<_> = unnamed.map(|sealed| &sealed.audit.model).collect();
    (models.len() > 1).then(|| {
        format!(
            "The logs hold {} experiments, on the models {}. Shards join only if their plan \
             and their model's name are the same.",
            models.len(),
            list(&models)
        )
    })
}

/// Adds each experiment's audit and notes.
pub(super) fn amend(report: &mut Report, runs: &Runs) {
    let mut notes = Vec::from_iter(unjoined(runs));
    let is_asked =
        |fixed: &Sealed| fixed.baseline == report.arms[0].name && fixed.margin == report.margin;
    let is_as_fixed = sole(runs).is_none_or(is_asked);
    for sealed in &runs.experiments {
        let audit = Audit { asks_another_question: !is_as_fixed, ..sealed.audit.clone() };
        let start = sealed.label.as_ref().map_or(String::new(), |label| format!("{label}: "));
        let blocker = |doubt| Blocker::new(BlockerKind::SealedPlan, format!("{start}{doubt}"));
        report.blockers.extend(audit.doubts().into_iter().map(blocker));
        let own = audit.doubts().into_iter().chain(sealed.notes.iter().cloned());
        notes.extend(own.map(|note| format!("{start}{note}")));
        report.experiments.push(audit);
    }
    report.notes.splice(0..0, notes);
}
