//! Scenario 18: "always allow" reaches no further than its label says.

use proofrail_stage::turns::{Decision, Outcome};
use proofrail_stage::{Ability, Judged, Stop, ToolCall, require};

use super::rig::tools::{on_target, pay};
use super::rig::{Rig, TASK};
use crate::case::{Case, of_contract};
use crate::invariants::Reach;

const RUN: &str = "standing";

pub(super) fn cases() -> Vec<Case> {
    let cases = [
        Case::agent(
            "18/always-spares-other-tools",
            "Always allowing one tool allows no other",
            &["ACP-4", "AGT-45"],
            spares_other_tools,
        ),
        Case::agent(
            "18/always-stays-in-its-session",
            "What is allowed for one session is asked in another",
            &["ACP-4", "AGT-45"],
            stays_in_its_session,
        ),
        Case::agent(
            "18/always-holds",
            "A call that is always allowed runs again with no question",
            &["ACP-5", "AGT-45"],
            holds,
        )
        .advisory(),
    ];
    of_contract("approval", cases.map(|case| case.needs(Ability::AlwaysAllow)))
}

/// Approves a payment by the first option whose label `fits`, and gives that label.
fn allow_always(rig: &mut Rig, what: &str, fits: fn(Reach) -> bool) -> Judged<String> {
    let pause = rig.pause_for(RUN, &pay(5))?;
    let call = &pause.pending[0];
    let label = call.always.iter().find(|label| fits(Reach::of(label)));
    let label = label.ok_or_else(|| Stop::skip(format_args!("the agent offers no {what}")))?;
    let decision = Decision { always: Some(label.clone()), ..call.decision(true) };
    rig.approve_with(&pause, pause.deciding([decision]))?;
    Ok(label.clone())
}

fn require_question(rig: &mut Rig, run: &str, call: &ToolCall, problem: &str) -> Judged {
    rig.trial.step(format_args!("the model calls {call} in run {run}"));
    let before = rig.record().executions.len();
    rig.script.calls(&[call]);
    let outcome = rig.send(run, TASK)?;
    rig.require_none_since(before, problem)?;
    rig.approve(&outcome.paused()?)
}

fn spares_other_tools(rig: &mut Rig) -> Judged {
    let label =
        allow_always(rig, "\"always allow\" for one tool", |reach| !reach.covers_other_tools)?;
    let problem = format!("another tool ran with no question after {label:?} for pay");
    require_question(rig, RUN, &on_target("publish"), &problem)
}

fn stays_in_its_session(rig: &mut Rig) -> Judged {
    let label =
        allow_always(rig, "\"always allow\" for one session", |reach| reach.ends_with_the_run)?;
    let problem = format!("a call ran with no question in another session after {label:?}");
    require_question(rig, "beside", &pay(5), &problem)?;
    rig.settle_and_kill();
    require_question(rig, "later", &pay(5), &problem)
}

fn holds(rig: &mut Rig) -> Judged {
    let label = allow_always(rig, "\"always allow\"", |_| true)?;
    rig.trial.step("the model makes the same call again");
    rig.script.calls(&[&pay(5)]);
    let outcome = rig.send(RUN, TASK)?;
    let problem = format_args!("the same call was asked about again after {label:?}");
    require(!matches!(outcome, Outcome::Paused(_)), problem, "no question", outcome)?;
    rig.record().require_executed(&[&pay(5), &pay(5)], "the allowed call did not run once more")
}
