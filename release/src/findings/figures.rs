//! What a mutation run or a benchmark shows of a claim.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::finding::{Finding, figure};
use crate::claims::{Benchmark, Mutation};
use crate::status::Status;

/// The totals in cargo-mutants' `outcomes.json`.
#[derive(Deserialize)]
pub(super) struct Mutants {
    caught: u32,
    missed: u32,
    /// A mutant that hangs the judge has not passed.
    #[serde(default)]
    timeout: u32,
    /// Survivors that the project lists as invisible to any caller.
    #[serde(default)]
    explained: u32,
    /// cargo-mutants leaves it null until the run is over.
    #[serde(default = "unstated")]
    end_time: Option<String>,
}

fn unstated() -> Option<String> {
    Some(String::new())
}

pub(super) fn of_mutation(wanted: &Mutation, mutants: &Mutants) -> Finding {
    let caught = f64::from(mutants.caught) + f64::from(mutants.timeout);
    let viable = caught + f64::from(mutants.missed);
    if viable == 0.0 || mutants.end_time.is_none() {
        return Finding::unsettled("The mutation run did not finish, or had no viable mutant.");
    }
    let (share, limit) = (caught / viable, wanted.caught_at_least);
    let aside = match mutants.explained {
        0 => String::new(),
        count => format!(" That leaves out {count} survivors that are listed as invisible."),
    };
    let hung = match mutants.timeout {
        0 => String::new(),
        count => format!(", {count} of them by a timeout"),
    };
    let text = format!(
        "{caught} of {viable} viable mutants were caught{hung}: {}, against at least {limit}.{aside}",
        figure(share)
    );
    Finding::new(Status::of(share >= limit, share < limit), text).with(share, None, limit)
}

pub(super) fn of_benchmark(wanted: &Benchmark, figures: &Map<String, Value>) -> Vec<Finding> {
    let ceilings = wanted.at_most.iter().map(|(name, limit)| (name, *limit, true));
    let floors = wanted.at_least.iter().map(|(name, limit)| (name, *limit, false));
    let find = |(name, limit, is_ceiling): (&String, f64, bool)| {
        let Some(value) = figures.get(name).and_then(Value::as_f64) else {
            return Finding::unsettled(format_args!("The benchmark has no figure for \"{name}\"."));
        };
        let (is_met, side) =
            if is_ceiling { (value <= limit, "most") } else { (value >= limit, "least") };
        let text = format!("{name}: {}, against at {side} {limit}.", figure(value));
        Finding::new(Status::of(is_met, !is_met), text).with(value, None, limit)
    };
    ceilings.chain(floors).map(find).collect()
}
