//! The digests that fix an experiment before its first run, and what has changed since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use proofrail_core::digest;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::plan::{Arm, Plan, Question};
use super::process::Words;
use super::task::Task;
use crate::Error;
use crate::error::list;
use crate::input::tree::{Links, digest_of_tree};

/// By path from the plan's folder.
type Digests = BTreeMap<PathBuf, String>;

/// A fixture's links are copied as links, and may lead to what each machine has its own of.
const FIXTURE_LINKS: Links = Links::Named;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Seal {
    pub question: Question,
    /// Of the plan's values, less the question and the endpoint's address.
    plan: String,
    /// Of the rubric commands and data that the plan itself holds.
    rubric_commands: String,
    rubrics: Digests,
    /// With the solutions' folders.
    fixtures: Digests,
    /// What the generators' and the arms' commands name.
    programs: Digests,
    /// Of what the generators printed.
    generated: String,
}

impl Seal {
    pub(super) fn of(
        plan: &Plan,
        tasks: &[Task],
        generated: &[(&Words, Value)],
    ) -> Result<Self, Error> {
        let named = |words: &Words| -> Vec<PathBuf> {
            words.plan_paths().filter(|path| plan.folder.join(path).is_file()).collect()
        };
        let rubrics =
            tasks.iter().flat_map(|task| [named(&task.rubric), task.rubric_files.clone()].concat());
        let solutions =
            tasks.iter().flat_map(|task| &task.solutions).map(|solution| &solution.folder);
        let fixtures = tasks.iter().map(|task| &task.fixture).chain(solutions).flatten().cloned();
        let arms = plan.arms.iter().flat_map(|arm| arm.adapter.iter().chain(&arm.command));
        let (values, rubric_commands) = digests_of_values(plan);
        let (generators, generated): (Vec<_>, Vec<_>) = generated.iter().cloned().unzip();
        Ok(Self {
            question: plan.question.clone(),
            plan: values,
            rubric_commands,
            rubrics: digests(plan, rubrics, Links::Followed)?,
            fixtures: digests(plan, fixtures, FIXTURE_LINKS)?,
            programs: digests(
                plan,
                generators.into_iter().chain(arms).flat_map(named),
                Links::Followed,
            )?,
            generated: digest::of_json(&json!(generated)),
        })
    }

    /// What differs in the plan as it is now. Nothing is run to find out.
    pub(super) fn changes(&self, now: &Plan) -> Vec<String> {
        let (values, rubric_commands) = digests_of_values(now);
        let mut changes = Vec::new();
        changes.extend((now.question != self.question).then(|| "the question".to_owned()));
        if rubric_commands != self.rubric_commands {
            changes.push("a rubric's command or data".to_owned());
        } else if values != self.plan {
            changes.push("the plan".to_owned());
        }
        let sealed = self.rubrics.keys().chain(self.fixtures.keys()).chain(self.programs.keys());
        changes.extend(self.changed_files(now, &sealed.cloned().collect()));
        changes
    }

    /// The same, of the files that one run uses.
    pub(super) fn changes_for(&self, plan: &Plan, arm: &Arm, task: &Task) -> Vec<String> {
        let commands = arm.adapter.iter().chain(&arm.command).chain([&task.rubric]);
        let mut used: BTreeSet<PathBuf> = commands.flat_map(Words::plan_paths).collect();
        used.extend(task.rubric_files.iter().chain(&task.fixture).cloned());
        self.changed_files(plan, &used)
    }

    fn changed_files(&self, now: &Plan, among: &BTreeSet<PathBuf>) -> Vec<String> {
        let kinds = [
            ("the rubric", &self.rubrics, Links::Followed),
            ("the fixture", &self.fixtures, FIXTURE_LINKS),
            ("the program", &self.programs, Links::Followed),
        ];
        let changed = kinds.into_iter().filter_map(|(what, then, links)| {
            let differs = |(path, digest): &(&PathBuf, &String)| {
                digest_of_tree(&now.folder.join(path), links).ok().as_ref() != Some(digest)
            };
            let sealed = among.iter().filter_map(|path| then.get_key_value(path));
            let paths = list(sealed.filter(differs).map(|(path, _)| path.display()));
            (!paths.is_empty()).then(|| format!("{what} {paths}"))
        });
        changed.collect()
    }
}

fn digests_of_values(plan: &Plan) -> (String, String) {
    let mut values = json!(plan.values);
    for (table, member) in [("", "question"), ("/model", "url")] {
        values.pointer_mut(table).and_then(Value::as_object_mut).map(|table| table.remove(member));
    }
    let rubrics: Value = plan.tasks.iter().map(|task| json!([task.rubric.0, task.data])).collect();
    (digest::of_json(&values), digest::of_json(&rubrics))
}

fn digests(
    plan: &Plan,
    paths: impl Iterator<Item = PathBuf>,
    links: Links,
) -> Result<Digests, Error> {
    let digest = |path: PathBuf| match digest_of_tree(&plan.folder.join(&path), links) {
        Ok(digest) => Ok((path, digest)),
        Err(error) => Err(plan.fault(format_args!("{}: {error}", path.display()))),
    };
    paths.collect::<BTreeSet<_>>().into_iter().map(digest).collect()
}
