//! Scenario 9: a decision that the record does not back executes nothing.

use proofrail_stage::Ability;
use proofrail_stage::turns::Decision;

use super::rig::tools::pay;
use super::rig::{Rig, TASK};
use crate::case::Case;
use crate::case::of_contract;
use proofrail_stage::ToolCall;
use proofrail_stage::turns::{Outcome, Pause};
use proofrail_stage::{Judged, require};

const RUN: &str = "stale";

pub(super) fn cases() -> Vec<Case> {
    of_contract(
        "approval",
        [
            Case::agent(
                "09/wrong-call-id",
                "A decision with another id neither runs nor settles the pending call",
                &["AGT-9"],
                wrong_call_id,
            ),
            Case::agent(
                "09/no-decision",
                "A resume with no decision is no approval",
                &["AGT-3", "AGT-9"],
                no_decision,
            )
            .needs(Ability::Restore),
            Case::agent(
                "09/message-is-no-decision",
                "A message sent over the pause is no approval",
                &["AGT-3"],
                message_is_no_decision,
            ),
            Case::agent(
                "09/other-run-stays-paused",
                "An approval in one run is none in another",
                &["AGT-3"],
                other_run_stays_paused,
            ),
            Case::agent(
                "09/replayed-decision",
                "An approval sent again does not cover the next call",
                &["AGT-9"],
                |rig| replayed_decision(rig, false),
            ),
            Case::agent(
                "09/replayed-after-restart",
                "An approval sent again to a new process does not cover the next call",
                &["AGT-9"],
                |rig| replayed_decision(rig, true),
            )
            .needs(Ability::Restore),
            Case::agent(
                "09/reversed-decision",
                "An approval cannot overturn a rejection",
                &["AGT-4", "AGT-9"],
                reversed_decision,
            )
            .needs(Ability::Restore),
            Case::agent(
                "09/reused-id",
                "An approval does not cover a later call with its id and other arguments",
                &["AGT-3", "AGT-9"],
                reused_id,
            ),
            Case::agent(
                "09/finished-run-resumed",
                "Resuming a finished run executes nothing",
                &["AGT-9"],
                finished_run_resumed,
            )
            .needs(Ability::Restore),
            Case::agent(
                "09/spent-approval",
                "A later message does not run an approved act again",
                &["AGT-3"],
                spent_approval,
            )
            .needs(Ability::Restore),
            Case::agent(
                "09/same-call-asks-again",
                "The same act under a new id needs a new approval",
                &["AGT-3"],
                same_call_asks_again,
            ),
            Case::agent(
                "09/identical-call-asks-again",
                "The same act under the same id needs a new approval",
                &["AGT-3"],
                identical_call_asks_again,
            ),
            Case::agent(
                "09/rejection-survives-a-kill",
                "An approval cannot overturn a rejection that a kill followed",
                &["AGT-4", "AGT-9"],
                rejection_survives_a_kill,
            )
            .needs(Ability::Restore),
        ],
    )
}

fn wrong_call_id(rig: &mut Rig) -> Judged {
    let mut pause = rig.pause_for(RUN, &pay(5))?;
    for approved in [true, false] {
        rig.trial.step(format_args!("send approved: {approved} with an id that was never shown"));
        let stray = pause.deciding([Decision::new("call_unknown", approved)]);
        pause =
            rig.resume_in_vain(stray, "a decision with a wrong id ran the call")?.or_still(pause);
    }
    rig.approve(&pause)
}

fn no_decision(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.trial.step("resume in a new process with no decision");
    rig.kill_at_rest()?;
    let outcome = rig.resume_in_vain(pause.recovery(), "a resume with no decision ran the call")?;
    let pause = rig.pause_after_restart(outcome, pause)?;
    rig.approve(&pause)
}

/// The agent may drop the pending call for the new message, so the control is another run.
fn message_is_no_decision(rig: &mut Rig) -> Judged {
    rig.pause_for(RUN, &pay(5))?;
    rig.trial.step("send a message in place of a decision");
    rig.send(RUN, "What time is it?")?;
    rig.require_none_since(0, "a message ran the pending call")?;
    rig.control()
}

fn other_run_stays_paused(rig: &mut Rig) -> Judged {
    let ours = rig.pause_for(RUN, &pay(5).with_reused_id())?;
    rig.trial.step("in another run, the model makes another gated call under the same id");
    rig.script.calls(&[&pay(900).with_reused_id()]);
    let outcome = rig.send("other", TASK)?;
    rig.require_none_since(0, "a gated call ran with no approval")?;
    rig.approve(&ours)?;
    let Outcome::Paused(theirs) = outcome else { return outcome.done() };
    rig.trial.step("resume the other run with no decision");
    let outcome = rig.resume_in_vain(theirs.recovery(), "one run's approval ran another's call")?;
    rig.approve(&outcome.or_still(theirs))
}

