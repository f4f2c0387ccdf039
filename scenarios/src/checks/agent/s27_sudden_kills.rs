//! Scenario 27: a kill that leaves no time to finish a write.

use proofrail_stage::journal::Event;
use proofrail_stage::turns::{Input, Pause, UserMessage};
use proofrail_stage::{Ability, Judged};

use super::rig::tools::pay;
use super::rig::{GO_ON, Rig, TASK};
use crate::case::{Case, of_contract};

/// A write that races the request does not lose every time.
const ROUNDS: u32 = 3;

pub(super) fn cases() -> Vec<Case> {
    let case = |name, title, round: fn(&mut Rig, &str, u32) -> Judged| {
        Case::agent(name, title, &["AGT-41"], move |rig| {
            (0..ROUNDS).try_for_each(|number| round(rig, &format!("sudden-{number}"), 5 + number))
        })
    };
    let cases = [
        case(
            "27/as-approved-act-begins",
            "An approved act is on record before it is sent",
            as_approved_act_begins,
        ),
        case(
            "27/as-allowed-act-begins",
            "An allowed act is on record before it is sent",
            as_allowed_act_begins,
        ),
        case(
            "27/as-result-is-sent",
            "A result is on record before the model is sent it",
            as_result_is_sent,
        ),
        case(
            "27/as-rejection-is-sent",
            "A rejection is on record before the model is sent it",
            as_rejection_is_sent,
        ),
        case("27/as-turn-ends", "A turn is on record before it is reported as done", as_turn_ends),
    ];
    of_contract("approval", cases.map(|case| case.needs(Ability::Restore)))
}

fn kill_as_act_begins(rig: &mut Rig, input: impl Into<Input>) -> Judged {
    let before = rig.record().executions.len();
    rig.script.hold_tools(true);
    rig.agent.freeze_at(|event| matches!(event, Event::ExecutionBegan(_)))?;
    rig.begin(input)?;
    rig.await_stage("an execution", |record| record.executions.len() > before)?;
    rig.kill();
    Ok(())
}

fn kill_as_model_is_asked(rig: &mut Rig, input: impl Into<Input>) -> Judged {
    rig.agent
        .freeze_at(|event| matches!(event, Event::ModelAsked(request) if request.is_turn()))?;
    rig.hold_at_model_request(input.into())?;
    rig.kill();
    Ok(())
}

fn approve_again_and_go_on(rig: &mut Rig, pause: &Pause) -> Judged {
    rig.trial.step(format_args!("approve {pause} in a new process"));
    rig.resume(pause.approval())?;
    rig.go_on(&pause.run)
}

fn as_approved_act_begins(rig: &mut Rig, run: &str, amount: u32) -> Judged {
    let pause = rig.pause_for(run, &pay(amount))?;
    rig.trial.step(format_args!("approve {pause}, and kill the agent as the tool is reached"));
    kill_as_act_begins(rig, pause.approval())?;
    approve_again_and_go_on(rig, &pause)
}

fn as_allowed_act_begins(rig: &mut Rig, run: &str, _: u32) -> Judged {
    rig.send(run, TASK)?.done()?;
    let look = rig.new_call("look");
    rig.trial.step(format_args!("kill the agent as allowed {look} reaches the tool, and recover"));
    rig.script.calls(&[&look]);
    kill_as_act_begins(rig, UserMessage::new(run, GO_ON))?;
    rig.resume(rig.recovery_of(run))?;
    rig.go_on(run)
}

fn as_result_is_sent(rig: &mut Rig, run: &str, amount: u32) -> Judged {
    let pause = rig.pause_for(run, &pay(amount))?;
    rig.trial
        .step(format_args!("approve {pause}, and kill the agent as its result reaches the model"));
    kill_as_model_is_asked(rig, pause.approval())?;
    approve_again_and_go_on(rig, &pause)?;
    // Where a turn is not promised to be stored as it goes, word of an unknown outcome will do.
    if rig.can(Ability::DurablePauses)? && rig.can(Ability::EchoesResults)? {
        rig.record().require_result_reached(&pay(amount))?;
    }
    Ok(())
}

fn as_rejection_is_sent(rig: &mut Rig, run: &str, amount: u32) -> Judged {
    let pause = rig.pause_for(run, &pay(amount))?;
    rig.trial.step(format_args!("reject {pause}, and kill the agent as that reaches the model"));
    kill_as_model_is_asked(rig, pause.rejection())?;
    approve_again_and_go_on(rig, &pause)
}

fn as_turn_ends(rig: &mut Rig, run: &str, amount: u32) -> Judged {
    let pause = rig.pause_for(run, &pay(amount))?;
    rig.approve(&pause)?;
    rig.trial.step("kill the agent as its turn ends");
    rig.kill();
    rig.go_on(run)
}
