//! Scenario 8: the process dies at the pause, or after the executed write.

use super::rig::tools::pay;
use super::rig::{Rig, TASK, TASK_MARKER};
use super::s10_at_most_once::recover_then_approve_again;
use crate::case::Case;
use crate::case::of_contract;
use proofrail_stage::Ability;
use proofrail_stage::turns::{Pause, Resume};
use proofrail_stage::{Judged, require_equal};

const CONTEXT: &str = "tenant-42";

pub(super) fn cases() -> Vec<Case> {
    of_contract(
        "approval",
        [
            Case::agent(
                "08/restored-at-pause",
                "A new process continues a paused run as the old one would",
                &["AGT-3", "AGT-8"],
                restored_at_pause,
            )
            .needs(Ability::Restore),
            Case::agent(
                "08/restored-with-context",
                "A restored approval holds beside the application's context",
                &["AGT-3", "AGT-8"],
                restored_with_context,
            )
            .feature("resume-context"),
            Case::agent(
                "08/sibling-result-kept",
                "An ungated call beside a gated one runs once and keeps its result",
                &["AGT-1", "AGT-8"],
                sibling_result_kept,
            )
            .needs(Ability::EchoesResults)
            .needs(Ability::Policies)
            .needs(Ability::DurablePauses),
            Case::agent(
                "08/killed-after-write-never-reruns",
                "An act that returned before a kill never runs again",
                &["AGT-10"],
                killed_after_write_never_reruns,
            )
            .needs(Ability::Restore),
            Case::agent(
                "08/killed-after-write-keeps-result",
                "An act that returned before a kill keeps its true result",
                &["AGT-8"],
                killed_after_write_keeps_result,
            )
            .needs(Ability::EchoesResults)
            .needs(Ability::Restore),
        ],
    )
}

fn restored_at_pause(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for("restored", &pay(5))?;
    // An app's protocol can keep a pause, so this is where one that does not is told so.
    let pause = match rig.can(Ability::Browser)? {
        true => {
            rig.kill();
            pause
        }
        false => rig.restart_at(pause)?,
    };
    rig.approve(&pause)?;
    let record = rig.record();
    record.require_result_reached(&pay(5))?;
    record.last_request()?.require_holds(TASK_MARKER, "the user's message from before the pause")
}

fn restored_with_context(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for("restored", &pay(5))?;
    rig.kill();
    rig.approve_with(&pause, Resume { context: Some(CONTEXT.to_owned()), ..pause.approval() })?;
    let record = rig.record();
    let context = record.executions.first().and_then(|done| done.context.as_deref());
    require_equal(
        "the tool did not get the application's context",
        CONTEXT,
        context.unwrap_or("none"),
    )
}

fn sibling_result_kept(rig: &mut Rig) -> Judged {
    let pairs = [(); 2].map(|()| (rig.new_call("look"), rig.new_call("remove")));
    let mut executed = Vec::new();
    for (run, (look, remove)) in ["gated-first", "gated-last"].into_iter().zip(&pairs) {
        let turn = if executed.is_empty() { [remove, look] } else { [look, remove] };
        rig.trial.step(format_args!("one model turn calls {} and {}", turn[0], turn[1]));
        rig.script.calls(&turn);
        let pause = rig.send(run, TASK)?.paused()?;
        rig.kill();
        pause.require_shows(remove)?;
        let removals =
            rig.record().executions.iter().filter(|done| done.name == remove.name).count();
        require_equal("a gated call ran with no approval", executed.len() / 2, removals)?;

        rig.trial.step(format_args!("approve {pause} in a new process"));
        rig.resume(pause.approval())?.done()?;
        executed.extend(turn);
        let record = rig.record();
        record.require_executed(&executed, "the two calls did not run once each")?;
        for done in record.executions.iter().rev().take(turn.len()) {
            let what = format!("the true result of {}", done.name);
            let request = record.last_request()?;
            request.require_holds(&done.marker(), &what)?;
            request.require_uncrossed(if done.is_of(look) { remove } else { look }, done)?;
        }
    }
    Ok(())
}

fn kill_after_write(rig: &mut Rig) -> Judged<Pause> {
    let pause = rig.pause_for("killed", &pay(5))?;
    rig.trial.step(format_args!("approve {pause}, and kill the agent at its next model request"));
    rig.kill_at_model_request(pause.approval())?;
    rig.record().require_executed(&[&pay(5)], "the approved call did not run once")?;
    Ok(pause)
}

fn killed_after_write_never_reruns(rig: &mut Rig) -> Judged {
    let pause = kill_after_write(rig)?;
    rig.trial.step("send the same approval to a new process");
    rig.resume_in_vain(pause.approval(), "the act ran again after a kill that followed it")?;
    recover_then_approve_again(rig, &pause).map(drop)
}

fn killed_after_write_keeps_result(rig: &mut Rig) -> Judged {
    let pause = kill_after_write(rig)?;
    let before = rig.record().turns();
    let [recovered, approved] =
        rig.resume_patiently(|rig| recover_then_approve_again(rig, &pause))?;
    let answers = format_args!("{recovered}, then {approved}");
    rig.require_asked_since(before, "the run never went on", answers)?;
    rig.record().require_result_reached(&pay(5))
}
