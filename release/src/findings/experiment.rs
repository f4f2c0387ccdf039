//! What the JSON of `proofrail grade` shows of a claim.

use proofrail_graders::report::{FORMAT_VERSION, Verdict};
use proofrail_render::text::counted;
use serde::Deserialize;

use super::finding::{Finding, figure};
use crate::claims::{Experiment, Wanted};
use crate::status::Status;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Graded {
    format_version: u32,
    margin: Option<f64>,
    comparisons: Vec<Comparison>,
    #[serde(default)]
    experiments: Vec<Audit>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Comparison {
    baseline: String,
    treatment: String,
    tasks: u64,
    verdict: Verdict,
    withheld: Option<String>,
    difference: Option<f64>,
    ci: Option<[f64; 2]>,
    with_failures: Option<WithFailures>,
    cost_ratio: Option<f64>,
    cost_ratio_ci: Option<[f64; 2]>,
    unmatched: Unmatched,
}

/// A task that both arms ran is on both lists or on neither.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Unmatched {
    baseline: Vec<String>,
    treatment: Vec<String>,
    baseline_count: u64,
    treatment_count: u64,
}

#[derive(Deserialize)]
struct WithFailures {
    verdict: Verdict,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Audit {
    model: String,
    missing: u64,
    #[serde(default)]
    changed: Vec<String>,
    #[serde(default)]
    asks_another_question: bool,
}

pub(super) fn find(wanted: &Experiment, graded: &Graded) -> Vec<Finding> {
    let mut findings = Vec::new();
    for arm in &wanted.arms {
        let is_it = |it: &&Comparison| it.treatment == *arm && it.baseline == wanted.baseline;
        match graded.comparisons.iter().find(is_it) {
            Some(comparison) => {
                findings.push(of_score(wanted, comparison, graded));
                findings.extend(wanted.cost_at_most.map(|limit| of_cost(limit, comparison)));
            }
            None => findings.push(Finding::unsettled(format_args!(
                "The result does not compare {arm} with {}.",
                wanted.baseline
            ))),
        }
    }
    if let Some(doubt) = graded.doubt(wanted) {
        findings.iter_mut().for_each(|finding| finding.status = Status::Hypothesis);
        findings.push(Finding::unsettled(format_args!("This does not count: {doubt}.")));
    }
    findings
}

impl Graded {
    fn doubt(&self, wanted: &Experiment) -> Option<&'static str> {
        let any = |is_so: fn(&Audit) -> bool| self.experiments.iter().any(is_so);
        let ran_other_tasks = |it: &Comparison| {
            let Unmatched { baseline, treatment, baseline_count, treatment_count } = &it.unmatched;
            wanted.arms.contains(&it.treatment)
                && (baseline, baseline_count) != (treatment, treatment_count)
        };
        let doubts = [
            (self.format_version > FORMAT_VERSION, "a newer Proofrail graded it"),
            (wanted.margin.is_some() && self.margin != wanted.margin, "it has another margin"),
            (any(|audit| audit.missing > 0), "planned runs are missing"),
            (self.comparisons.iter().any(ran_other_tasks), "the arms did not run the same tasks"),
            (
                any(|audit| audit.asks_another_question || !audit.changed.is_empty()),
                "its plan or question changed after the first run",
            ),
        ];
        doubts.into_iter().find_map(|(is_so, doubt)| is_so.then_some(doubt))
    }
}

fn of_score(wanted: &Experiment, comparison: &Comparison, graded: &Graded) -> Finding {
    let Comparison { treatment, baseline, verdict, .. } = comparison;
    let models: Vec<&str> = graded.experiments.iter().map(|audit| audit.model.as_str()).collect();
    let model =
        if models.is_empty() { String::new() } else { format!(" of {}", models.join(", ")) };
    let start =
        format!("{treatment} against {baseline}, on {}{model}", counted(comparison.tasks, "task"));
    let (Some(difference), Some(ci)) = (comparison.difference, comparison.ci) else {
        return Finding::unsettled(format_args!("{start}: no estimate."));
    };
    let suffices = |verdict: Verdict| {
        verdict == Verdict::Better
            || (verdict == Verdict::NonInferior && wanted.verdict == Wanted::NonInferior)
    };
    let with_failures = comparison.with_failures.as_ref().map_or(*verdict, |other| other.verdict);
    let limit = wanted.margin.map_or(0.0, |margin| -margin);
    let is_refuted = [*verdict, with_failures] == [Verdict::Worse; 2] && ci[1] < limit;
    let aside = match &comparison.withheld {
        Some(why) => format!(", since {why}"),
        None if with_failures != *verdict => {
            format!(", and {with_failures} once unscored runs count as failures")
        }
        None => String::new(),
    };
    let text =
        format!("{start}: {verdict}{aside}. The difference is {}.", estimate(difference, ci));
    let status = Status::of(suffices(*verdict) && suffices(with_failures), is_refuted);
    Finding::new(status, text).with(difference, Some(ci), limit)
}

fn of_cost(limit: f64, comparison: &Comparison) -> Finding {
    let Comparison { treatment, baseline, withheld, .. } = comparison;
    let (Some(ratio), Some(ci)) = (comparison.cost_ratio, comparison.cost_ratio_ci) else {
        return Finding::unsettled(format_args!("The cost of {treatment} is unknown."));
    };
    let text = format!(
        "The cost of {treatment} over that of {baseline} is {}, against at most {limit}.",
        estimate(ratio, ci)
    );
    let counts = withheld.is_none();
    let status = Status::of(counts && ci[1] <= limit, counts && ci[0] > limit);
    Finding::new(status, text).with(ratio, Some(ci), limit)
}

fn estimate(value: f64, [low, high]: [f64; 2]) -> String {
    format!("{} (95% interval {} to {})", figure(value), figure(low), figure(high))
}
