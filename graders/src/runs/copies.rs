//! Finds rows that were given twice, in tables that have no `trial` to tell them apart.

use std::collections::BTreeMap;

/// Fewer rows than this can start another file by chance.
const MIN_SHARED_START: usize = 8;

/// The rows of a file, or those under one of its headers.
#[derive(Default)]
struct Part {
    file: usize,
    /// The hash of each row, in order.
    rows: Vec<u64>,
    /// Its arms, until one has a second row. Files of one run an arm are often alike by chance.
    arms: Vec<usize>,
    repeats_an_arm: bool,
    task: u32,
    has_several_tasks: bool,
}

#[derive(Default)]
pub(super) struct Copies {
    parts: Vec<Part>,
    is_part_open: bool,
}

impl Copies {
    pub(super) fn end_part(&mut self) {
        self.is_part_open = false;
    }

    pub(super) fn add(&mut self, file: usize, arm: usize, task: u32, row: u64) {
        if !std::mem::replace(&mut self.is_part_open, true) {
            self.parts.push(Part { file, task, ..Part::default() });
        }
        let Some(part) = self.parts.last_mut() else { return };
        part.rows.push(row);
        part.has_several_tasks |= task != part.task;
        if !part.repeats_an_arm {
            part.repeats_an_arm = part.arms.contains(&arm);
            part.arms.push(arm);
        }
    }

    /// Pairs of files, of which the second holds all the rows of the first. They may be one file.
    pub(super) fn found(&self) -> Vec<[usize; 2]> {
        let parts = || self.parts.iter().filter(|part| part.repeats_an_arm);
        let mut found: Vec<_> =
            parts().filter(|part| part.is_doubled()).map(|part| [part.file; 2]).collect();
        // A sum of hashes is the same in any order of the rows.
        let mut wholes = BTreeMap::new();
        for part in parts() {
            let sum = part.rows.iter().fold(0_u64, |sum, row| sum.wrapping_add(*row));
            if let Some(first) = wholes.insert((part.rows.len(), sum), part) {
                found.push([first.file, part.file]);
            }
        }
        for part in parts().filter(|_| wholes.len() > 1) {
            let mut sum = 0_u64;
            for (row, count) in part.rows.iter().zip(1..part.rows.len()) {
                sum = sum.wrapping_add(*row);
                let earlier = wholes.get(&(count, sum)).filter(|_| count >= MIN_SHARED_START);
                let earlier = earlier.filter(|earlier| part.rows.starts_with(&earlier.rows));
                found.extend(earlier.map(|earlier| [earlier.file, part.file]));
            }
        }
        found
    }
}

impl Part {
    /// Whether the rows of one task are a long block, over again. With several tasks that is what
    /// a steady agent gives, and it changes no task's mean.
    fn is_doubled(&self) -> bool {
        let (rows, count) = (&self.rows, self.rows.len());
        let is_period = |&size: &usize| count % size == 0 && rows[size..] == rows[..count - size];
        !self.has_several_tasks
            && (1..=count / 2).find(is_period).is_some_and(|size| size >= MIN_SHARED_START)
    }
}
