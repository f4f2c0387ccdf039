//! Holds a question to what the plans of the experiments among the runs fixed.

use super::Question;
use crate::error::list;
use crate::report::{Blocker, BlockerKind, Report};
use crate::runs::audit::{Audit, Sealed};
use crate::{Range, Runs};

/// The name that the sealed baseline has in the report.
fn baseline_of(sealed: &Sealed) -> Option<String> {
    let baseline = sealed.baseline.as_ref()?;
    Some(sealed.label.as_ref().map_or(baseline.clone(), |label| format!("{label}/{baseline}")))
}

/// Fills what the question leaves open from the experiments' own.
pub(super) fn complete(asked: &Question, runs: &Runs) -> Question {
    let is_arm = |name: &String| runs.arms.iter().any(|arm| arm.name == *name);
    let mut baselines = runs.experiments.iter().filter_map(baseline_of).filter(is_arm);
    let sole_baseline = baselines.next().filter(|_| baselines.next().is_none());
    let mut question = asked.clone();
    question.baseline = question.baseline.or(sole_baseline);
    question.margin = question.margin.or(runs.experiments.iter().find_map(|sealed| sealed.margin));
    question
}

/// Whether the report answers the question that the plan fixed.
fn is_as_fixed(sealed: &Sealed, report: &Report) -> bool {
    let is_same_comparison = match baseline_of(sealed) {
        Some(baseline) => baseline == report.arms[0].name && sealed.margin == report.margin,
        None => sealed.margin.is_none() || sealed.margin == report.margin,
    };
    is_same_comparison && report.range == Range::default()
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
    for sealed in &runs.experiments {
        let asks_another_question = !is_as_fixed(sealed, report);
        let audit = Audit { asks_another_question, ..sealed.audit.clone() };
        let start = sealed.label.as_ref().map_or(String::new(), |label| format!("{label}: "));
        let blocker = |doubt| Blocker::new(BlockerKind::SealedPlan, format!("{start}{doubt}"));
        report.blockers.extend(audit.doubts().into_iter().map(blocker));
        let own = audit.doubts().into_iter().chain(sealed.notes.iter().cloned());
        notes.extend(own.map(|note| format!("{start}{note}")));
        report.experiments.push(audit);
    }
    report.notes.splice(0..0, notes);
}
