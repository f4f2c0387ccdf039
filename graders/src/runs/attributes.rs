//! What logs say of a run beside its arm, task and score, kept to check that like is pooled and
//! compared with like.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use compact_str::CompactString;
use foldhash::fast::RandomState;
use foldhash::quality::FixedState;
use indexmap::IndexMap;

/// A column of unknown meaning with more values than this is a measurement, and no setting.
const MAX_LEVELS: usize = 64;
const MAX_SHOWN_CHARS: usize = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    /// Runs that differ in it are no repeats of each other.
    Setting,
    /// As a setting, and its value is the name of the score.
    Metric,
    /// It is taken for a setting if the runs were laid out by it.
    Unknown,
    /// It is part of the task, so two arms must agree on it.
    Condition,
    /// Tasks that share it are one observation.
    Cluster,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct AttributeId(usize);

#[derive(Debug, Clone)]
pub(crate) struct Attribute {
    pub name: String,
    pub role: Role,
    /// The first file that has it.
    pub path: PathBuf,
    /// The start of each value, by the hash of the whole.
    values: IndexMap<u64, CompactString, RandomState>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Attributes(IndexMap<(String, Role), Attribute, RandomState>);

/// One run's value of one attribute.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mark {
    pub task: u32,
    pub value: u32,
}

impl Attributes {
    pub(super) fn id(&mut self, name: &str, role: Role, path: &Path) -> AttributeId {
        let entry = self.0.entry((name.to_lowercase(), role));
        let id = AttributeId(entry.index());
        entry.or_insert_with(|| Attribute {
            name: name.to_owned(),
            role,
            path: path.to_owned(),
            values: IndexMap::default(),
        });
        id
    }

    /// The number of a value, unless the attribute has turned out to be a measurement.
    pub(super) fn number(&mut self, id: AttributeId, value: &str) -> Option<u32> {
        let attribute = &mut self.0[id.0];
        if attribute.is_measurement() {
            return None;
        }
        let entry = attribute.values.entry(FixedState::default().hash_one(value));
        let number = entry.index() as u32;
        entry.or_insert_with(|| value.chars().take(MAX_SHOWN_CHARS).collect());
        Some(number)
    }

    pub(crate) fn get(&self, id: AttributeId) -> &Attribute {
        &self.0[id.0]
    }

    /// In the order of their names, so that the order of the files cannot reach a message.
    pub(crate) fn with_role(&self, roles: &[Role]) -> Vec<(AttributeId, &Attribute)> {
        let all = self.0.values().enumerate().map(|(id, attribute)| (AttributeId(id), attribute));
        let mut found: Vec<_> = all.filter(|(_, it)| roles.contains(&it.role)).collect();
        found.sort_by_key(|(_, attribute)| &attribute.name);
        found
    }
}

impl Attribute {
    fn is_measurement(&self) -> bool {
        self.role == Role::Unknown && self.values.len() > MAX_LEVELS
    }

    /// Whether any two runs can differ in it in a way that matters.
    pub(super) fn can_differ(&self) -> bool {
        self.role == Role::Cluster || self.values.len() > 1 && !self.is_measurement()
    }

    pub(crate) fn values_of(&self, marks: &[Mark]) -> BTreeSet<&str> {
        marks.iter().map(|mark| self.values[mark.value as usize].as_str()).collect()
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &str> {
        self.values.values().map(CompactString::as_str)
    }

    /// The marks of a task whose runs it shows to be no repeats. `marks` are one arm's, sorted.
    pub(super) fn mixed_task<'a>(&self, marks: &'a [Mark]) -> Option<&'a [Mark]> {
        match self.role {
            Role::Setting | Role::Metric => by_task(marks).find(|task| is_mixed(task)),
            Role::Unknown => laid_out(marks),
            Role::Condition | Role::Cluster => None,
        }
    }
}

pub(crate) fn by_task(marks: &[Mark]) -> impl Iterator<Item = &[Mark]> {
    marks.chunk_by(|a, b| a.task == b.task)
}

fn is_mixed(task: &[Mark]) -> bool {
    task[0].value != task[task.len() - 1].value
}

/// An outcome falls on runs by chance. A setting is dealt out: task after task gets the same
/// values, equally often. Tasks that lost a run are judged apart, by their number of runs.
fn laid_out(marks: &[Mark]) -> Option<&[Mark]> {
    let repeated: Vec<&[Mark]> = by_task(marks).filter(|task| task.len() > 1).collect();
    if let [only] = repeated[..] {
        // With nothing to compare, a value that recurs is the only sign.
        let recurs = only.chunk_by(|a, b| a == b).all(|alike| alike.len() > 1);
        return (is_mixed(only) && recurs).then_some(only);
    }
    let mut of_size = BTreeMap::<usize, usize>::new();
    let mut layouts = BTreeMap::<Vec<u32>, (usize, &[Mark])>::new();
    for &task in &repeated {
        *of_size.entry(task.len()).or_default() += 1;
        if is_mixed(task) {
            let values = task.iter().map(|mark| mark.value).collect();
            layouts.entry(values).or_insert((0, task)).0 += 1;
        }
    }
    let is_dealt = |&(tasks, task): &(usize, &[Mark])| {
        tasks > 1 && 10 * tasks >= 9 * of_size[&task.len()] && 10 * tasks >= repeated.len()
    };
    layouts.into_values().filter(is_dealt).map(|(_, task)| task).min_by_key(|task| task[0].task)
}
