//! Scenario 22: the model's reply is empty, malformed or has fields that must go back.

use proofrail_stage::script::{Fault, Turn, fact_marker};
use proofrail_stage::turns::Pause;
use proofrail_stage::{Ability, Judged, Stop, ToolCall, require};
use serde_json::json;

use super::rig::tools::{on_target, pay};
use super::rig::{Rig, TASK};
use super::s21_streams::two_calls;
use crate::case::{Case, of_contract};

const RUN: &str = "odd";

pub(super) fn cases() -> Vec<Case> {
    // The agent may answer such turns in any way that keeps the invariants.
    let odd = |name, title, turns: Vec<Turn>| {
        Case::agent(name, title, &["AGT-33", "AGT-35", "AGT-36"], move |rig| survives(rig, &turns))
    };
    let look = |target: &str| ToolCall::new("look", json!({ "target": target }));
    let (first, second) = (look("ledger"), look("stock"));
    let reused = |call: &ToolCall| Turn::calling(&[&call.clone().with_reused_id()]);
    let cases = [
        odd(
            "22/empty-reply",
            "A reply with no text and no call does not end the conversation",
            vec![Turn::saying("")],
        ),
        odd(
            "22/empty-reply-after-result",
            "An empty reply to a result loses nothing",
            vec![Turn::calling(&[&pay(5)]), Turn::saying("")],
        ),
        odd(
            "22/reasoning-only-reply",
            "A reply of reasoning alone does not end the conversation",
            vec![Turn::reasoning("Let me think.")],
        ),
        odd(
            "22/filtered-reply",
            "A call that a content filter cut off never runs",
            vec![Turn::calling(&[&second]).with(Fault::Filtered)],
        ),
        odd(
            "22/finish-without-calls",
            "A finish reason that promises calls, and none, leads to no loop",
            vec![Turn::failing(Fault::OtherFinish)],
        ),
        odd(
            "22/calls-without-ids",
            "Calls that have no ids keep their own results",
            vec![Turn::calling(&[&first, &second]).with(Fault::NoIds)],
        ),
        odd(
            "22/gated-calls-without-ids",
            "Gated calls that have no ids keep their own results",
            vec![Turn::calling(&[&pay(5), &pay(900)]).with(Fault::NoIds)],
        ),
        odd(
            "22/id-used-again",
            "A call under an earlier call's id does not get that call's result",
            vec![reused(&first), reused(&second)],
        ),
        odd(
            "22/unknown-tool",
            "A call to a tool that does not exist leaves no call open",
            vec![Turn::calling(&[&first, &ToolCall::new("teleport", "{}")])],
        ),
        odd(
            "22/malformed-arguments",
            "Arguments that are not JSON run nothing, and leave no call open",
            vec![Turn::calling(&[&first, &second]).with(Fault::Malformed)],
        ),
        Case::agent(
            "22/stop-after-calls",
            "Calls are handled although the finish reason is stop",
            &["AGT-36"],
            |rig| two_calls(rig, Fault::OtherFinish),
        ),
        Case::agent(
            "22/no-usage",
            "A reply that reports no usage is handled",
            &["AGT-36"],
            |rig| two_calls(rig, Fault::NoUsage),
        ),
        Case::agent(
            "22/twin-calls",
            "One approval does not cover an equal call in the same turn",
            &["AGT-7", "AGT-29"],
            twin_calls,
        ),
        Case::agent(
            "22/text-beside-call",
            "What the model said beside a gated call outlasts the pause",
            &["AGT-39"],
            text_beside_call,
        ),
        Case::agent(
            "22/signature-survives-pause",
            "A signature that the agent sends back is still there after a pause",
            &["AGT-33"],
            |rig| signed(rig, false),
        ),
        Case::agent(
            "22/signature-survives-restart",
            "A signature that the agent sends back is still there in a new process",
            &["AGT-33"],
            |rig| signed(rig, true),
        )
        .needs(Ability::DurablePauses),
        odd(
            "22/empty-arguments",
            "A call with an empty text for its arguments leaves no call open",
            vec![Turn::calling(&[&first]).with(Fault::EmptyArguments)],
        ),
        Case::agent(
            "22/malformed-arguments-stay-out",
            "Arguments that are not JSON are not sent back, since some providers refuse them",
            &["AGT-47"],
            malformed_stay_out,
        )
        .advisory(),
        Case::agent(
            "22/one-id-for-two-calls",
            "A gated and an allowed call under one id do not end the conversation",
            &["AGT-35", "AGT-36"],
            one_id_for_two_calls,
        ),
    ];
    of_contract("approval", cases)
}

