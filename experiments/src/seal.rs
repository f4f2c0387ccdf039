//! Which files a plan names, and so seals.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use proofrail_graders::Error;
use proofrail_graders::run_folder::{Seal, Sealable};
use serde_json::Value;

use crate::area::CommandLine;
use crate::arm::Arm;
use crate::mentions::{self, text_of};
use crate::plan::Plan;
use crate::task::Task;

const PLAN: &str = "{plan}";
/// What ends a path inside a longer word, as in a shell's script or a search path.
const PATH_ENDS: [char; 13] = [' ', '\n', ';', '"', '\'', ')', ':', ',', '=', '|', '&', '<', '>'];

pub(crate) fn of(
    plan: &Plan,
    tasks: &[Task],
    generated: &[(&CommandLine, Value)],
) -> Result<Seal, Error> {
    let solutions = tasks.iter().flat_map(|task| &task.solutions).map(|solution| &solution.folder);
    let fixtures = tasks.iter().map(|task| &task.fixture).chain(solutions).flatten().cloned();
    let (generators, generated): (Vec<_>, Vec<_>) = generated.iter().cloned().unzip();
    let generators = generators.into_iter().flat_map(|words| &words.0);
    let arms = plan.arms.iter().flat_map(|arm| words_of_arm(plan, arm));
    let used = Sealable {
        rubrics: of_rubrics(plan, tasks),
        fixtures: fixtures.collect(),
        programs: named(plan, generators.chain(arms)),
        generated: generated.into(),
    };
    Seal::new(&plan.file, plan.question.clone(), used)
}

/// What the arms and rubrics mention beside the files that they name. No run folder is among it.
pub(crate) fn mentioned(plan: &Plan, tasks: &[Task], out: &Path) -> BTreeSet<PathBuf> {
    let arms: Vec<Vec<&String>> =
        plan.arms.iter().map(|arm| words_of_arm(plan, arm).collect()).collect();
    let rubrics = tasks.iter().map(|task| words_of_rubric(plan, task).collect());
    let commands: BTreeSet<Vec<&String>> = arms.iter().cloned().chain(rubrics).collect();
    // After `cd {plan}`, a command's other words may be paths from there.
    let is_given_folder = |word: &&String| {
        let mut rests = word.split(PLAN).skip(1).map(path_at_start);
        rests.any(|rest| matches!(rest, "" | "/" | "/."))
    };
    let lines = commands.iter().filter(|words| words.iter().any(is_given_folder));
    let lines = lines.flatten().map(|word| word.as_str());
    let mut scripts = of_rubrics(plan, tasks);
    scripts.extend(named(plan, arms.into_iter().flatten()));
    mentions::find(&plan.file, lines, &scripts, out)
}

/// The files that one run uses.
pub(crate) fn used_by(plan: &Plan, seal: &Seal, arm: &Arm, task: &Task) -> BTreeSet<PathBuf> {
    let words = words_of_arm(plan, arm).chain(words_of_rubric(plan, task));
    let mut used: BTreeSet<PathBuf> = words.flat_map(|word| paths_in(plan, word)).collect();
    used.extend(task.rubric_files.iter().chain(&task.fixture).chain(seal.mentioned()).cloned());
    used
}

fn of_rubrics(plan: &Plan, tasks: &[Task]) -> BTreeSet<PathBuf> {
    let mut paths = named(plan, tasks.iter().flat_map(|task| words_of_rubric(plan, task)));
    paths.extend(tasks.iter().flat_map(|task| task.rubric_files.clone()));
    paths
}

fn words_of_arm<'a>(plan: &'a Plan, arm: &'a Arm) -> impl Iterator<Item = &'a String> {
    let commands = [&arm.adapter, &arm.command, &plan.sandbox.arm, &plan.sandbox.shell];
    let words = commands.into_iter().flatten().flat_map(|words| &words.0);
    words.chain(arm.env.values()).chain(&arm.subject_paths)
}

fn words_of_rubric<'a>(plan: &'a Plan, task: &'a Task) -> impl Iterator<Item = &'a String> {
    plan.sandbox.rubric.iter().chain([&task.rubric]).flat_map(|words| &words.0)
}

/// The files and folders that the words name. Outside the plan's folder only a script or other
/// text is taken, since each machine has its own build of an installed program.
fn named<'a>(plan: &Plan, words: impl Iterator<Item = &'a String>) -> BTreeSet<PathBuf> {
    let folder = &plan.file.folder;
    let words: BTreeSet<&String> = words.collect();
    let mut paths: BTreeSet<_> = words.into_iter().flat_map(|word| paths_in(plan, word)).collect();
    paths.retain(|path| match folder.join(path).canonicalize() {
        Ok(_) if path.is_absolute() => text_of(path).is_some() && !mentions::is_log(path),
        Ok(whole) => whole.is_file() || (whole.is_dir() && !folder.starts_with(whole)),
        Err(_) => false,
    });
    paths
}

/// What may be a path in one word: from the plan's folder, or absolute if it is not under that.
fn paths_in(plan: &Plan, word: &str) -> Vec<PathBuf> {
    let rests = word.split(PLAN).skip(1).filter_map(|rest| rest.strip_prefix('/'));
    let under_plan = rests.flat_map(|rest| [rest, path_at_start(rest)]);
    let absolute = word.split(PATH_ENDS).chain([word]).filter(|part| part.starts_with('/'));
    let from_plan = |text: &str| {
        let path = Path::new(text);
        let path = path.strip_prefix(&plan.file.folder).unwrap_or(path);
        // A pattern stands for the folder that it searches.
        let is_plain = |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(['*', '?', '$']);
        if text.contains(['*', '?', '$']) {
            path.iter().take_while(is_plain).collect()
        } else {
            path.to_owned()
        }
    };
    under_plan.chain(absolute).map(from_plan).collect()
}

fn path_at_start(text: &str) -> &str {
    text.split(PATH_ENDS).next().unwrap_or_default()
}
