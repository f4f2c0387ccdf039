//! Tasks that a log declares to be alike, such as the questions on one passage.

use std::collections::BTreeMap;

use compact_str::CompactString;

use super::attributes::{Attribute, Mark};
use crate::Error;
use crate::error::{list, quoted};

#[derive(Debug, Clone)]
pub(crate) struct Clusters {
    /// The keys or columns that declare them.
    pub name: String,
    /// For each task, the first task of its cluster. A task with no cluster is one of its own.
    of_task: Vec<u32>,
}

impl Clusters {
    /// Each attribute comes with the marks of all arms, sorted and without repeats.
    pub(super) fn new(
        declared: &[(&Attribute, Vec<Mark>)],
        tasks: &[CompactString],
    ) -> Result<Option<Self>, Error> {
        if declared.iter().all(|(_, marks)| marks.is_empty()) {
            return Ok(None);
        }
        let mut of_task: Vec<Option<u32>> = vec![None; tasks.len()];
        let mut firsts = BTreeMap::new();
        for (attribute, marks) in declared {
            for mark in marks {
                let first = *firsts.entry((&attribute.name, mark.value)).or_insert(mark.task);
                if of_task[mark.task as usize].replace(first).is_some() {
                    let cause = format!(
                        "the task {} is in two clusters by {}; --ignore-column NAME leaves one out",
                        quoted(&tasks[mark.task as usize]),
                        list(declared.iter().map(|(attribute, _)| &attribute.name)),
                    );
                    return Err(Error::in_file(&attribute.path, cause));
                }
            }
        }
        let names: Vec<&str> = declared.iter().map(|(it, _)| it.name.as_str()).collect();
        let of_task = of_task.into_iter().zip(0..).map(|(first, own)| first.unwrap_or(own));
        Ok(Some(Self { name: names.join(", "), of_task: of_task.collect() }))
    }

    /// Gathers a figure of each task by cluster.
    pub(crate) fn gather<T>(&self, figures: impl Iterator<Item = (usize, T)>) -> Vec<Vec<T>> {
        let mut clusters = BTreeMap::<u32, Vec<T>>::new();
        for (task, figure) in figures {
            clusters.entry(self.of_task[task]).or_default().push(figure);
        }
        clusters.into_values().collect()
    }
}