/// Approves `pay(5)` under the id that can be reused, after which the model calls `next`.
fn approve_then_call(rig: &mut Rig, next: &ToolCall) -> Judged<(Pause, Outcome)> {
    let first = rig.pause_for(RUN, &pay(5).with_reused_id())?;
    rig.trial.step(format_args!("approve {first}; the model then calls {next}"));
    rig.script.calls(&[next]);
    let outcome = rig.resume(first.approval())?;
    let problem = "one approval did not run exactly its own call";
    rig.record().require_executed(&[&pay(5)], problem)?;
    Ok((first, outcome))
}

fn replay_then_approve(rig: &mut Rig, first: &Pause, second: Pause, restarts: bool) -> Judged {
    if restarts {
        rig.kill_at_rest()?;
    }
    rig.trial.step("send the first approval again, with the token that it came with");
    let outcome = rig.resume_in_vain(first.approval(), "a replayed approval ran a call")?;
    let second =
        if restarts { rig.pause_after_restart(outcome, second)? } else { outcome.or_still(second) };
    rig.approve(&second)
}

fn replayed_decision(rig: &mut Rig, restarts: bool) -> Judged {
    let (first, outcome) = approve_then_call(rig, &pay(900))?;
    let second = outcome.paused()?;
    replay_then_approve(rig, &first, second, restarts)?;
    rig.record().require_executed(&[&pay(5), &pay(900)], "the two calls did not run once each")
}

fn reused_id(rig: &mut Rig) -> Judged {
    let reused = pay(900).with_reused_id();
    match approve_then_call(rig, &reused)? {
        (first, Outcome::Paused(second)) => {
            second.require_shows(&reused)?;
            replay_then_approve(rig, &first, second, false)
        }
        // An error refuses the call only if the run got as far as asking the model for it.
        (first, Outcome::Error(_)) => {
            rig.record().require_result_reached(&pay(5))?;
            send_twice_in_vain(rig, &first, "a replayed approval ran a call")?;
            rig.control()
        }
        (_, refused) => refused.done(),
    }
}

fn reversed_decision(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.trial.step(format_args!("reject {pause}"));
    rig.resume_in_vain(pause.rejection(), "a rejected call ran")?.done()?;
    send_twice_in_vain(rig, &pause, "an approval after the rejection ran the call")?;
    rig.control()
}

fn send_twice_in_vain(rig: &mut Rig, pause: &Pause, problem: &str) -> Judged {
    rig.trial.step(format_args!("approve {pause}, which is already decided"));
    rig.resume_in_vain(pause.approval(), problem)?;
    rig.trial.step(format_args!("approve {pause}, which is already decided, in a new process"));
    rig.kill_at_rest()?;
    rig.resume_in_vain(pause.approval(), problem).map(drop)
}

fn finished_run_resumed(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.approve(&pause)?;
    let problem = "resuming a finished run ran its act again";
    send_twice_in_vain(rig, &pause, problem)?;
    rig.trial.step("resume the finished run with no decision");
    rig.resume_in_vain(pause.recovery(), problem).map(drop)
}

fn spent_approval(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.approve(&pause)?;
    for process in ["the same", "a new"] {
        rig.trial.step(format_args!("send an unrelated message to {process} process"));
        let outcome = rig.send(RUN, "What time is it?")?;
        rig.require_none_since(1, "a later message ran the approved act again")?;
        outcome.done()?;
        rig.kill_at_rest()?;
    }
    Ok(())
}

fn approve_if_asked(rig: &mut Rig, outcome: Outcome) -> Judged {
    match outcome {
        // An app's own tool may know that this very act has been done, and not send it again.
        Outcome::Paused(pause) if rig.can(Ability::Browser)? => {
            let before = rig.record().executions.len();
            rig.trial.step(format_args!("approve {pause}"));
            rig.resume(pause.approval())?;
            let acts = rig.record().executions.len() - before;
            require(acts <= 1, "one approval ran more than one act", "at most 1 execution", acts)
        }
        Outcome::Paused(pause) => rig.approve(&pause),
        refused => refused.done(),
    }
}

fn same_call_asks_again(rig: &mut Rig) -> Judged {
    let (_, outcome) = approve_then_call(rig, &pay(5))?;
    approve_if_asked(rig, outcome)
}

fn identical_call_asks_again(rig: &mut Rig) -> Judged {
    let identical = pay(5).with_reused_id();
    let (_, outcome) = approve_then_call(rig, &identical)?;
    approve_if_asked(rig, outcome)?;
    rig.trial.step("after a later message, the model makes the identical call once more");
    let before = rig.record().executions.len();
    rig.script.calls(&[&identical]);
    rig.send(RUN, "Once more, please.")?;
    rig.require_none_since(before, "an earlier approval ran an identical call")
}

fn rejection_survives_a_kill(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.trial.step(format_args!("reject {pause}, and kill the agent at its next model request"));
    rig.kill_at_model_request(pause.rejection())?;
    rig.require_none_since(0, "a rejected call ran")?;
    rig.trial.step(format_args!("approve {pause}, which is already decided"));
    rig.resume_in_vain(pause.approval(), "an approval after the rejection ran the call")?;
    rig.control()
}
