//! What two arms' runs say about their difference, before other arms are taken into account.

use crate::report::{CostRatio, Unit};
use crate::runs::{ArmRuns, Cell, Range};
use crate::stats::{self, Bounds, PValue, Plan, Ratio, Sample};

/// Two arms' runs, lined up by task. The baseline comes first in each pair.
pub(super) struct Matched<'a> {
    /// The tasks that both arms ran.
    cells: Vec<[Cell<'a>; 2]>,
    range: Range,
}

pub(super) struct Evidence {
    pub unit: Unit,
    /// Tasks, or for one task the runs of an arm.
    pub size: f64,
    pub means: [f64; 2],
    pub difference: f64,
    pub se: Option<f64>,
    pub ci_t: Option<[f64; 2]>,
    pub bounds: Bounds,
    pub test: PValue,
    /// The tasks at which the treatment did better, and worse.
    pub wins_and_losses: [usize; 2],
    /// The variance of the difference at a size of 1.
    variance: f64,
}

impl<'a> Matched<'a> {
    pub(super) fn new(baseline: &[Cell<'a>], treatment: &'a ArmRuns, range: Range) -> Self {
        let mut rest = baseline.iter().copied().peekable();
        let partner = |cell: Cell<'a>| {
            while rest.next_if(|other| other.task() < cell.task()).is_some() {}
            Some([rest.next_if(|other| other.task() == cell.task())?, cell])
        };
        Self { cells: treatment.cells().filter_map(partner).collect(), range }
    }

    /// The tasks that have a score in both arms, with their two means.
    pub(super) fn scored(
        &self,
        unscored: Option<f64>,
    ) -> impl Iterator<Item = ([Cell<'a>; 2], [f64; 2])> {
        let means =
            move |&[a, b]: &[Cell<'a>; 2]| Some(([a, b], [a.mean(unscored)?, b.mean(unscored)?]));
        self.cells.iter().filter_map(means)
    }

    /// Runs with no score get `unscored`, or else are left out.
    pub(super) fn evidence(&self, unscored: Option<f64>) -> Option<Evidence> {
        let means: Vec<[f64; 2]> = self.scored(unscored).map(|(_, means)| means).collect();
        let differences = Sample::new(means.iter().map(|[a, b]| b - a))?;
        let largest = means.iter().flatten().fold(0.0, |largest, mean| mean.abs().max(largest));
        let count =
            |sign: f64| means.iter().filter(|[a, b]| sign * (b - a) > 1e-12 * largest).count();
        let mean =
            |side: usize| means.iter().map(|pair| pair[side]).sum::<f64>() / means.len() as f64;
        let (se, span) = (differences.se(), self.range.span());
        let (bounds, test) = rayon::join(
            || Bounds::of_mean(&differences, [-span, span]),
            || stats::sign_flip_test(&differences, largest),
        );
        let paired = Evidence {
            unit: Unit::Task,
            size: means.len() as f64,
            means: [mean(0), mean(1)],
            difference: differences.mean(),
            se,
            ci_t: se
                .and_then(|se| stats::t_interval(differences.mean(), se, differences.freedom())),
            bounds,
            test,
            wins_and_losses: [count(1.0), count(-1.0)],
            variance: differences.variance().unwrap_or(0.0),
        };
        if means.len() > 1 {
            return Some(paired);
        }
        let [first, second] =
            self.scored(unscored).next()?.0.map(|c| Sample::new(c.scores(unscored)));
        Some(self.unpaired(&first?, &second?, paired))
    }

    /// With one task there is nothing to pair, so its runs become the observations.
    fn unpaired(&self, first: &Sample, second: &Sample, task: Evidence) -> Evidence {
        let spread = |runs: &Sample| Some((runs.se()?.powi(2), runs.freedom()));
        let spreads = spread(first).zip(spread(second));
        let se = spreads.map(|(a, b)| (a.0 + b.0).sqrt());
        let freedom = spreads.map(|(a, b)| stats::pooled_freedom([a, b]));
        let size = 2.0 / (1.0 / first.len() as f64 + 1.0 / second.len() as f64);
        Evidence {
            unit: Unit::Run,
            size,
            se,
            ci_t: se.zip(freedom).and_then(|(se, df)| stats::t_interval(task.difference, se, df)),
            bounds: Bounds::of_difference(first, second, self.range.ends()),
            test: stats::permutation_test(first, second),
            // A single run says nothing of the variance, so plan for the most that there can be.
            variance: se.map_or(self.range.span().powi(2) / 2.0, |se| se * se * size),
            ..task
        }
    }

    pub(super) fn plan(&self, evidence: &Evidence, comparisons: usize) -> Plan {
        let scores = || self.scored(None).flat_map(|(cells, _)| cells).flat_map(|c| c.scores(None));
        let is_pass_or_fail = scores().all(|score| self.range.ends().contains(&score));
        let is_paired = evidence.unit == Unit::Task;
        let runs = if is_paired { scores().count() as f64 / (2.0 * evidence.size) } else { 1.0 };
        Plan {
            variance: evidence.variance,
            span: self.range.span(),
            pass_or_fail_runs: is_pass_or_fail.then_some(runs),
            is_paired,
            comparisons,
        }
    }

    /// Over the tasks that have a known cost in both arms, whether or not they were scored.
    pub(super) fn cost_ratio(&self) -> Option<CostRatio> {
        let costs = |[a, b]: &[Cell; 2]| Some([a.mean_cost()?, b.mean_cost()?]);
        let pairs: Vec<[f64; 2]> = self.cells.iter().filter_map(costs).collect();
        let Ratio { ratio, ci } = match self.cells.as_slice() {
            [[a, b]] => stats::unpaired_ratio(&Sample::new(a.costs())?, &Sample::new(b.costs())?),
            _ => stats::paired_ratio(&pairs),
        }?;
        Some(CostRatio { cost_ratio: ratio, cost_ratio_ci: ci, cost_ratio_tasks: pairs.len() })
    }
}
