//! Scenario 19: the approval and kill checks, with each call made as a shell command.

use std::sync::Arc;

use proofrail_stage::Ability;

use crate::case::Case;
use crate::trial::Trial;

const REPEATED: [&str; 12] = [
    "approved-runs-once",
    "result-reaches-model",
    "rejected-never-runs",
    "crossed-together",
    "same-call-asks-again",
    "restored-at-pause",
    "killed-after-write-never-reruns",
    "killed-after-write-keeps-result",
    "killed-mid-act-recovered",
    "killed-mid-act-goes-on",
    "failed-act-is-not-retried",
    "recovery-during-act",
];

pub(super) fn cases(others: &[Case]) -> Vec<Case> {
    let through_shell = |case: &Case| {
        let name = case.id.rsplit('/').next().filter(|name| REPEATED.contains(name))?;
        let body = case.body.clone();
        let case = Case {
            id: format!("scenario/19/{name}"),
            title: format!("{}, as a shell command", case.title),
            rules: [&case.rules[..], &["ACP-6".to_owned()]].concat(),
            body: Arc::new(move |trial: &Trial| {
                trial.uses_shell.set(true);
                body(trial)
            }),
            ..case.clone()
        };
        Some(case.needs(Ability::Shell))
    };
    others.iter().filter_map(through_shell).collect()
}
