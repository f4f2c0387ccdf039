//! Experiments: a plan's arms on its tasks, against a real model, into a folder that can be graded.
//!
//! Use them as `proofrail run`. The items here are public only for that binary and the benchmarks,
//! and no release promises them.

mod attempt;
mod endpoint;
mod folder;
mod person;
mod plan;
mod player;
mod process;
mod proxy;
mod record;
pub(crate) mod review;
mod rubric;
mod runner;
mod schedule;
mod seal;
mod stage;
mod starter;
mod task;
mod wire;

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use serde_json::Value;

use self::folder::{Fixed, Folder};
pub(crate) use self::folder::{is_run_folder, refuse_part_of_run_folder};
use self::plan::Plan;
use self::process::{Room, Words};
pub use self::record::{Cause, RunId};
pub use self::rubric::Qualified;
pub use self::runner::{Finished, Options, Runner, Tally};
pub use self::schedule::Shard;
use self::seal::Seal;
pub use self::starter::write_starter;
use self::task::Task;
use crate::Error;
use crate::error::{list, quoted};

const MAX_RUNS: usize = 1_000_000;
const GENERATOR_TIMEOUT: Duration = Duration::from_secs(600);

/// A plan that is sound, with its tasks generated.
pub struct Experiment {
    plan: Plan,
    tasks: Vec<Task>,
    seal: Seal,
    /// The variables that commands inherit.
    passed: Vec<(String, String)>,
}

impl Experiment {
    /// Reads a plan, and keeps the tasks whose names start with one of `only`, or else all.
    pub fn load(path: &Path, only: &[String]) -> Result<Self, Error> {
        hide_own_environment();
        let plan = Plan::read(path)?;
        let passed = passed_variables(&plan)?;
        let (mut tasks, mut generated) = (plan.tasks.clone(), Vec::new());
        let is_wanted =
            |task: &Task| only.is_empty() || only.iter().any(|start| task.name.starts_with(start));
        for words in &plan.generate {
            let failed = |cause| {
                plan.fault(format_args!("the generator {} {cause}", quoted(words.0.join(" "))))
            };
            let printed = generate(&plan, words, &passed).map_err(failed)?;
            let more: Vec<Task> = serde_path_to_error::deserialize(&printed)
                .map_err(|error| failed(format!("printed no list of tasks: {error}")))?;
            generated.extend(more.iter().any(is_wanted).then_some((words, printed)));
            tasks.extend(more);
        }
        let names: Vec<String> = tasks.iter().map(|task| task.name.clone()).collect();
        plan::check_names("task", names.iter().map(String::as_str))
            .map_err(|cause| plan.fault(cause))?;
        if let Some(start) =
            only.iter().find(|start| !names.iter().any(|name| name.starts_with(*start)))
        {
            return Err(plan.fault(format_args!(
                "no task's name starts with {}; they are {}",
                quoted(start),
                list(&names)
            )));
        }
        tasks.retain(is_wanted);
        for task in &tasks {
            task.check(&plan.arms)
                .map_err(|cause| plan.fault(format_args!("task `{}`: {cause}", task.name)))?;
        }
        let experiment = Self { seal: Seal::of(&plan, &tasks, &generated)?, plan, tasks, passed };
        if experiment.runs() > MAX_RUNS {
            return Err(experiment
                .plan
                .fault(format_args!("it has more runs than the limit of {MAX_RUNS}")));
        }
        Ok(experiment)
    }

    /// How many runs it has.
    pub fn runs(&self) -> usize {
        self.fixed(String::new()).planned()
    }

    /// Tries each task's rubric on doing nothing and on the task's solutions.
    pub fn qualify_rubrics(&self) -> Result<Vec<Qualified>, Error> {
        let qualify = |task: &Task| {
            let failed = |cause| {
                self.plan
                    .fault(format_args!("the rubric of `{}` does not qualify: {cause}", task.name))
            };
            self.qualify(task).map_err(failed)
        };
        self.tasks.par_iter().map(qualify).collect::<Vec<_>>().into_iter().collect()
    }

    fn fixed(&self, model: String) -> Fixed {
        Fixed {
            model,
            seed: self.plan.seed,
            trials: self.plan.trials.get(),
            arms: self.plan.arms.iter().map(|arm| arm.name.clone()).collect(),
            tasks: self.tasks.iter().map(|task| task.name.clone()).collect(),
            seal: self.seal.clone(),
        }
    }

    /// A run folder inside a fixture would hand each run the results of those before it.
    fn refuse_to_hold(&self, folder: &Folder) -> Result<(), Error> {
        let out = std::path::absolute(&folder.0).map_err(|error| folder.fault(error))?;
        let out = out.ancestors().find_map(|start| start.canonicalize().ok()).unwrap_or_default();
        let mut fixtures = self
            .tasks
            .iter()
            .filter_map(|task| self.plan.folder.join(task.fixture.as_ref()?).canonicalize().ok());
        if fixtures.any(|fixture| out.starts_with(fixture)) {
            Err(folder.fault("it is inside a fixture"))
        } else {
            Ok(())
        }
    }

    fn room(&self) -> io::Result<Room> {
        Room::new(&self.plan.folder, &self.passed)
    }
}

fn generate(plan: &Plan, words: &Words, passed: &[(String, String)]) -> Result<Value, String> {
    let run = || {
        let (room, started) = (Room::new(&plan.folder, passed)?, Instant::now());
        room.run(&room.filled([words]), &plan.seed_variable(), "", || {
            started.elapsed() > GENERATOR_TIMEOUT
        })
    };
    let ended = run().map_err(|error| format!("cannot be run: {error}"))?;
    let read =
        || serde_json::from_str(&ended.output).map_err(|error| format!("printed no JSON: {error}"));
    ended.failure.clone().map_or_else(read, Err)
}

fn passed_variables(plan: &Plan) -> Result<Vec<(String, String)>, Error> {
    let names = plan.pass_env.iter().map(String::as_str).chain(["PATH"]);
    let passed: Vec<_> =
        names.filter_map(|name| Some((name.to_owned(), variable(name)?))).collect();
    let key = variable(&plan.model.key_env).filter(|key| endpoint::is_secret(key));
    let given = passed
        .iter()
        .map(|(name, value)| (name, value))
        .chain(plan.arms.iter().flat_map(|arm| &arm.env));
    match given.into_iter().find(|(_, value)| key.as_ref().is_some_and(|key| value.contains(key))) {
        Some((name, _)) => {
            Err(plan
                .fault(format_args!("the variable {name} holds the key, which no command may get")))
        }
        None => Ok(passed),
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Otherwise any command of this user's could read the key in `/proc`.
fn hide_own_environment() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}
