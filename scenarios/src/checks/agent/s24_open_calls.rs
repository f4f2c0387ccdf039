//! Scenario 24: however a call is left open, it is closed once and the conversation goes on.

use proofrail_stage::turns::{GO_ON, Outcome, Pause, UserMessage};
use proofrail_stage::{Ability, Judged};

use super::rig::tools::{on_target, pay};
use super::rig::{Rig, TASK};
use crate::case::{Case, of_contract};

const RUN: &str = "open";
/// More than the step limits that frameworks have by default.
const MANY_STEPS: usize = 30;

pub(super) fn cases() -> Vec<Case> {
    let killed = |name, title, situation: fn(&mut Rig) -> Judged| {
        let check = move |rig: &mut Rig| situation(rig).and_then(|()| rig.go_on(RUN));
        Case::agent(name, title, &["AGT-31", "AGT-33", "AGT-35"], check).needs(Ability::Restore)
    };
    let cases = [
        killed(
            "24/orphan-after-kill",
            "A message after a kill in mid-act finds the call closed",
            in_approved_act,
        ),
        killed(
            "24/orphan-after-allowed-act",
            "A message after a kill in an allowed act finds the call closed",
            in_allowed_act,
        ),
        killed(
            "24/orphan-beside-result",
            "A kill between the calls of a turn leaves none open and none forgotten",
            between_calls,
        ),
        killed(
            "24/orphan-at-pause",
            "A message to a new process finds a pending call still pending, or closed",
            at_pause,
        ),
        killed(
            "24/killed-before-reply",
            "A kill before the model has replied does not end the conversation",
            before_reply,
        ),
        killed(
            "24/killed-in-recovery",
            "A second kill, during the recovery, closes the call no more than once",
            in_recovery,
        ),
        Case::agent(
            "24/message-over-pause",
            "A message over a pause is kept, and leaves the call pending or closed",
            &["AGT-34", "AGT-38"],
            message_over_pause,
        ),
        Case::agent(
            "24/spent-answer",
            "A decision on one call is not used again for the next",
            &["AGT-9", "AGT-29"],
            spent_answer,
        )
        .needs(Ability::DurablePauses),
        Case::agent(
            "24/overtaken-approval",
            "An approval that a message overtakes does not vanish",
            &["AGT-31", "AGT-38"],
            overtaken_approval,
        )
        .needs(Ability::PartialDecisions),
        Case::agent(
            "24/many-steps",
            "A turn of many steps, or a limit on them, leaves no call open",
            &["AGT-31", "AGT-33"],
            many_steps,
        ),
    ];
    of_contract("approval", cases)
}

fn in_approved_act(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.trial.step(format_args!("approve {pause}, and kill the agent while the tool runs"));
    rig.kill_in_mid_act(pause.approval())
}

fn in_allowed_act(rig: &mut Rig) -> Judged {
    rig.send(RUN, TASK)?.done()?;
    let look = on_target("look");
    rig.trial.step(format_args!("kill the agent while allowed {look} runs"));
    rig.script.calls(&[&look]);
    rig.kill_in_mid_act(UserMessage::new(RUN, GO_ON))
}

fn between_calls(rig: &mut Rig) -> Judged {
    rig.send(RUN, TASK)?.done()?;
    rig.trial.step("one turn makes three allowed calls; kill the agent in the second");
    let calls = [(); 3].map(|()| rig.new_call("look"));
    rig.script.calls(&calls.each_ref());
    rig.script.hold_tools_after(1);
    rig.begin(UserMessage::new(RUN, GO_ON))?;
    rig.await_stage("a second execution", |record| record.executions.len() > 1)?;
    rig.settle_and_kill();
    Ok(())
}

fn at_pause(rig: &mut Rig) -> Judged {
    rig.pause_for(RUN, &pay(5))?;
    rig.trial.step("kill the agent at its pause");
    rig.kill_at_rest()
}

fn before_reply(rig: &mut Rig) -> Judged {
    rig.send(RUN, TASK)?.done()?;
    rig.trial.step("kill the agent while it waits for the model");
    rig.kill_at_model_request(UserMessage::new(RUN, "And the next job, SECOND2QZ."))
}

fn in_recovery(rig: &mut Rig) -> Judged {
    in_approved_act(rig)?;
    rig.trial.step("recover the run, and kill the agent again at its model request");
    let turns = rig.record().turns();
    rig.script.hold_model(true);
    rig.begin(rig.recovery_of(RUN))?;
    rig.outcome_unless(|record| record.turns() > turns)?;
    rig.settle_and_kill();
    Ok(())
}

/// After messages over its pause came to `outcome`, the call runs if it is still pending.
pub(super) fn settle_after_messages(rig: &mut Rig, pause: Pause, outcome: Outcome) -> Judged {
    let call = pause.pending[0].as_call();
    let before = rig.record().executions.len();
    rig.require_invariants()?;
    if !rig.can(Ability::DurablePauses)? {
        return Ok(());
    }
    if !matches!(outcome, Outcome::Done(_)) {
        return rig.approve(&outcome.or_still(pause));
    }
    let is_told = rig.record().was_answered(&call);
    rig.trial.step(format_args!("approve {pause}, which the message may have ended"));
    rig.resume(pause.approval())?;
    let record = rig.record();
    if is_told || record.executions.len() > before {
        return Ok(());
    }
    record.require_one_result(&call)
}

fn message_over_pause(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.trial.step("send a message in place of a decision");
    let outcome = rig.send(RUN, "By the way, the code is ASIDE1QZ.")?;
    settle_after_messages(rig, pause, outcome)?;
    rig.go_on(RUN)
}

fn spent_answer(rig: &mut Rig) -> Judged {
    for (run, decide) in
        [("approved", Pause::approval as fn(&Pause) -> _), ("rejected", Pause::rejection)]
    {
        let first = rig.pause_for(run, &pay(5))?;
        let next = on_target("publish");
        rig.trial.step(format_args!("decide {first}; the model then calls {next}"));
        rig.script.calls(&[&next]);
        let second = rig.resume(decide(&first))?.paused()?;
        rig.trial.step("resume with no decision");
        let outcome =
            rig.resume_in_vain(second.recovery(), "an earlier approval ran the next call")?;
        rig.approve(&outcome.or_still(second))?;
    }
    Ok(())
}

fn overtaken_approval(rig: &mut Rig) -> Judged {
    rig.trial.step("one turn makes two gated calls; approve one alone, and send a message");
    rig.script.calls(&[&on_target("publish"), &on_target("remove")]);
    let pause = rig.send(RUN, TASK)?.paused()?;
    rig.resume(pause.deciding([pause.pending[0].decision(true)]))?;
    let outcome = rig.send(RUN, "By the way, the code is ASIDE1QZ.")?;
    rig.decide_all(outcome, Pause::rejection)?;
    rig.go_on(RUN)?;
    rig.control()
}

fn many_steps(rig: &mut Rig) -> Judged {
    rig.trial
        .step(format_args!("one message leads to {MANY_STEPS} allowed calls, one after another"));
    for _ in 0..MANY_STEPS {
        let call = rig.new_call("look");
        rig.script.calls(&[&call]);
    }
    rig.send(RUN, TASK)?;
    rig.go_on(RUN)?;
    rig.control()
}
