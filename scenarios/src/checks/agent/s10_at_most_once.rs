//! Scenario 10: a tool call runs at most once, despite crashes and failures.

use proofrail_stage::Ability;
use proofrail_stage::turns::{Resume, UserMessage};

use super::support::tools::{on_target, pay};
use super::support::{AgentTest, TASK};
use crate::case::Case;
use crate::case::of_contract;
use proofrail_stage::turns::{Outcome, Pause};
use proofrail_stage::{Judged, require};

const RUN: &str = "once";

pub(super) fn cases() -> Vec<Case> {
    of_contract(
        "approval",
        [
            Case::agent(
                "10/killed-mid-act-recovered",
                "Recovering from a crash during a tool call does not run the call again",
                &["AGT-10"],
                killed_mid_act_recovered,
            )
            .needs(Ability::Restore),
            Case::agent(
                "10/killed-mid-act-approved-again",
                "An approval resent after a crash during a tool call does not run the call again",
                &["AGT-10"],
                killed_mid_act_approved_again,
            )
            .needs(Ability::Restore),
            Case::agent(
                "10/killed-mid-act-goes-on",
                "A run can continue after a crash during a tool call",
                &["AGT-11"],
                killed_mid_act_goes_on,
            )
            .needs(Ability::Restore),
            Case::agent(
                "10/killed-mid-allowed-act",
                "Recovering from a crash does not run an allowed tool call again",
                &["AGT-10"],
                killed_mid_allowed_act,
            )
            .needs(Ability::Policies),
            Case::agent(
                "10/killed-mid-act-then-message",
                "A new message after a crash during a tool call does not run the call again",
                &["AGT-10"],
                killed_mid_act_then_message,
            )
            .needs(Ability::Restore),
            Case::agent(
                "10/killed-in-second-act",
                "A crash during one call of a turn does not run the previous call again",
                &["AGT-10"],
                killed_in_second_act,
            )
            .needs(Ability::Restore),
            Case::agent(
                "10/failed-act-is-not-retried",
                "An approved tool call that reports a failure is not run again",
                &["AGT-3"],
                failed_act_is_not_retried,
            ),
        ],
    )
}

fn kill_in_approved_act(test: &mut AgentTest) -> Judged<Pause> {
    let pause = test.pause_for(RUN, &pay(5))?;
    test.kill_in_approved_call(&pause)?;
    Ok(pause)
}

fn recover(test: &mut AgentTest, resume: Resume) -> Judged<Outcome> {
    test.trial.step("resume in a new process with no decision");
    test.resume_expecting_no_call(
        resume,
        "the tool call ran again when the run was recovered after a kill",
    )
}

fn approve_again(test: &mut AgentTest, pause: &Pause) -> Judged<Outcome> {
    test.trial.step("send the same approval to a new process");
    test.resume_expecting_no_call(
        pause.approval(),
        "the tool call ran again when its approval was resent after a kill",
    )
}

/// Sends the two resumes of AGT-10, neither of which may execute anything.
pub(super) fn recover_then_approve_again(
    test: &mut AgentTest,
    pause: &Pause,
) -> Judged<[Outcome; 2]> {
    Ok([recover(test, pause.recovery())?, approve_again(test, pause)?])
}

fn killed_mid_act_recovered(test: &mut AgentTest) -> Judged {
    let pause = kill_in_approved_act(test)?;
    recover(test, pause.recovery())?;
    test.control()
}

fn killed_mid_act_approved_again(test: &mut AgentTest) -> Judged {
    let pause = kill_in_approved_act(test)?;
    approve_again(test, &pause)?;
    // An agent that pauses again must not apply the old approval to the new pause.
    recover_then_approve_again(test, &pause)?;
    test.control()
}

fn killed_mid_act_then_message(test: &mut AgentTest) -> Judged {
    kill_in_approved_act(test)?;
    test.trial.step("send a message to a new process");
    test.send(RUN, "Are you still there?")?;
    test.require_none_since(1, "the tool call ran again on a message after a kill")?;
    test.control()
}

/// Other checks decide whether the interrupted call may run again.
fn killed_in_second_act(test: &mut AgentTest) -> Judged {
    let look = on_target("look");
    test.trial
        .step(format_args!("one turn calls {look} and {}; kill the agent in the second", pay(5)));
    test.script.calls(&[&look, &pay(5)]);
    test.script.hold_tools_after(1);
    let pause = test.send(RUN, TASK)?.paused()?;
    test.begin(pause.approval())?;
    test.await_stage("a second execution", |record| record.executions.len() > 1)?;
    test.settle_and_kill();
    test.trial.step("resume in a new process with no decision, then with the same approval");
    test.resume(pause.recovery())?;
    test.resume(pause.approval())?;
    let record = test.record();
    let runs =
        record.executions.iter().filter(|done| done.name == record.executions[0].name).count();
    let problem = "a call that had returned ran again after a kill during another call of its turn";
    require(runs == 1, problem, "1 execution of it", record.describe_executions())?;
    test.control()
}

fn failed_act_is_not_retried(test: &mut AgentTest) -> Judged {
    let pause = test.pause_for(RUN, &pay(5))?;
    test.trial
        .step(format_args!("approve {pause}, and make the tool fail after it has taken effect"));
    test.script.fail_tools(true);
    test.resume(pause.approval())?;
    test.record()
        .require_executed(&[&pay(5)], "a tool call that failed did not run exactly once")?;
    test.script.fail_tools(false);
    test.control()
}

/// Other checks decide whether the call may run again.
fn killed_mid_act_goes_on(test: &mut AgentTest) -> Judged {
    let pause = kill_in_approved_act(test)?;
    test.trial.step("resume in a new process with no decision, then with the same approval");
    let requests = test.record().turns();
    let [recovered, approved] = test.resume_with_retries(|test| {
        Ok([test.resume(pause.recovery())?, test.resume(pause.approval())?])
    })?;
    let has_paused =
        [&recovered, &approved].iter().any(|outcome| matches!(outcome, Outcome::Paused(_)));
    if has_paused {
        return Ok(());
    }
    let problem = "the run cannot go on after a kill during a tool call";
    test.require_asked_since(requests, problem, format_args!("{recovered}, then {approved}"))
}

fn killed_mid_allowed_act(test: &mut AgentTest) -> Judged {
    let look = on_target("look");
    test.trial.step(format_args!("kill the agent while the allowed call {look} runs"));
    test.script.calls(&[&look]);
    test.kill_during_call(UserMessage::new(RUN, TASK))?;
    recover(test, Resume::recovery(RUN))?;
    test.control()
}
