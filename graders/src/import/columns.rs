//! What the columns of a table of runs mean, in a sheet or in JSON.

use super::extras::Extra;
use super::reading::{Filter, Reading, key};
use super::scores;
use crate::error::quoted;
use crate::runs::attributes::Role;

// Each field's names, the best first, as `key` writes them.
const TASK: &[&str] = &["task", "taskid", "taskname", "sampleid", "instanceid"];
const TRIAL: &[&str] = &["trial", "trialid", "epoch", "repeat", "attempt"];
const INPUT: &[&str] = &[
    "inputtokens",
    "tokensinput",
    "tokensin",
    "prompttokens",
    "usageinputtokens",
    "usageprompttokens",
];
const CACHED: &[&str] = &[
    "cachedtokens",
    "tokenscached",
    "cachetokens",
    "cachereadtokens",
    "usagecachedtokens",
    "cached",
];
const OUTPUT: &[&str] = &[
    "outputtokens",
    "tokensoutput",
    "tokensout",
    "completiontokens",
    "usageoutputtokens",
    "usagecompletiontokens",
];
const COST: &[&str] = &["cost", "costusd", "totalcost", "usagecost"];
/// With no `arm` column, all of these that there are name the arm together.
const ARM_PARTS: &[&str] = &["variant", "condition", "agent", "model"];

pub(super) fn is_task(name: &str) -> bool {
    TASK.contains(&key(name).as_str())
}

/// Where each field is.
#[derive(Clone)]
pub(super) struct Columns {
    pub names: Vec<String>,
    /// The parts of the arm's name, those that the user split by included.
    pub arm: Vec<usize>,
    /// Whether the table names its arms itself.
    pub names_arm: bool,
    pub task: usize,
    pub trial: Option<usize>,
    pub status: Option<usize>,
    pub tokens: [Option<usize>; 3],
    pub cost: Option<usize>,
    pub usage_log: Option<usize>,
    pub filters: Vec<(usize, Filter)>,
    /// For the caller to set: one of `others`.
    pub score: Option<usize>,
    /// The columns that have no other meaning.
    pub others: Vec<usize>,
}

impl Columns {
    pub(super) fn new(names: &[String], reading: &Reading) -> Result<Self, String> {
        let key_of = |name: &String| if reading.ignores(name) { String::new() } else { key(name) };
        let keys: Vec<String> = names.iter().map(key_of).collect();
        let mut is_used: Vec<bool> = keys.iter().map(String::is_empty).collect();
        let mut twice = None;
        let mut find = |wanted: &[&str]| {
            let place = wanted.iter().find_map(|name| keys.iter().position(|key| key == name))?;
            twice = twice.or(keys[place + 1..].contains(&keys[place]).then_some(place));
            is_used[place] = true;
            Some(place)
        };
        let mut arm: Vec<usize> = match find(&["arm"]) {
            Some(arm) => vec![arm],
            None => ARM_PARTS.iter().filter_map(|part| find(&[part])).collect(),
        };
        let names_arm = !arm.is_empty();
        for split in reading.splits.iter().filter_map(|name| find(&[&key(name)])) {
            if !arm.contains(&split) {
                arm.push(split);
            }
        }
        // `input` and `output` are often texts, but not beside `cached`.
        let are_counts = keys.iter().any(|key| key == "cached");
        let tokens = [(INPUT, "input"), (CACHED, "cached"), (OUTPUT, "output")]
            .map(|(names, bare)| find(names).or_else(|| are_counts.then(|| find(&[bare]))?));
        let [task, trial, status, cost, usage_log] =
            [TASK, TRIAL, &["status"], COST, &["usagelog"]].map(find);
        if let Some(place) = twice {
            return Err(format!("there are two columns {}", quoted(&names[place])));
        }
        let task = task.ok_or("the run has no `task`")?;
        let others = (0..names.len()).filter(|&place| !is_used[place]).collect();
        let placed = |filter: &Filter| {
            let place = names.iter().position(|name| key(name) == key(&filter.column))?;
            Some((place, filter.clone()))
        };
        let filters = reading.filters.iter().filter_map(placed).collect();
        let names = names.to_vec();
        Ok(Self {
            names,
            arm,
            names_arm,
            task,
            trial,
            status,
            tokens,
            cost,
            usage_log,
            filters,
            score: None,
            others,
        })
    }

    pub(super) fn besides_score(&self) -> impl Iterator<Item = usize> {
        self.others.iter().copied().filter(|place| Some(*place) != self.score)
    }

    /// The other columns that may bear on a verdict.
    pub(super) fn extras(&self) -> impl Iterator<Item = (usize, Extra)> {
        self.besides_score().filter_map(|place| Some((place, Extra::of(&self.names[place])?)))
    }

    /// The column that says which score a row holds.
    pub(super) fn metric(&self) -> Option<usize> {
        self.extras().find(|(_, extra)| *extra == Extra::Attribute(Role::Metric)).map(|(at, _)| at)
    }

    pub(super) fn is_bare_value(&self, place: usize) -> bool {
        matches!(key(&self.names[place]).as_str(), "score" | "value")
    }

    /// In a table with a row for each metric, takes the score's column, and keeps the rows of the
    /// `chosen` metric. False if the table is of another kind, or `chosen` names a column.
    pub(super) fn choose_metric(&mut self, chosen: Option<&str>) -> bool {
        let values: Vec<usize> =
            self.besides_score().filter(|at| self.is_bare_value(*at)).collect();
        let (Some(metric), &[value]) = (self.metric(), values.as_slice()) else { return false };
        if let Some(chosen) = chosen {
            if scores::find(chosen, &self.names).is_some() {
                return false;
            }
            let column = self.names[metric].clone();
            self.filters
                .push((metric, Filter { column, value: chosen.to_owned(), must_match: true }));
        }
        self.score = Some(value);
        true
    }

    /// Whether a row of `width` cells holds all that a run cannot do without.
    pub(super) fn fits(&self, width: usize) -> bool {
        self.arm
            .iter()
            .chain([&self.task])
            .chain(&self.score)
            .chain(&self.status)
            .all(|&place| place < width)
    }
}
