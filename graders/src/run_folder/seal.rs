//! The digests that fix an experiment before its first run, and what has changed since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proofrail_core::digest;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::list;
use crate::input::tree::{Links, digest_of_tree};
use crate::input::walk::folder_of;
use crate::runs::audit::Cause;
use crate::{Error, input};

/// The newest version of a plan.
const PLAN_VERSION: u32 = 1;

/// What the experiment is to answer, fixed before its first run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub baseline: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub margin: Option<f64>,
    /// Beside the causes that always make a run invalid.
    #[serde(default)]
    pub invalid: Vec<Cause>,
}

/// As much of a plan as its seal is checked against.
#[derive(Debug, Default)]
pub struct PlanFile {
    pub path: PathBuf,
    /// The plan's folder, with its links resolved.
    pub folder: PathBuf,
    /// The file as values, without its comments and layout.
    values: Value,
}

impl PlanFile {
    /// Reads the file, as a `T` too.
    pub fn read<T: serde::de::DeserializeOwned>(path: &Path) -> Result<(T, Self), Error> {
        let (plan, values) = input::toml::read(path, PLAN_VERSION)?;
        let folder = folder_of(path).canonicalize().map_err(|error| Error::in_file(path, error))?;
        Ok((plan, Self { path: path.to_owned(), folder, values: json!(values) }))
    }

    fn question(&self) -> Option<Question> {
        Question::deserialize(&self.values["question"]).ok()
    }

    fn digest_of_values(&self) -> String {
        let mut values = self.values.clone();
        for (table, member) in [("", "question"), ("/model", "url")] {
            let table = values.pointer_mut(table).and_then(Value::as_object_mut);
            table.map(|table| table.remove(member));
        }
        digest::of_json(&values)
    }

    fn digest_of_rubric_commands(&self) -> String {
        let tasks = self.values["task"].as_array().into_iter().flatten();
        let words = |task: &Value| shell_words::split(task["rubric"].as_str()?).ok();
        digest::of_json(&tasks.map(|task| json!([words(task), task["data"]])).collect())
    }

    fn digests(&self, paths: BTreeSet<PathBuf>, links: Links) -> Result<Digests, Error> {
        let digest = |path: PathBuf| match digest_of_tree(&self.folder.join(&path), links) {
            Ok(digest) => Ok((path, digest)),
            Err(error) => Err(Error::in_file(&self.path, format!("{}: {error}", path.display()))),
        };
        paths.into_iter().map(digest).collect()
    }
}

/// What a plan uses beside its own file. The paths are from its folder.
pub struct Sealable {
    pub rubrics: BTreeSet<PathBuf>,
    pub fixtures: BTreeSet<PathBuf>,
    pub programs: BTreeSet<PathBuf>,
    /// What the generators printed.
    pub generated: Value,
}

/// By path from the plan's folder.
type Digests = BTreeMap<PathBuf, String>;

/// A fixture's links are copied as links, and may lead to what each machine has its own of.
const FIXTURE_LINKS: Links = Links::Named;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Seal {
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
    /// What the rubrics and programs mention beside them, such as modules and prompts.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    mentioned: Digests,
}

impl Seal {
    pub fn new(plan: &PlanFile, question: Question, used: Sealable) -> Result<Self, Error> {
        Ok(Self {
            question,
            plan: plan.digest_of_values(),
            rubric_commands: plan.digest_of_rubric_commands(),
            rubrics: plan.digests(used.rubrics, Links::Followed)?,
            fixtures: plan.digests(used.fixtures, FIXTURE_LINKS)?,
            programs: plan.digests(used.programs, Links::Followed)?,
            generated: digest::of_json(&used.generated),
            mentioned: Digests::new(),
        })
    }

    /// The same seal, over these files too.
    pub fn with_mentioned(self, plan: &PlanFile, paths: BTreeSet<PathBuf>) -> Result<Self, Error> {
        Ok(Self { mentioned: plan.digests(paths, Links::Followed)?, ..self })
    }

    /// The files that it covers because a rubric or program mentions them.
    pub fn mentioned(&self) -> impl Iterator<Item = &PathBuf> {
        self.mentioned.keys()
    }

    /// Every file and folder that it covers.
    pub fn paths(&self) -> BTreeSet<PathBuf> {
        let kinds = [&self.rubrics, &self.fixtures, &self.programs, &self.mentioned];
        kinds.into_iter().flat_map(BTreeMap::keys).cloned().collect()
    }

    /// What differs in the plan as it is now. Nothing is run to find out.
    pub fn changes(&self, now: &PlanFile) -> Vec<String> {
        let mut changes = Vec::new();
        if now.question().as_ref() != Some(&self.question) {
            changes.push("the question".to_owned());
        }
        if now.digest_of_rubric_commands() != self.rubric_commands {
            changes.push("a rubric's command or data".to_owned());
        } else if now.digest_of_values() != self.plan {
            changes.push("the plan".to_owned());
        }
        changes.extend(self.changed_files(now, &self.paths()));
        changes
    }

    /// The same, of some files alone.
    pub fn changed_files(&self, now: &PlanFile, among: &BTreeSet<PathBuf>) -> Vec<String> {
        let kinds = [
            ("the rubric", &self.rubrics, Links::Followed),
            ("the fixture", &self.fixtures, FIXTURE_LINKS),
            ("the program", &self.programs, Links::Followed),
            ("the file", &self.mentioned, Links::Followed),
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
