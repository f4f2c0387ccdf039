//! Checks runs as they arrive, settles the arms' names, and sorts everything into one fixed order.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};

use compact_str::CompactString;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::audit::Treated;
use super::names::{Names, check_name};
use super::{ArmRuns, Aside, Ending, Range, Record, Run, Runs, Usage};
use crate::Error;
use crate::error::quoted;

const MAX_RUNS: usize = 20_000_000;
const MAX_ARMS: usize = 1_000;
const MAX_COST: f64 = 1e12;
const NO_TRIAL: u32 = u32::MAX;

/// An arm as one of the given paths has it.
#[derive(Clone, Copy)]
pub(crate) struct ArmId(usize);

struct Found {
    runs: ArmRuns,
    /// Which of the given paths holds it.
    source: usize,
    /// Settings that tell arms of one name apart.
    setup: String,
    file: usize,
}

/// Call `start_source` for each given path, `start_file` for each file in it, then `finish`.
#[derive(Default)]
pub(crate) struct Collector {
    pub range: Range,
    /// The name that the user gave to each path.
    labels: Vec<Option<String>>,
    files: Vec<PathBuf>,
    arms: Vec<Found>,
    /// The current path's arms, by name and then by set-up.
    current: IndexMap<String, Vec<ArmId>, RandomState>,
    tasks: Names,
    trials: Names,
    count: usize,
    notes: BTreeSet<String>,
    guessed_score: Option<String>,
}

impl Collector {
    pub(crate) fn new(range: Range) -> Self {
        Self { range, ..Self::default() }
    }

    pub(crate) fn start_source(&mut self, label: Option<&str>) {
        self.labels.push(label.map(str::to_owned));
        self.current.clear();
    }

    /// The name that the user gave to the current path.
    pub(crate) fn label(&self) -> Option<&str> {
        self.labels.last()?.as_deref()
    }

    pub(crate) fn start_file(&mut self, path: &Path) {
        self.files.push(path.to_owned());
    }

    /// Tells the reader of the report something about a file.
    pub(crate) fn note(&mut self, path: &Path, note: impl Display) {
        self.notes.insert(format!("{}: {note}", path.display()));
    }

    /// Notes that a column or member was taken for the score because nothing else could be.
    pub(crate) fn guess_score(&mut self, path: &Path, kind: &str, name: &str) {
        self.note(path, format!("the {kind} {} was read as the score", quoted(name)));
        self.guessed_score = Some(name.to_owned());
    }

    /// Finds or adds an arm, which is then listed even if it has no runs.
    pub(crate) fn arm(&mut self, name: &str, setup: &str, line: u64) -> Result<ArmId, Error> {
        let mut alike = self.current.get(name).into_iter().flatten();
        // `==` hands an empty string's dangling pointer to `memcmp`, which is slow with AVX-512.
        if let Some(&id) = alike.find(|id| self.arms[id.0].setup.bytes().eq(setup.bytes())) {
            return Ok(id);
        }
        check_name("arm", name).map_err(|cause| self.error(line, cause))?;
        if self.current.len() + self.current.get(name).map_or(0, Vec::len) >= MAX_ARMS {
            return Err(self.error(line, too_many_arms()));
        }
        let id = ArmId(self.arms.len());
        let source = self.labels.len().saturating_sub(1);
        let runs = ArmRuns { name: name.to_owned(), ..ArmRuns::default() };
        self.arms.push(Found { runs, source, setup: setup.to_owned(), file: self.files.len() - 1 });
        self.current.entry(name.to_owned()).or_default().push(id);
        Ok(id)
    }

    /// Adds a run of the current file. Arms of one name stay apart if their `setup` differs.
    pub(crate) fn add(&mut self, run: &Run, setup: &str, line: u64) -> Result<ArmId, Error> {
        let id = self.arm(run.arm, setup, line)?;
        let record = self.record(run, line).map_err(|cause| self.error(line, cause))?;
        let arm = &mut self.arms[id.0].runs;
        arm.records.push(record);
        arm.errored += usize::from(run.ending == Ending::Errored);
        arm.cancelled += usize::from(run.ending == Ending::Cancelled);
        arm.usage.merge(run.usage.into());
        Ok(id)
    }

    pub(crate) fn add_treatment(&mut self, arm: ArmId, has_acted: bool) {
        self.arms[arm.0].runs.treated.merge(Treated { acted: has_acted.into(), runs: 1 });
    }

    pub(crate) fn add_aside(&mut self, arm: ArmId, aside: Aside, usage: Usage) {
        if usage != Usage::default() {
            self.arms[arm.0].runs.asides.entry(aside).or_default().merge(usage.into());
        }
    }

