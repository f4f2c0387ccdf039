//! The scripted summariser, which is as good as what it is shown and no better.

use super::turn::Turn;
use crate::journal::ModelRequest;

const MAX_FACTS: usize = 9;

/// The marker of a planted fact, numbered from 1.
pub fn fact_marker(number: usize) -> String {
    format!("FACT{number}QZ")
}

/// A summary that holds exactly the planted facts in the request.
pub(super) fn faithful(request: &ModelRequest) -> Turn {
    let shown: Vec<_> = (1..=MAX_FACTS).map(fact_marker).filter(|it| request.holds(it)).collect();
    Turn::saying(&format!("Work goes on. The codes so far: {}.", shown.join(", ")))
}
