//! Which files a plan uses, and so seals.

use std::collections::BTreeSet;
use std::path::PathBuf;

use proofrail_graders::Error;
use proofrail_graders::run_folder::{Seal, Sealable};
use serde_json::Value;

use crate::arm::Arm;
use crate::plan::Plan;
use crate::process::Words;
use crate::task::Task;

pub(crate) fn of(
    plan: &Plan,
    tasks: &[Task],
    generated: &[(&Words, Value)],
) -> Result<Seal, Error> {
    let named = |words: &Words| -> Vec<PathBuf> {
        words.plan_paths().filter(|path| plan.file.folder.join(path).is_file()).collect()
    };
    let rubrics =
        tasks.iter().flat_map(|task| [named(&task.rubric), task.rubric_files.clone()].concat());
    let solutions = tasks.iter().flat_map(|task| &task.solutions).map(|solution| &solution.folder);
    let fixtures = tasks.iter().map(|task| &task.fixture).chain(solutions).flatten().cloned();
    let arms = plan.arms.iter().flat_map(|arm| arm.adapter.iter().chain(&arm.command));
    let (generators, generated): (Vec<_>, Vec<_>) = generated.iter().cloned().unzip();
    let used = Sealable {
        rubrics: rubrics.collect(),
        fixtures: fixtures.collect(),
        programs: generators.into_iter().chain(arms).flat_map(named).collect(),
        generated: generated.into(),
    };
    Seal::new(&plan.file, plan.question.clone(), used)
}

/// The files that one run uses.
pub(crate) fn used_by(arm: &Arm, task: &Task) -> BTreeSet<PathBuf> {
    let commands = arm.adapter.iter().chain(&arm.command).chain([&task.rubric]);
    let mut used: BTreeSet<PathBuf> = commands.flat_map(Words::plan_paths).collect();
    used.extend(task.rubric_files.iter().chain(&task.fixture).cloned());
    used
}
