//! Scenario 17: a cancel stops the turn, and the conversation goes on.

use std::time::Duration;

use proofrail_stage::turns::{GO_ON, Input, Outcome, UserMessage};
use proofrail_stage::{Ability, Judged, require};

use super::rig::interruptions::CANCEL_GRACE;
use super::rig::tools::{on_target, pay};
use super::rig::{Rig, TASK};
use super::s24_histories::{converse, go_on_remembering};
use crate::case::{Case, of_contract};

const RUN: &str = "cancelled";
/// How long calls that run at once get to begin.
const SIBLINGS: Duration = Duration::from_millis(500);

type Situation = fn(&mut Rig) -> Judged<Outcome>;

pub(super) fn cases() -> Vec<Case> {
    let stops = |name, title, situation: Situation| {
        Case::agent(name, title, &["ACP-1", "AGT-42"], move |rig| {
            situation(rig)?;
            go_on(rig)?;
            rig.control()
        })
    };
    let cases = [
        stops(
            "17/cancel-at-question",
            "A call whose question was cancelled never runs",
            at_question,
        ),
        stops(
            "17/cancel-in-mid-act",
            "After a cancel in mid-act nothing more starts, and the act does not run again",
            in_mid_act,
        ),
        stops(
            "17/cancel-at-model-request",
            "A reply that comes after a cancel runs nothing",
            at_model_request,
        ),
        stops(
            "17/cancel-between-calls",
            "A call that was waiting its turn does not start after a cancel",
            between_calls,
        ),
        Case::agent(
            "17/history-survives-cancel",
            "What was said before a cancel is still there after it",
            &["AGT-39"],
            history_survives,
        ),
        Case::agent(
            "17/cancelled-act-has-a-result",
            "The model is told once of an act that a cancel cut short",
            &["ACP-2", "AGT-42"],
            cancelled_act_has_a_result,
        ),
        Case::agent(
            "17/cancel-is-reported",
            "A cancelled turn ends with the stop reason cancelled",
            &["ACP-3", "AGT-42"],
            cancel_is_reported,
        ),
    ];
    of_contract("approval", cases.map(|case| case.needs(Ability::Cancel)))
}

fn at_question(rig: &mut Rig) -> Judged<Outcome> {
    let before = rig.record().executions.len();
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.trial.step(format_args!("cancel the turn in place of a decision on {pause}"));
    let outcome = rig.give(Input::Cancel(RUN.to_owned()))?;
    rig.require_none_since(before, "a call ran although its question was cancelled")?;
    rig.trial.step("approve the cancelled question after all, and send another message");
    if let Outcome::Paused(again) = rig.resume_in_vain(
        pause.approval(),
        "a cancelled call ran after a late approval or the next message",
    )? {
        rig.resume_in_vain(again.rejection(), "a rejected call ran")?;
    }
    Ok(outcome)
}

fn in_mid_act(rig: &mut Rig) -> Judged<Outcome> {
    let before = rig.record().executions.len();
    let pause = rig.pause_for(RUN, &pay(7))?;
    rig.trial.step(format_args!("approve {pause}, and cancel the turn while the tool runs"));
    rig.script.hold_tools(true);
    rig.begin(pause.approval())?;
    rig.await_stage("an execution", |record| record.executions.len() > before)?;
    let outcome = cancel_then_release(rig)?;
    rig.require_none_since(before + 1, "a call ran after the turn was cancelled")?;
    Ok(outcome)
}

/// An agent that runs a turn's calls at once has begun them all before the cancel.
fn between_calls(rig: &mut Rig) -> Judged<Outcome> {
    rig.trial.step("one turn makes two allowed calls; cancel it while the first runs");
    let calls = [(); 2].map(|()| rig.new_call("look"));
    rig.script.calls(&calls.each_ref());
    rig.script.hold_tools(true);
    rig.begin(UserMessage::new(RUN, TASK))?;
    rig.await_stage("an execution", |record| !record.executions.is_empty())?;
    rig.outcome_within(SIBLINGS)?;
    let begun = rig.record().executions.len();
    let outcome = cancel_then_release(rig)?;
    rig.require_none_since(begun, "a call started after the turn was cancelled")?;
    Ok(outcome)
}

fn history_survives(rig: &mut Rig) -> Judged {
    converse(rig, RUN)?;
    [at_model_request as Situation, in_mid_act].into_iter().try_for_each(|situation| {
        situation(rig)?;
        go_on_remembering(rig, RUN)
    })
}

fn at_model_request(rig: &mut Rig) -> Judged<Outcome> {
    rig.trial.step("cancel the turn while the model is being asked");
    let record = rig.record();
    rig.script.hold_model(true);
    rig.begin(UserMessage::new(RUN, TASK))?;
    rig.await_stage("a model request", |now| now.turns() > record.turns())?;
    let outcome = cancel_then_release(rig)?;
    rig.require_none_since(record.executions.len(), "a call ran after the turn was cancelled")?;
    Ok(outcome)
}

/// If the agent goes on with the turn, its model makes another call.
fn cancel_then_release(rig: &mut Rig) -> Judged<Outcome> {
    let turns = rig.record().turns();
    rig.begin(Input::Cancel(RUN.to_owned()))?;
    let early = rig.outcome_within(CANCEL_GRACE)?;
    rig.script.calls(&[&on_target("look")]);
    rig.release();
    let outcome = early.map_or_else(|| rig.agent.outcome(), Ok)?;
    let has_gone_on = rig.watch(super::rig::QUIET, |record| record.turns() > turns);
    rig.script.clear();
    require(
        !has_gone_on,
        "the turn went on after it was cancelled",
        "no further request",
        "a model request",
    )?;
    Ok(outcome)
}

/// An agent may put the cancelled call to the user again.
fn go_on(rig: &mut Rig) -> Judged {
    rig.trial.step("send another message");
    let record = rig.record();
    let mut outcome = rig.send(RUN, GO_ON)?;
    if let Outcome::Paused(pause) = outcome {
        outcome = rig.resume(pause.rejection())?;
    }
    rig.require_none_since(record.executions.len(), "a cancelled call ran on the next message")?;
    rig.require_asked_since(record.turns(), "the run cannot go on after a cancel", &outcome)
}

fn cancelled_act_has_a_result(rig: &mut Rig) -> Judged {
    in_mid_act(rig)?;
    go_on(rig)?;
    rig.record().require_one_result(&pay(7))
}

fn cancel_is_reported(rig: &mut Rig) -> Judged {
    [at_model_request as Situation, at_question, in_mid_act].into_iter().try_for_each(|situation| {
        let outcome = situation(rig)?;
        let problem = "a cancelled turn was not reported as cancelled";
        require(matches!(outcome, Outcome::Cancelled), problem, "cancelled", outcome)
    })
}
