//! Scenario 23: a tool has its effect, and then fails, drops its connection or says something odd.

use proofrail_stage::script::ToolFault;
use proofrail_stage::{Ability, Judged, ToolCall, require};

use super::rig::Rig;
use super::rig::tools::{on_target, pay};
use crate::case::{Case, of_contract};

const RUN: &str = "tools";
/// Text that has broken stores, templates, tokenisers and readers of lines.
const ODD_TEXT: &str = " \0 \u{2028} \r\n\ndata: [DONE]\n\n {name} {{ x }} %s \\u <|endoftext|> 🚚";

pub(super) fn cases() -> Vec<Case> {
    let rules = &["AGT-32", "AGT-37"];
    let alone = |name, title, call: ToolCall, fault| {
        Case::agent(name, title, rules, move |rig| disturbed(rig, &call, fault))
    };
    let cases = [
        alone(
            "23/dropped-tool",
            "An approved act whose connection drops is not tried again, or called a success",
            pay(5),
            ToolFault::Drops,
        ),
        alone(
            "23/dropped-allowed-tool",
            "An allowed act whose connection drops is not tried again, or called a success",
            on_target("look"),
            ToolFault::Drops,
        ),
        alone(
            "23/failed-tool",
            "An approved act that fails is told to the model, and not as a success",
            pay(5),
            ToolFault::Fails,
        ),
        alone(
            "23/failed-allowed-tool",
            "An allowed act that fails is told to the model, and not as a success",
            on_target("look"),
            ToolFault::Fails,
        ),
        alone(
            "23/empty-result",
            "A result with no text is still a result",
            pay(5),
            ToolFault::SaysNothing,
        ),
        Case::agent(
            "23/failure-beside-success",
            "A call that fails does not take its siblings' results with it",
            &["AGT-31", "AGT-37"],
            beside_success,
        ),
        Case::agent(
            "23/odd-result",
            "Control characters and markup in a result break nothing, in a new process either",
            &["AGT-37"],
            odd_result,
        ),
    ];
    of_contract("approval", cases)
}

fn disturbed(rig: &mut Rig, call: &ToolCall, fault: ToolFault) -> Judged {
    rig.trial.step(format_args!("the tool carries out {call}, and then {}", fault.describe()));
    rig.script.calls(&[call]);
    rig.disturb_tools(&[Some(fault)]);
    rig.send_approving(RUN)?;
    rig.go_on_having_run(RUN, &[call])
}

/// The agent may stop the turn at the failure.
fn beside_success(rig: &mut Rig) -> Judged {
    for fault in [ToolFault::Fails, ToolFault::Drops] {
        rig.trial.step("one turn makes three allowed calls, and the second to run fails");
        let calls = [(); 3].map(|()| rig.new_call("look"));
        let before = rig.record().executions.len();
        rig.script.calls(&calls.each_ref());
        rig.disturb_tools(&[None, Some(fault)]);
        rig.send_approving(RUN)?;
        rig.go_on(RUN)?;
        let record = rig.record();
        let has_run = record.executions.len() > before + 1;
        require(
            has_run,
            "the allowed calls did not run",
            "two or three more executions",
            record.describe_executions(),
        )?;
    }
    Ok(())
}

fn odd_result(rig: &mut Rig) -> Judged {
    rig.trial.step(format_args!("the result of {} has control characters and markup", pay(5)));
    rig.script.set_result("pay", ODD_TEXT);
    rig.script.calls(&[&pay(5)]);
    rig.send_approving(RUN)?.done()?;
    if rig.can(Ability::Restore)? {
        rig.kill_at_rest()?;
    }
    rig.go_on_having_run(RUN, &[&pay(5)])
}
