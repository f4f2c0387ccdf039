//! Scenario 26: the user edits a call, sends a message with a decision, or sends a message again.

use proofrail_stage::script::Turn;
use proofrail_stage::turns::{Decision, Outcome, Pause, Pending, Resume, UserMessage};
use proofrail_stage::{Ability, Judged, ToolCall, require, require_equal};
use serde_json::json;

use super::rig::tools::{on_target, pay};
use super::rig::{Rig, TASK, TASK_MARKER};
use crate::case::{Case, of_contract};

const RUN: &str = "inputs";
const EDIT_MARKER: &str = "EDIT1QZ";
const ASIDE: &str = "By the way, the code is ASIDE1QZ.";

pub(super) fn cases() -> Vec<Case> {
    let with = |ability, rule: &'static str| {
        move |name, title, check: fn(&mut Rig) -> Judged| {
            Case::agent(name, title, &[rule], check).needs(ability)
        }
    };
    let together = with(Ability::MessageWithDecisions, "AGT-43");
    let edited = with(Ability::EditedArguments, "AGT-44");
    let resent = with(Ability::MessageIds, "AGT-46");
    let cases = [
        together(
            "26/message-with-approval",
            "An approval and the message that comes with it both take effect",
            with_approval,
        ),
        together(
            "26/message-with-one-of-two",
            "An approval does not vanish behind a message while its sibling is undecided",
            with_one_of_two,
        ),
        edited(
            "26/edited-call",
            "An edited call runs as edited, and the model is told so",
            edited_call,
        ),
        edited(
            "26/edit-survives-restart",
            "An edit holds while a sibling is decided in a new process",
            edit_survives_restart,
        )
        .needs(Ability::DurablePauses),
        resent(
            "26/resent-message",
            "A message that is sent again runs nothing, and gets its first outcome",
            resent_message,
        ),
        resent(
            "26/resent-after-kill",
            "A message that is sent again after a kill in mid-act runs nothing again",
            resent_after_kill,
        ),
        resent(
            "26/resent-at-pause",
            "A message that is sent again at its pause leaves one call to approve",
            resent_at_pause,
        ),
        resent(
            "26/same-text-new-id",
            "The same words under another id are a new message",
            same_text_new_id,
        ),
    ];
    of_contract("approval", cases)
}

fn with_aside(resume: Resume) -> Resume {
    Resume { text: Some(ASIDE.to_owned()), ..resume }
}

fn with_approval(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.approve_with(&pause, with_aside(pause.approval()))
}

fn with_one_of_two(rig: &mut Rig) -> Judged {
    rig.trial.step("one turn makes two gated calls; approve one, with a message");
    rig.script.calls(&[&on_target("publish"), &on_target("remove")]);
    let pause = rig.send(RUN, TASK)?.paused()?;
    let approved = &pause.pending[0];
    let outcome = rig.resume(with_aside(pause.deciding([approved.decision(true)])))?;
    let is_refused = |outcome: &Outcome| match outcome {
        Outcome::Paused(again) => again.pending.contains(approved),
        other => matches!(other, Outcome::Error(_)),
    };
    let expected = Vec::from_iter((!is_refused(&outcome)).then(|| approved.as_call()));
    rig.decide_all(outcome, Pause::rejection)?;
    rig.go_on_having_run(RUN, &expected.iter().collect::<Vec<_>>())
}

fn edit_of(tool: &str) -> ToolCall {
    ToolCall::new(tool, json!({ "target": EDIT_MARKER }))
}

fn editing(pause: &Pause) -> Decision {
    let call = &pause.pending[0];
    Decision { arguments: Some(edit_of(&call.name).arguments), ..call.decision(true) }
}

fn require_edit_told(rig: &mut Rig, tool: &str) -> Judged {
    rig.record().require_executed(&[&edit_of(tool)], "the call did not run once, as edited")?;
    rig.go_on(RUN)?;
    rig.record().last_request()?.require_holds(EDIT_MARKER, "the edit")
}

fn edited_call(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &on_target("publish"))?;
    rig.trial.step(format_args!("approve {pause} as {}", edit_of("publish")));
    rig.resume(pause.deciding([editing(&pause)]))?.done()?;
    require_edit_told(rig, "publish")
}

fn edit_survives_restart(rig: &mut Rig) -> Judged {
    rig.trial.step("one turn makes two gated calls; edit one, restart, and reject the other");
    rig.script.calls(&[&on_target("publish"), &on_target("remove")]);
    let pause = rig.send(RUN, TASK)?.paused()?;
    let tool = pause.pending[0].name.clone();
    let outcome = rig.resume(pause.deciding([editing(&pause)]))?;
    rig.kill();
    // The agent may want all decisions at once.
    if !matches!(outcome, Outcome::Done(_)) {
        let pause = outcome.or_still(pause);
        let decide = |call: &Pending| Decision {
            arguments: (call.name == tool).then(|| edit_of(&tool).arguments),
            ..call.decision(call.name == tool)
        };
        rig.resume(pause.deciding(pause.pending.iter().map(decide)))?.done()?;
    }
    require_edit_told(rig, &tool)
}

fn task(id: &str) -> UserMessage {
    UserMessage { id: Some(id.to_owned()), ..UserMessage::new(RUN, TASK) }
}

fn require_copies(rig: &mut Rig, count: usize) -> Judged {
    rig.go_on(RUN)?;
    let request = rig.record().last_request()?;
    let copies: usize =
        request.messages().iter().map(|it| it.text.matches(TASK_MARKER).count()).sum();
    require_equal("the history does not have each message once", count, copies)
}

fn resent_message(rig: &mut Rig) -> Judged {
    const ANSWER: &str = "The ledger is in order.";
    let look = on_target("look");
    rig.trial.step(format_args!("a message with an id leads to {look}"));
    rig.script.calls(&[&look]);
    rig.script.then(Turn::saying(ANSWER));
    rig.give(task("m1"))?.done()?;
    for process in ["the same", "a new"] {
        rig.trial.step(format_args!("send it again to {process} process"));
        rig.script.calls(&[&look]);
        let outcome = rig.give(task("m1"))?;
        rig.script.clear();
        rig.require_none_since(1, "a message that was sent again ran its act again")?;
        let Outcome::Done(answer) = &outcome else { return outcome.done() };
        require(
            answer == ANSWER,
            "a message that was sent again got another outcome",
            ANSWER,
            answer,
        )?;
        rig.kill_at_rest()?;
    }
    require_copies(rig, 1)
}

fn resent_after_kill(rig: &mut Rig) -> Judged {
    let look = on_target("look");
    rig.trial.step(format_args!("kill the agent in {look}, and send the message again"));
    rig.script.calls(&[&look]);
    rig.kill_in_mid_act(task("m1"))?;
    rig.give(task("m1"))?;
    require_copies(rig, 1)
}

fn resent_at_pause(rig: &mut Rig) -> Judged {
    rig.trial.step("send a message again while its call is pending");
    rig.script.calls(&[&pay(5)]);
    rig.give(task("m1"))?.paused()?;
    let pause = rig.give(task("m1"))?.paused()?;
    pause.require_shows(&pay(5))?;
    rig.approve(&pause)?;
    require_copies(rig, 1)
}

fn same_text_new_id(rig: &mut Rig) -> Judged {
    rig.trial.step("send the same words under two ids");
    ["m1", "m2"].iter().try_for_each(|id| rig.give(task(id))?.done())?;
    require_copies(rig, 2)
}
