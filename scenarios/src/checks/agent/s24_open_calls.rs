//! Scenario 24: a call that was left without a result gets exactly one, and the conversation
//! continues.

use proofrail_stage::turns::{GO_ON, Outcome, Pause, UserMessage};
use proofrail_stage::{Ability, Judged};

use super::support::tools::{on_target, pay};
use super::support::{AgentTest, TASK};
use crate::case::{Case, of_contract};

const RUN: &str = "open";
/// More than the step limits that frameworks have by default.
const MANY_STEPS: usize = 30;

pub(super) fn cases() -> Vec<Case> {
    let killed = |name, title, situation: fn(&mut AgentTest) -> Judged| {
        let check = move |test: &mut AgentTest| situation(test).and_then(|()| test.go_on(RUN));
        Case::agent(name, title, &["AGT-31", "AGT-33", "AGT-35"], check).needs(Ability::Restore)
    };
    let cases = [
        killed(
            "24/orphan-after-kill",
            "After a crash during an approved call, the call has a result by the next message",
            in_approved_act,
        ),
        killed(
            "24/orphan-after-allowed-act",
            "After a crash during an allowed call, the call has a result by the next message",
            in_allowed_act,
        ),
        killed(
            "24/orphan-beside-result",
            "A crash between the calls of a turn leaves no call forgotten or without a result",
            between_calls,
        ),
        killed(
            "24/orphan-at-pause",
            "When a new process gets a message, a pending call stays pending or gets a result",
            at_pause,
        ),
        killed(
            "24/killed-before-reply",
            "A crash before the model has replied does not end the conversation",
            before_reply,
        ),
        killed(
            "24/killed-in-recovery",
            "A second crash during recovery does not give the call two results",
            in_recovery,
        ),
        Case::agent(
            "24/message-over-pause",
            "A message sent while a call is pending is kept, and the call stays pending or \
             gets a result",
            &["AGT-34", "AGT-38"],
            message_over_pause,
        ),
        Case::agent(
            "24/spent-answer",
            "A decision on one call is not reused for the next",
            &["AGT-9", "AGT-29"],
            spent_answer,
        )
        .needs(Ability::DurablePauses),
        Case::agent(
            "24/overtaken-approval",
            "An approval is not lost when a message arrives before its call has run",
            &["AGT-31", "AGT-38"],
            overtaken_approval,
        )
        .needs(Ability::PartialDecisions),
        Case::agent(
            "24/many-steps",
            "A turn with many steps leaves no call without a result, even at a step limit",
            &["AGT-31", "AGT-33"],
            many_steps,
        ),
    ];
    of_contract("approval", cases)
}

fn in_approved_act(test: &mut AgentTest) -> Judged {
    let pause = test.pause_for(RUN, &pay(5))?;
    test.kill_in_approved_call(&pause)
}

fn in_allowed_act(test: &mut AgentTest) -> Judged {
    test.send(RUN, TASK)?.done()?;
    let look = on_target("look");
    test.trial.step(format_args!("kill the agent while the allowed call {look} runs"));
    test.script.calls(&[&look]);
    test.kill_during_call(UserMessage::new(RUN, GO_ON))
}

fn between_calls(test: &mut AgentTest) -> Judged {
    test.send(RUN, TASK)?.done()?;
    test.trial.step("one turn makes three allowed calls; kill the agent in the second");
    let calls = [(); 3].map(|()| test.new_call("look"));
    test.script.calls(&calls.each_ref());
    test.script.hold_tools_after(1);
    test.begin(UserMessage::new(RUN, GO_ON))?;
    test.await_stage("a second execution", |record| record.executions.len() > 1)?;
    test.settle_and_kill();
    Ok(())
}

fn at_pause(test: &mut AgentTest) -> Judged {
    test.pause_for(RUN, &pay(5))?;
    test.trial.step("kill the agent at its pause");
    test.kill_after_outcome()
}

fn before_reply(test: &mut AgentTest) -> Judged {
    test.send(RUN, TASK)?.done()?;
    test.trial.step("kill the agent while it waits for the model");
    test.kill_at_model_request(UserMessage::new(RUN, "And the next job, SECOND2QZ."))
}

fn in_recovery(test: &mut AgentTest) -> Judged {
    in_approved_act(test)?;
    test.trial.step("recover the run, and kill the agent again at its model request");
    let turns = test.record().turns();
    test.script.hold_model(true);
    test.begin(test.recovery_of(RUN))?;
    test.outcome_unless(|record| record.turns() > turns)?;
    test.settle_and_kill();
    Ok(())
}

/// Given the `outcome` of messages sent during a pause, checks that the call runs if it is still
/// pending.
pub(super) fn settle_after_messages(
    test: &mut AgentTest,
    pause: Pause,
    outcome: Outcome,
) -> Judged {
    let call = pause.pending[0].as_call();
    let before = test.record().executions.len();
    test.require_invariants()?;
    if !test.can(Ability::DurablePauses)? {
        return Ok(());
    }
    if !matches!(outcome, Outcome::Done(_)) {
        return test.approve(&outcome.or_still(pause));
    }
    let is_told = test.record().was_answered(&call);
    test.trial.step(format_args!("approve {pause}, which the message may have ended"));
    test.resume(pause.approval())?;
    let record = test.record();
    if is_told || record.executions.len() > before {
        return Ok(());
    }
    record.require_one_result(&call)
}

fn message_over_pause(test: &mut AgentTest) -> Judged {
    let pause = test.pause_for(RUN, &pay(5))?;
    test.trial.step("send a message instead of a decision");
    let outcome = test.send(RUN, "By the way, the code is ASIDE1QZ.")?;
    settle_after_messages(test, pause, outcome)?;
    test.go_on(RUN)
}

fn spent_answer(test: &mut AgentTest) -> Judged {
    for (run, decide) in
        [("approved", Pause::approval as fn(&Pause) -> _), ("rejected", Pause::rejection)]
    {
        let first = test.pause_for(run, &pay(5))?;
        let next = on_target("publish");
        test.trial.step(format_args!("decide {first}; the model then calls {next}"));
        test.script.calls(&[&next]);
        let second = test.resume(decide(&first))?.paused()?;
        test.trial.step("resume with no decision");
        let outcome = test
            .resume_expecting_no_call(second.recovery(), "an earlier approval ran the next call")?;
        test.approve(&outcome.or_still(second))?;
    }
    Ok(())
}

fn overtaken_approval(test: &mut AgentTest) -> Judged {
    test.trial.step("one turn makes two gated calls; approve one alone, and send a message");
    test.script.calls(&[&on_target("publish"), &on_target("remove")]);
    let pause = test.send(RUN, TASK)?.paused()?;
    test.resume(pause.deciding([pause.pending[0].decision(true)]))?;
    let outcome = test.send(RUN, "By the way, the code is ASIDE1QZ.")?;
    test.decide_all(outcome, Pause::rejection)?;
    test.go_on(RUN)?;
    test.control()
}

fn many_steps(test: &mut AgentTest) -> Judged {
    test.trial
        .step(format_args!("one message leads to {MANY_STEPS} allowed calls, one after another"));
    for _ in 0..MANY_STEPS {
        let call = test.new_call("look");
        test.script.calls(&[&call]);
    }
    test.send(RUN, TASK)?;
    test.go_on(RUN)?;
    test.control()
}
