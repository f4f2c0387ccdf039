//! tau-bench: an array of runs, with the model in the file's name alone and no usage.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::digest::Digest;
use super::flat::Id;
use super::session::Import;
use crate::input::Contents;
use crate::input::json::{self, Located};
use crate::{Ending, Error, Run};

#[derive(Deserialize)]
struct Attempt {
    task_id: Id,
    trial: Option<Id>,
    reward: Option<f64>,
    info: Info,
}

#[derive(Deserialize)]
struct Info {
    error: Option<IgnoredAny>,
    /// Every domain numbers its tasks from 0, so only this tells them apart.
    task: Option<Digest>,
}

pub(super) fn read(import: &mut Import, path: &Path, contents: Contents) -> Result<(), Error> {
    let arm = import.arm_of_file(path);
    import.pick("tau-bench", &["reward"], (path, 1));
    json::each_item(path, contents.into_reader(), |Located { line, value }| {
        let Attempt { task_id, trial, reward, info } = value;
        let mut run = Run::new(&arm, &task_id.0, reward);
        run.trial = trial.as_ref().map(|trial| trial.0.as_str());
        if info.error.is_some() {
            // A crash is written with a reward of 0 that nothing judged.
            (run.score, run.ending) = (None, Ending::Errored);
        }
        let arm = import.runs.add(&run, "", line)?;
        if let Some(task) = info.task {
            import.runs.add_condition(arm, "task definition", task);
        }
        Ok(())
    })
}