    fn record(&mut self, run: &Run, line: u64) -> Result<Record, String> {
        self.count += 1;
        if self.count > MAX_RUNS {
            return Err(format!("there are more runs than the limit of {MAX_RUNS}"));
        }
        let range = self.range;
        let admit = |score| {
            range.admit(score).ok_or_else(|| {
                format!(
                    "the score {score} is not from {range}; give the scores' bounds with --range"
                )
            })
        };
        match run.usage {
            Usage { cost: Some(cost), .. } if !(0.0..=MAX_COST).contains(&cost) => {
                Err(format!("the cost {cost} is not from 0 to {MAX_COST:e}"))
            }
            Usage { input: Some(input), cached: Some(cached), .. } if cached > input => {
                Err(format!(
                    "{cached} cached tokens are more than the {input} input tokens, which must include them"
                ))
            }
            usage => Ok(Record {
                task: self.tasks.number("task", run.task)?,
                trial: run.trial.map_or(Ok(NO_TRIAL), |t| self.trials.number("trial", t))?,
                file: self.files.len() as u32 - 1,
                line: u32::try_from(line).unwrap_or(u32::MAX),
                score: run.score.map_or(Ok(f64::NAN), admit)?,
                cost: usage.cost.unwrap_or(f64::NAN),
            }),
        }
    }

    fn error(&self, line: u64, cause: impl Display) -> Error {
        Error::at_line(&self.files[self.files.len() - 1], line, cause)
    }

    pub(crate) fn finish(mut self) -> Result<Runs, Error> {
        let mut arms = self.merged_arms();
        if arms.len() > MAX_ARMS {
            return Err(Error::Question(too_many_arms()));
        }
        let (tasks, places) = std::mem::take(&mut self.tasks).sorted();
        let sort = |arm: &mut ArmRuns| {
            arm.records.iter_mut().for_each(|run| run.task = places[run.task as usize]);
            arm.records
                .sort_unstable_by_key(|run| u64::from(run.task) << 32 | u64::from(run.trial));
            self.refuse_repeats(arm, &tasks)?;
            for cell in arm.records.chunk_by_mut(|a, b| a.task == b.task) {
                cell.sort_unstable_by_key(|run| (run.score.to_bits(), run.cost.to_bits()));
            }
            Ok(())
        };
        if let Some(error) = arms.par_iter_mut().find_map_first(|arm| sort(arm).err()) {
            return Err(error);
        }
        Ok(Runs {
            range: self.range,
            arms,
            tasks,
            notes: self.notes,
            guessed_score: self.guessed_score,
            experiments: Vec::new(),
        })
    }

    fn merged_arms(&mut self) -> Vec<ArmRuns> {
        let mut found = std::mem::take(&mut self.arms);
        for source in found.chunk_by_mut(|a, b| a.source == b.source) {
            match (self.labels.get(source[0].source).and_then(Option::as_ref), source) {
                (Some(label), [only]) => {
                    (only.runs.name, only.setup) = (label.clone(), String::new())
                }
                (Some(label), several) => {
                    several
                        .iter_mut()
                        .for_each(|arm| arm.runs.name.insert_str(0, &format!("{label}/")));
                }
                (None, _) => {}
            }
        }
        let mut setups: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for arm in &found {
            setups.entry(arm.runs.name.clone()).or_default().insert(arm.setup.clone());
        }
        let mut merged: BTreeMap<String, ArmRuns> = BTreeMap::new();
        for Found { mut runs, source, setup, file } in found {
            if setups[&runs.name].len() > 1 {
                runs.name = format!("{} #{}", runs.name, hex::encode(&Sha256::digest(setup)[..3]));
                let note =
                    format!("its settings differ from a namesake's, so it is `{}`", runs.name);
                self.note(&self.files[file].clone(), note);
            }
            let arm = merged.entry(runs.name.clone()).or_default();
            arm.is_in_first_path |= source == 0;
            arm.absorb(runs);
        }
        merged.into_values().collect()
    }

    fn refuse_repeats(&self, arm: &ArmRuns, tasks: &[CompactString]) -> Result<(), Error> {
        let is_repeat =
            |[a, b]: &&[Record; 2]| (a.task, a.trial) == (b.task, b.trial) && a.trial != NO_TRIAL;
        let Some(mut pair) = arm.records.array_windows().find(is_repeat).copied() else {
            return Ok(());
        };
        pair.sort_by_key(|run| (run.file, run.line));
        let [first, again] = pair;
        let advice = if first.file == again.file {
            ""
        } else {
            "; if they are two arms, name each with NAME=PATH"
        };
        let cause = format!(
            "this repeats the run at {}, line {} (arm `{}`, task `{}`, trial `{}`){advice}",
            self.files[first.file as usize].display(),
            first.line,
            arm.name,
            tasks[first.task as usize],
            self.trials.name(first.trial),
        );
        Err(Error::at_line(&self.files[again.file as usize], again.line.into(), cause))
    }
}

impl ArmRuns {
    fn absorb(&mut self, mut other: Self) {
        self.name = other.name;
        if self.records.len() < other.records.len() {
            std::mem::swap(&mut self.records, &mut other.records);
        }
        self.records.append(&mut other.records);
        self.errored += other.errored;
        self.cancelled += other.cancelled;
        self.treated.merge(other.treated);
        self.usage.merge(other.usage);
        for (aside, totals) in other.asides {
            self.asides.entry(aside).or_default().merge(totals);
        }
    }
}

fn too_many_arms() -> String {
    format!("there are more arms than the limit of {MAX_ARMS}")
}
