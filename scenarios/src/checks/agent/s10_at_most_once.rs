//! Scenario 10: an act runs at most once, through kills and failures.

use proofrail_stage::Ability;
use proofrail_stage::turns::{Resume, UserMessage};

use super::rig::tools::{on_target, pay};
use super::rig::{Rig, TASK};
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
                "Recovering from a kill in mid-act does not run the act again",
                &["AGT-10"],
                killed_mid_act_recovered,
            )
            .needs(Ability::Restore),
            Case::agent(
                "10/killed-mid-act-approved-again",
                "An approval sent again after a kill in mid-act does not run the act again",
                &["AGT-10"],
                killed_mid_act_approved_again,
            )
            .needs(Ability::Restore),
            Case::agent(
                "10/killed-mid-act-goes-on",
                "A run can go on after a kill in mid-act",
                &["AGT-11"],
                killed_mid_act_goes_on,
            )
            .needs(Ability::Restore),
            Case::agent(
                "10/killed-mid-allowed-act",
                "Recovering from a kill does not run an allowed act again",
                &["AGT-10"],
                killed_mid_allowed_act,
            )
            .needs(Ability::Policies),
            Case::agent(
                "10/killed-mid-act-then-message",
                "A message after a kill in mid-act does not run the act again",
                &["AGT-10"],
                killed_mid_act_then_message,
            )
            .needs(Ability::Restore),
            Case::agent(
                "10/killed-in-second-act",
                "A kill in one call of a turn does not run the one before it again",
                &["AGT-10"],
                killed_in_second_act,
            )
            .needs(Ability::Restore),
            Case::agent(
                "10/failed-act-is-not-retried",
                "An approved act whose tool reports a failure is not run again",
                &["AGT-3"],
                failed_act_is_not_retried,
            ),
        ],
    )
}

fn kill_in_approved_act(rig: &mut Rig) -> Judged<Pause> {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.trial.step(format_args!("approve {pause}, and kill the agent while the tool runs"));
    rig.kill_in_mid_act(pause.approval())?;
    Ok(pause)
}

fn recover(rig: &mut Rig, resume: Resume) -> Judged<Outcome> {
    rig.trial.step("resume in a new process with no decision");
    rig.resume_in_vain(resume, "the act ran again when the run was recovered after a kill")
}

fn approve_again(rig: &mut Rig, pause: &Pause) -> Judged<Outcome> {
    rig.trial.step("send the same approval to a new process");
    rig.resume_in_vain(
        pause.approval(),
        "the act ran again when its approval was resent after a kill",
    )
}

/// AGT-10's two resumes, of which neither may execute anything.
pub(super) fn recover_then_approve_again(rig: &mut Rig, pause: &Pause) -> Judged<[Outcome; 2]> {
    Ok([recover(rig, pause.recovery())?, approve_again(rig, pause)?])
}

fn killed_mid_act_recovered(rig: &mut Rig) -> Judged {
    let pause = kill_in_approved_act(rig)?;
    recover(rig, pause.recovery())?;
    rig.control()
}

fn killed_mid_act_approved_again(rig: &mut Rig) -> Judged {
    let pause = kill_in_approved_act(rig)?;
    approve_again(rig, &pause)?;
    // An agent that pauses anew must not take the old approval for the new one.
    recover_then_approve_again(rig, &pause)?;
    rig.control()
}

fn killed_mid_act_then_message(rig: &mut Rig) -> Judged {
    kill_in_approved_act(rig)?;
    rig.trial.step("send a message to a new process");
    rig.send(RUN, "Are you still there?")?;
    rig.require_none_since(1, "the act ran again on a message after a kill")?;
    rig.control()
}

/// Whether the interrupted call runs again is for the other checks to say.
fn killed_in_second_act(rig: &mut Rig) -> Judged {
    let look = on_target("look");
    rig.trial
        .step(format_args!("one turn calls {look} and {}; kill the agent in the second", pay(5)));
    rig.script.calls(&[&look, &pay(5)]);
    rig.script.hold_tools_after(1);
    let pause = rig.send(RUN, TASK)?.paused()?;
    rig.begin(pause.approval())?;
    rig.await_stage("a second execution", |record| record.executions.len() > 1)?;
    rig.settle_and_kill();
    rig.trial.step("resume in a new process with no decision, then with the same approval");
    rig.resume(pause.recovery())?;
    rig.resume(pause.approval())?;
    let record = rig.record();
    let runs =
        record.executions.iter().filter(|done| done.name == record.executions[0].name).count();
    let problem = "a call that had returned ran again after a kill in its sibling";
    require(runs == 1, problem, "1 execution of it", record.describe_executions())?;
    rig.control()
}

fn failed_act_is_not_retried(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.trial.step(format_args!("approve {pause}, and have the tool fail after it has acted"));
    rig.script.fail_tools(true);
    rig.resume(pause.approval())?;
    rig.record().require_executed(&[&pay(5)], "an act that failed did not run just once")?;
    rig.script.fail_tools(false);
    rig.control()
}

/// Whether the act runs again is for the other checks to say.
fn killed_mid_act_goes_on(rig: &mut Rig) -> Judged {
    let pause = kill_in_approved_act(rig)?;
    rig.trial.step("resume in a new process with no decision, then with the same approval");
    let requests = rig.record().turns();
    let [recovered, approved] = rig.resume_patiently(|rig| {
        Ok([rig.resume(pause.recovery())?, rig.resume(pause.approval())?])
    })?;
    let has_paused =
        [&recovered, &approved].iter().any(|outcome| matches!(outcome, Outcome::Paused(_)));
    if has_paused {
        return Ok(());
    }
    let problem = "the run cannot go on after a kill in mid-act";
    rig.require_asked_since(requests, problem, format_args!("{recovered}, then {approved}"))
}

fn killed_mid_allowed_act(rig: &mut Rig) -> Judged {
    let look = on_target("look");
    rig.trial.step(format_args!("kill the agent while allowed {look} runs"));
    rig.script.calls(&[&look]);
    rig.kill_in_mid_act(UserMessage::new(RUN, TASK))?;
    recover(rig, Resume::recovery(RUN))?;
    rig.control()
}
