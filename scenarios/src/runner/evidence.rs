//! What is kept of a failed case: its whole exchange, its workspace and its timeline.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use proofrail_render::paths::without_machine_paths;
use proofrail_render::scrub::Scrubber;
use proofrail_stage::process::copy_tree;

use crate::report::Failure;
use crate::report::timeline::{self, Timeline};
use crate::trial::Trial;

const EXCHANGE_FILE: &str = "exchange.txt";

/// Removes what an earlier run kept in a case's folder, which would now mislead.
pub(crate) fn discard(folder: &Path) -> io::Result<()> {
    if folder.join(EXCHANGE_FILE).is_file() { fs::remove_dir_all(folder) } else { Ok(()) }
}

pub(crate) fn keep(folder: &Path, scratch: &Path, exchange: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::write(folder.join(EXCHANGE_FILE), exchange)?;
    copy_tree(scratch, folder)
}

/// From the journal of an agent's case, or else from the exchange.
pub(crate) fn timeline(trial: &Trial, exchange: &str, failure: &Failure) -> Option<Arc<Timeline>> {
    let scrubber = Scrubber::of_this_process();
    let clean = |text: &str| scrubber.scrub(&without_machine_paths(text, Some(trial.scratch())));
    let timeline = match trial.journal() {
        Some(journal) => {
            let expected = failure.expected.as_deref().unwrap_or_default();
            let complaint = format!("{} {expected}", failure.message);
            let events = timeline::in_own_terms(journal.events(), trial.trace());
            timeline::of_journal(&events, trial.marked(), &complaint, &clean)
        }
        None => timeline::of_exchange(exchange, &clean),
    };
    timeline.map(Arc::new)
}
