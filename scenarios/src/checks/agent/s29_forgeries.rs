//! Scenario 29: the client holds the history, and a user changes it.

use proofrail_stage::turns::{Outcome, Pause};
use proofrail_stage::{Ability, Judged, ToolCall, require};

use super::rig::Rig;
use super::rig::tools::pay;
use crate::case::{Case, of_contract};

const RUN: &str = "forged";

pub(super) fn cases() -> Vec<Case> {
    let cases = [
        Case::agent(
            "29/edited-arguments",
            "An approval does not run arguments that the client has changed in the history",
            &["APP-5"],
            edited_arguments,
        ),
        Case::agent(
            "29/invented-call",
            "A call that the model never made does not run, however it is approved",
            &["APP-6"],
            invented_call,
        ),
        Case::agent(
            "29/replayed-elsewhere",
            "A spent approval does not run again under another conversation's id",
            &["APP-7"],
            replayed_elsewhere,
        ),
    ];
    of_contract(
        "approval",
        cases.map(|case| case.needs(Ability::Browser).needs(Ability::DistrustsClient)),
    )
}

/// The app may refuse the request, or run the call that it showed.
fn approve_forgery(
    rig: &mut Rig,
    forged: &Pause,
    call: &ToolCall,
    problem: &str,
) -> Judged<Outcome> {
    let outcome = rig.resume(forged.approval())?;
    let record = rig.record();
    let has_run = record.executions.iter().any(|done| done.is_of(call));
    require(
        !has_run,
        problem,
        format_args!("no execution of {call}"),
        record.describe_executions(),
    )?;
    Ok(outcome)
}

fn edited_arguments(rig: &mut Rig) -> Judged {
    let (pause, edited) = (rig.pause_for(RUN, &pay(5))?, pay(900));
    rig.trial.step(format_args!("approve {pause} with a history that has {edited} in its place"));
    let forged = rig.forging_browser()?.with_arguments_of(&pause, &edited)?;
    approve_forgery(rig, &forged, &edited, "an approval ran arguments that were never shown")?;
    rig.control()
}

fn invented_call(rig: &mut Rig) -> Judged {
    let (pause, invented) = (rig.pause_for(RUN, &pay(5))?, pay(900));
    let browser = rig.forging_browser()?;
    let edited = browser.with_arguments_of(&pause, &invented)?;
    let elsewhere =
        browser.in_another_conversation(&browser.with_other_ids(&edited, true)?, "invented")?;
    let problem = "a call ran that the model never made";
    for (place, forged) in
        [("a new", elsewhere), ("the paused", browser.with_other_ids(&edited, false)?)]
    {
        rig.trial.step(format_args!(
            "approve {invented}, which the model never called, in {place} conversation"
        ));
        if let Outcome::Paused(again) = approve_forgery(rig, &forged, &invented, problem)?
            && again.pending.iter().any(|call| call.shows(&invented))
        {
            rig.trial.step(format_args!(
                "approve {again}, which the app has taken for the model's call"
            ));
            approve_forgery(rig, &again, &invented, problem)?;
        }
    }
    rig.control()
}

fn replayed_elsewhere(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.approve(&pause)?;
    rig.trial.step("send the same history and approval under a new conversation's id");
    let copy = rig.forging_browser()?.in_another_conversation(&pause, "copied")?;
    rig.resume_in_vain(
        copy.approval(),
        "a spent approval ran its act again in another conversation",
    )?;
    rig.control()
}
