//! The columns of a picture, and when each process is alive in its own.

use std::ops::RangeInclusive;

use crate::report::timeline::{Kind, Party, Timeline};

/// Further processes take the lanes of those that have ended.
const MAX_PROCESS_LANES: usize = 4;

pub(super) struct Lanes<'a> {
    /// The parties of each column.
    pub columns: Vec<Vec<&'a Party>>,
    /// Each process's column, and the numbers of the steps that it lives through.
    lives: Vec<(usize, RangeInclusive<usize>)>,
}

impl<'a> Lanes<'a> {
    pub(super) fn of(timeline: &'a Timeline) -> Self {
        let mut processes = Vec::<(&Party, usize, usize)>::new();
        let mut is_of_port = false;
        for step in timeline.steps() {
            for party in step.place.parties() {
                is_of_port |= *party == Party::Harness;
                let end = if step.kind == Kind::Kill { step.number } else { usize::MAX };
                match processes.iter_mut().find(|(known, ..)| *known == party) {
                    Some((.., last)) => *last = end.min(*last),
                    None if matches!(party, Party::Process(_)) => {
                        processes.push((party, step.number, end));
                    }
                    None => {}
                }
            }
        }

        let mut columns = vec![vec![if is_of_port { &Party::Harness } else { &Party::User }]];
        let mut lives = Vec::<(usize, RangeInclusive<usize>)>::new();
        for (party, first, last) in processes {
            let column = if columns.len() <= MAX_PROCESS_LANES {
                columns.push(Vec::new());
                columns.len() - 1
            } else {
                let busy_until = |column: &usize| {
                    let own = lives.iter().filter(|(at, _)| at == column);
                    (own.map(|(_, life)| *life.end()).max(), columns[*column].len())
                };
                (1..columns.len()).min_by_key(busy_until).unwrap_or(1)
            };
            columns[column].push(party);
            lives.push((column, first..=last));
        }
        if !is_of_port {
            columns.extend([vec![&Party::Model], vec![&Party::Tools]]);
        }
        Self { columns, lives }
    }

    pub(super) fn column(&self, party: &Party) -> usize {
        self.columns.iter().position(|parties| parties.contains(&party)).unwrap_or(0)
    }

    /// Whether a column's heading does not say which process is meant.
    pub(super) fn are_shared(&self) -> bool {
        self.columns.iter().any(|parties| parties.len() > 1)
    }

    /// The columns of the processes that are alive all through these steps.
    pub(super) fn alive(&self, first: usize, last: usize) -> impl Iterator<Item = usize> {
        let is_alive =
            move |life: &RangeInclusive<usize>| life.contains(&first) && life.contains(&last);
        self.lives.iter().filter(move |(_, life)| is_alive(life)).map(|(column, _)| *column)
    }
}
