//! Compares each arm with the baseline, and gives verdicts that allow for the number of arms.

use rayon::prelude::*;

use super::Question;
use super::evidence::{Evidence, Matched};
use crate::report::{Comparison, Estimate, Power, Test, Unit, Unmatched, Verdict, WithFailures};
use crate::runs::{ArmRuns, Cell, Runs};
use crate::stats::{ALPHA, holm};

const MAX_NAMED_TASKS: usize = 1_000;

/// `arms` starts with the baseline.
pub(super) fn all(question: &Question, runs: &Runs, arms: &[&ArmRuns]) -> Vec<Comparison> {
    let (baseline, treatments) = (arms[0], &arms[1..]);
    let cells: Vec<Cell> = baseline.cells().collect();
    let effect = question.effect.or(question.margin).unwrap_or(runs.range.span() / 10.0);
    let has_unscored = arms.iter().any(|arm| arm.unscored() > 0);
    let compare = |treatment: &&ArmRuns| {
        let matched = Matched::new(&cells, treatment, runs.range);
        let (evidence, cost) = rayon::join(|| matched.evidence(None), || matched.cost_ratio());
        let paired: Vec<usize> = matched.scored(None).map(|([cell, _], _)| cell.task()).collect();
        let power = evidence.as_ref().map(|evidence| {
            let plan = matched.plan(evidence, treatments.len());
            let smallest_effect = plan.smallest_effect(evidence.size);
            Power { smallest_effect, effect, needed: plan.size_for(effect) }
        });
        let untreated =
            [treatment, baseline].iter().find_map(|arm| arm.treated.shortfall(&arm.name));
        // A broken rubric or model would otherwise earn `non-inferior`.
        let all_failed =
            evidence.as_ref().filter(|it| it.means.iter().all(|mean| *mean <= runs.range.low()));
        let all_failed =
            all_failed.map(|_| "every run of both arms got the lowest score".to_owned());
        let comparison = Comparison {
            baseline: baseline.name.clone(),
            treatment: treatment.name.clone(),
            tasks: paired.len(),
            estimate: None,
            verdict: Verdict::Inconclusive,
            withheld: untreated.or(all_failed),
            with_failures: None,
            cost,
            power,
            unmatched: [baseline, treatment].map(|arm| unmatched(arm, &paired, runs)).into(),
        };
        let failures = has_unscored.then(|| matched.evidence(Some(runs.range.low()))).flatten();
        let estimated = |evidence| estimate(&evidence, question.margin);
        (comparison, (evidence.map(estimated), failures.map(estimated)))
    };
    let (mut comparisons, (as_scored, as_failures)): (Vec<_>, _) =
        treatments.par_iter().map(compare).unzip();
    let both_ways = adjusted(as_scored).into_iter().zip(adjusted(as_failures));
    for (comparison, (estimate, with_failures)) in comparisons.iter_mut().zip(both_ways) {
        let is_withheld = comparison.withheld.is_some();
        let verdict = |estimate: &Estimate| {
            if is_withheld { Verdict::Inconclusive } else { verdict(estimate) }
        };
        comparison.verdict = estimate.as_ref().map_or(Verdict::Inconclusive, verdict);
        comparison.estimate = estimate;
        comparison.with_failures = with_failures.map(|estimate| WithFailures {
            difference: estimate.difference,
            ci: estimate.ci,
            verdict: verdict(&estimate),
        });
    }
    comparisons
}

/// The figures of one comparison, with no p-value adjusted yet.
fn estimate(evidence: &Evidence, margin: Option<f64>) -> Estimate {
    Estimate {
        unit: evidence.unit,
        baseline_mean: evidence.means[0],
        treatment_mean: evidence.means[1],
        wins: evidence.wins_and_losses[0],
        losses: evidence.wins_and_losses[1],
        difference: evidence.difference,
        se: evidence.se,
        ci: evidence.bounds.interval(),
        ci_t: evidence.ci_t,
        test: if evidence.unit == Unit::Task { Test::SignFlip } else { Test::Permutation },
        draws: evidence.test.draws,
        p: evidence.test.p,
        p_adjusted: evidence.test.p,
        p_interval: evidence.bounds.p_apart_from(0.0),
        p_non_inferior: margin.map(|margin| evidence.bounds.p_above(-margin)),
    }
}

/// Applies Holm's correction to each kind of p-value, across the arms that could be compared.
fn adjusted(mut estimates: Vec<Option<Estimate>>) -> Vec<Option<Estimate>> {
    let mut family: Vec<&mut Estimate> = estimates.iter_mut().flatten().collect();
    correct(&mut family, |estimate| Some(&mut estimate.p_adjusted));
    correct(&mut family, |estimate| estimate.p_non_inferior.as_mut());
    if family.iter().all(|estimate| estimate.p_non_inferior.is_none()) {
        correct(&mut family, |estimate| Some(&mut estimate.p_interval));
    } else {
        // An arm that is shown to trail can still be called non-inferior in error, so it cannot
        // hand its whole share of the error to the others. Each direction is a family of its own.
        correct(&mut family, |e| (e.difference > 0.0).then_some(&mut e.p_interval));
        correct(&mut family, |e| (e.difference <= 0.0).then_some(&mut e.p_interval));
    }
    estimates
}

/// An arm with no p-value of this kind still counts towards the size of the family.
fn correct(family: &mut [&mut Estimate], kind: fn(&mut Estimate) -> Option<&mut f64>) {
    let raw: Vec<f64> = family.iter_mut().map(|arm| kind(arm).map_or(1.0, |p| *p)).collect();
    for (arm, adjusted) in family.iter_mut().zip(holm(&raw)) {
        if let Some(p) = kind(arm) {
            *p = adjusted;
        }
    }
}

fn verdict(estimate: &Estimate) -> Verdict {
    let differs = estimate.p_adjusted <= ALPHA && estimate.p_interval <= ALPHA;
    if differs && estimate.ci[0] > 0.0 {
        Verdict::Better
    } else if estimate.p_non_inferior.is_some_and(|p| p < ALPHA) {
        // Before `Worse`, or more runs would fail a loss that the margin allows.
        Verdict::NonInferior
    } else if differs && estimate.ci[1] < 0.0 {
        Verdict::Worse
    } else {
        Verdict::Inconclusive
    }
}

/// The count of an arm's tasks that are not among the `paired`, and the first of their names.
fn unmatched(arm: &ArmRuns, paired: &[usize], runs: &Runs) -> (usize, Vec<String>) {
    let mut paired = paired.iter().peekable();
    let mut alone = arm.cells().map(Cell::task).filter(|task| paired.next_if_eq(&task).is_none());
    let names = alone.by_ref().take(MAX_NAMED_TASKS).map(|task| runs.tasks[task].to_string());
    let names: Vec<String> = names.collect();
    (names.len() + alone.count(), names)
}

impl From<[(usize, Vec<String>); 2]> for Unmatched {
    fn from([first, second]: [(usize, Vec<String>); 2]) -> Self {
        let ((baseline_count, baseline), (treatment_count, treatment)) = (first, second);
        Self { baseline, treatment, baseline_count, treatment_count }
    }
}
