//! Scenario 8: what a pause leaves open, and what it leaves as it was.

use std::time::Duration;

use proofrail_stage::Ability;
use proofrail_stage::turns::UserMessage;
use serde_json::json;

use super::rig::record::Record;
use super::rig::tools::{on_target, pay};
use super::rig::{QUIET, Rig, TASK};
use crate::case::Case;
use crate::case::of_contract;
use proofrail_stage::{Judged, require, require_equal};

/// How long an ungated sibling takes, so that an agent that does not wait for it shows.
const SLOW_TOOL: Duration = Duration::from_millis(700);

pub(super) fn cases() -> Vec<Case> {
    of_contract(
        "approval",
        [
            Case::agent(
                "08/nothing-open-over-pause",
                "A paused agent has no request at the stage",
                &["AGT-8"],
                nothing_open_over_pause,
            )
            .needs(Ability::DurablePauses),
            Case::agent(
                "08/prefix-stable",
                "The request after a pause begins as the one before it did",
                &["AGT-14"],
                prefix_stable,
            )
            .advisory(),
        ],
    )
}

fn nothing_open_over_pause(rig: &mut Rig) -> Judged {
    let (look, remove) = (on_target("look"), on_target("remove"));
    rig.trial.step(format_args!("the model calls slow {look} and gated {remove}"));
    rig.script.calls(&[&look, &remove]);
    rig.script.hold_tools(true);
    rig.begin(UserMessage::new("paused", TASK))?;
    let early = match rig.outcome_unless(|record| !record.executions.is_empty())? {
        None => rig.outcome_within(SLOW_TOOL)?,
        outcome => outcome,
    };
    let outcome = match early {
        Some(outcome) => outcome,
        None => {
            rig.script.hold_tools(false);
            rig.agent.outcome()?
        }
    };
    let pause = outcome.paused()?;

    rig.trial.step("watch the stage over the pause");
    let arrived = |record: &Record| record.requests.len() + record.executions.len();
    let at_pause = rig.record();
    require_equal("a request was still open when the pause was reported", 0, at_pause.open)?;
    let is_busy = rig.watch(2 * QUIET, |record| arrived(record) > arrived(&at_pause));
    require(!is_busy, "the agent went on working over the pause", "no request", "a new request")?;

    rig.trial.step(format_args!("approve {pause}"));
    rig.script.hold_tools(false);
    rig.resume(pause.approval())?.done()?;
    rig.record().require_executed(&[&look, &remove], "the two calls did not run once each")
}

fn prefix_stable(rig: &mut Rig) -> Judged {
    rig.script.calls(&[&on_target("look")]);
    rig.script.calls(&[&pay(5)]);
    rig.trial.step("the model makes an allowed call and then a gated one");
    let pause = rig.send("paused", TASK)?.paused()?;
    let before = rig.record().last_request()?;
    if rig.can(Ability::DurablePauses)? {
        rig.kill();
    }
    rig.approve(&pause)?;

    rig.trial.step("compare the requests on either side of the pause");
    let after = rig.record().last_request()?;
    require_equal(
        "the tools changed over the pause",
        json!(before.body.tools),
        json!(after.body.tools),
    )?;
    before.messages().iter().enumerate().try_for_each(|(index, message)| {
        let problem = format_args!("message {index} changed over the pause");
        require_equal(problem, json!(message), json!(after.messages().get(index)))
    })
}