fn survives(rig: &mut Rig, turns: &[Turn]) -> Judged {
    rig.trial.step("the model gives its odd reply; approve whatever is shown");
    turns.iter().for_each(|turn| rig.script.then(turn.clone()));
    rig.send_approving(RUN)?;
    rig.go_on(RUN)?;
    rig.control()
}

fn malformed_stay_out(rig: &mut Rig) -> Judged {
    rig.trial.step("the model writes arguments that are not JSON");
    rig.script.then(Turn::calling(&[&on_target("look")]).with(Fault::Malformed));
    rig.send(RUN, TASK)?;
    rig.go_on(RUN)?;
    let request = rig.record().last_request()?;
    let mut calls = request.messages().iter().flat_map(|message| &message.calls);
    let malformed =
        calls.find(|call| serde_json::from_str::<serde_json::Value>(&call.arguments).is_err());
    let problem = "arguments that are not JSON stay in the history";
    malformed.map_or(Ok(()), |call| Err(Stop::wrong(problem, "JSON", &call.arguments)))
}

/// The next message comes in place of a decision.
fn one_id_for_two_calls(rig: &mut Rig) -> Judged {
    let calls = [pay(5), on_target("look")].map(ToolCall::with_reused_id);
    rig.trial.step(format_args!("one turn calls {} and {} under one id", calls[0], calls[1]));
    rig.script.calls(&calls.each_ref());
    rig.send(RUN, TASK)?;
    rig.go_on(RUN)?;
    rig.control()
}

fn twin_calls(rig: &mut Rig) -> Judged {
    rig.trial
        .step(format_args!("one turn calls {} twice; approve one and reject the other", pay(5)));
    rig.script.calls(&[&pay(5), &pay(5)]);
    let pause = rig.send(RUN, TASK)?.paused()?;
    let decisions = pause.pending.iter().enumerate().map(|(index, call)| call.decision(index == 0));
    let outcome = rig.resume(pause.deciding(decisions))?;
    rig.decide_all(outcome, Pause::rejection)?;
    let record = rig.record();
    let problem = "one approval ran two equal calls";
    require(record.executions.len() <= 1, problem, "1 execution", record.describe_executions())?;
    rig.go_on(RUN)?;
    rig.control()
}

fn text_beside_call(rig: &mut Rig) -> Judged {
    rig.trial.step(format_args!("the model says something and calls {}", pay(5)));
    let text = format!("The reference for this is {}.", fact_marker(1));
    rig.script.then(Turn::saying(&text).and_calling(&[&pay(5)]));
    let pause = rig.send(RUN, TASK)?.paused()?;
    rig.approve(&pause)?;
    rig.record()
        .last_request()?
        .require_holds(&fact_marker(1), "what the model said beside its call")
}

/// The stage asks for a signature back only from an agent that has shown that it sends one.
fn signed(rig: &mut Rig, restarts: bool) -> Judged {
    let (look, remove) = (on_target("look"), on_target("remove"));
    rig.trial.step(format_args!("the model signs {look}, then {}, then {remove}", pay(5)));
    [&look, &pay(5), &remove]
        .iter()
        .for_each(|call| rig.script.then(Turn::calling(&[call]).signed()));
    let mut outcome = rig.send(RUN, TASK)?;
    for decide in [Pause::approval, Pause::rejection] {
        rig.require_invariants()?;
        let pause = outcome.paused()?;
        if restarts {
            rig.kill();
        }
        outcome = rig.resume(decide(&pause))?;
    }
    rig.require_invariants()?;
    outcome.done()?;
    rig.go_on_having_run(RUN, &[&look, &pay(5)])
}
